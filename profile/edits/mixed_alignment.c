#include "profile/edits/mixed_alignment.h"

enum {
    MISSING_DIVISOR = 4
};

static void add_counted_line(struct outline *outline, struct location at, const char *callee)
{
    if (outline && at.offset < outline->mark->lines.count)
        code_lines_add(&outline->code,
                       (struct code_line){.offset = at.offset, .callees = callee ? outline_callee_bit(callee) : 0});
}

static void add_counted_lines(struct outlines *outlines, const struct function_profile *function)
{
    bool is_sure;
    const struct outline *found = outlines_find(outlines, function->name, function->file, &is_sure);
    struct outline *outline = found && found->mark ? &outlines->list.items[found - outlines->list.items] : NULL;
    if (outline) {
        outline->has_counted_lines = true;
        code_lines_add(&outline->code, (struct code_line){0});
        code_lines_add(&outline->code, (struct code_line){.offset = outline->mark->lines.count - 1});
    }
    VECTOR_EACH(line, &function->lines) {
        add_counted_line(outline, line->at, NULL);
        VECTOR_EACH(target, &line->targets)
            add_counted_line(outline, line->at, target->name);
    }
    VECTOR_EACH(call, &function->inlined) {
        add_counted_line(outline, call->at, call->callee->name);
        add_counted_lines(outlines, call->callee);
    }
}

void outlines_add_counted_lines(struct outlines *outlines, const struct profile *profile)
{
    VECTOR_EACH(function, &profile->functions)
        add_counted_lines(outlines, *function);
}

/* Either side may lack lines of the other, so the one with fewer is sought in the one with more. */
struct pairing {
    const code_lines *few, *many;
    bool are_few_counted;
    uint64_t known_callees; /* of the code marks, which have no targets of indirect calls */
};

static bool may_pair(const struct pairing *pairing, size_t in_few, size_t in_many)
{
    uint64_t a = pairing->few->items[in_few].callees, b = pairing->many->items[in_many].callees;
    uint64_t counted = (pairing->are_few_counted ? a : b) & pairing->known_callees;
    return !in_few == !in_many && (!counted || counted & (pairing->are_few_counted ? b : a));
}

/* Builds of one source differ in a few lines, if they are optimized differently. */
static bool fits_in_place(const struct pairing *pairing)
{
    const code_lines *few = pairing->few, *many = pairing->many;
    size_t missing = 0;
    for (size_t i = 0; i < few->count; i++) {
        size_t partner = VECTOR_COUNT_UP_TO(many, few->items[i].offset) - 1;
        if (many->items[partner].offset != few->items[i].offset)
            missing++;
        else if (!may_pair(pairing, i, partner))
            return false;
    }
    return missing <= MAX_OF(few->count / MISSING_DIVISOR, 1);
}

static bool has_code_on_blank_line(const code_lines *code, const line_hashes *text)
{
    uint32_t blank = line_hash("");
    VECTOR_EACH(line, code)
        if (line->offset < text->count && text->items[line->offset] == blank)
            return true;
    return false;
}

/* There is only one way if each line's earliest partner is also its latest. */
static bool pair_in_order(const struct pairing *pairing, size_t *partners)
{
    for (size_t i = 0, next = 0; i < pairing->few->count; i++) {
        while (next < pairing->many->count && !may_pair(pairing, i, next))
            next++;
        if (next == pairing->many->count)
            return false;
        partners[i] = next++;
    }
    for (size_t i = pairing->few->count, end = pairing->many->count; i--; end = partners[i])
        for (size_t later = partners[i] + 1; later < end; later++)
            if (may_pair(pairing, i, later))
                return false;
    return true;
}

/* The lines between two pairs go with them if both have moved alike. */
static void set_places(const struct pairing *pairing, const size_t *partners, bool are_few_old, size_t *places)
{
    size_t old_before = 0, new_before = 0;
    for (size_t i = 0; i < pairing->few->count; i++) {
        size_t a = pairing->few->items[i].offset, b = pairing->many->items[partners[i]].offset;
        size_t old = are_few_old ? a : b, new = are_few_old ? b : a;
        for (size_t at = old - old_before == new - new_before ? old_before : old; at <= old; at++)
            places[at] = new - (old - at);
        old_before = old;
        new_before = new;
    }
}

bool mixed_lines_align(const struct outline *old, const struct outline *new, bool has_same_span, size_t *places)
{
    const struct outline *few = old->code.count <= new->code.count ? old : new, *many = few == old ? new : old;
    const struct outline *with_text = old->mark ? old : new, *without = old->mark ? new : old;
    struct pairing pairing = {.few = &few->code, .many = &many->code, .are_few_counted = few == with_text};
    VECTOR_EACH(line, &without->code)
        pairing.known_callees |= line->callees;
    size_t last = VECTOR_LAST(&old->code)->offset;
    bool stays =
        has_same_span && fits_in_place(&pairing) && !has_code_on_blank_line(&without->code, &with_text->mark->lines);
    for (size_t at = 0; at <= last; at++)
        places[at] = stays ? at : LINE_GONE;
    if (stays)
        return true;
    AUTO_FREE size_t *partners = memory_zeroed(few->code.count, sizeof *partners);
    if (!pair_in_order(&pairing, partners))
        return false;
    set_places(&pairing, partners, few == old, places);
    return true;
}
