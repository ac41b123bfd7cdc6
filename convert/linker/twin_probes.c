#include "convert/linker/twin_probes.h"

#include "binary/symbol_match.h"

#include <string.h>

struct known_frame {
    uint64_t model, unused_key;
    const struct probe_frame *own; /* NULL if the twin has no such frame */
};

struct borrower {
    struct unlinked *code;
    const struct probes *probes;
    const struct twin *twin, *model;
    MAP(struct known_frame) frames;
};

static bool belongs_to(const struct probe *probe, const struct twin *twin)
{
    const struct probe_frame *root = probe->frame;
    while (root->caller)
        root = root->caller;
    return symbols_are_one_function(root->function->name, twin->symbol);
}

static bool has_probes(const struct probes *probes, const struct twin *twin)
{
    VECTOR_EACH(range, &twin->source.ranges) {
        struct probe_span span = probes_between(probes, range->start, range->end);
        VECTOR_EACH(probe, &span)
            if (belongs_to(probe, twin))
                return true;
    }
    return false;
}

static const struct twin *model_of(const struct folded *folded, const struct twin *twin)
{
    const struct twin *all = folded->twins.list.items;
    if (has_probes(&folded->probes, twin))
        return twin;
    for (size_t i = VECTOR_COUNT_UP_TO(&folded->twins.list, twin->entry) - 1;
         i != SIZE_MAX && all[i].entry == twin->entry; i--)
        if (has_probes(&folded->probes, &all[i]))
            return &all[i];
    return NULL;
}

/* What the twin has inlined where the model has this function, or NULL. */
static const char *counterpart_of(const struct borrower *borrower, const char *name)
{
    const struct twin *twin = borrower->twin, *model = borrower->model;
    for (size_t i = 1; twin->frames.count == model->frames.count && i < model->frames.count; i++)
        if (strcmp(model->frames.items[i].frame->name, name) == 0)
            return twin->frames.items[i].frame->name;
    return NULL;
}

/* Equal checksums mean equal control flow, and so equal numbers of probes. */
static bool numbers_agree(const struct probe_frame *own, const struct probe_frame *model)
{
    return own && own->function->checksum == model->function->checksum;
}

static const struct probe_frame *borrow_frame(struct borrower *borrower, const struct probe_frame *model)
{
    const struct known_frame *known = MAP_FIND(&borrower->frames, (uintptr_t)model, 0);
    if (known)
        return known->own;
    const struct probe_frame *caller = model->caller ? borrow_frame(borrower, model->caller) : NULL;
    const char *name = !model->caller                         ? borrower->twin->source.frame->name
                       : numbers_agree(caller, model->caller) ? counterpart_of(borrower, model->function->name)
                                                              : NULL;
    const struct probe_descriptor *function = name ? probes_descriptor_named(borrower->probes, name) : NULL;
    struct probe_frame *own = function ? ARENA_NEW(&borrower->code->arena, struct probe_frame) : NULL;
    if (own)
        *own = (struct probe_frame){.function = function, .caller = caller, .call_id = model->call_id};
    return MAP_PUT(&borrower->frames, (uintptr_t)model, 0)->own = own;
}

void twin_probes_add(struct unlinked *code, const struct folded *folded, const struct twin *twin, uint64_t shift)
{
    struct borrower borrower = {.code = code, .probes = &folded->probes, .twin = twin, .model = model_of(folded, twin)};
    if (!borrower.model)
        return;
    VECTOR_EACH(range, &twin->source.ranges) {
        struct probe_span span = probes_between(&folded->probes, range->start, range->end);
        VECTOR_EACH(probe, &span) {
            if (!belongs_to(probe, borrower.model))
                continue;
            struct probe own = *probe;
            own.address += shift;
            own.frame = borrower.model == twin ? probe->frame : borrow_frame(&borrower, probe->frame);
            if (numbers_agree(own.frame, probe->frame) || (own.frame && probe->id == PROBE_ENTRY_ID))
                VECTOR_PUSH(&code->probes.list, own);
        }
    }
    MAP_DEINIT(&borrower.frames);
}
