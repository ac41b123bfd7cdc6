#include "convert/context/unwind.h"

#include "convert/flow/patched_code.h"

/* A return address inside the binary that follows no call. */
#define SITE_IMPOSSIBLE UINT64_MAX

struct known_place {
    uint64_t place, is_return_address, site;
};

struct known_range {
    uint64_t first, last;
    bool is_straight;
};

struct site_branch {
    uint64_t from, to;
};

struct unwinder {
    struct unwound *out;
    const struct subject *subject;
    const struct tally *tally;
    MAP(struct known_place) places; /* of this tally */
    MAP(struct known_range) ranges;
    struct path path;
    VECTOR(struct site_branch) branches;
    u64_vector calls;
};

static uint64_t number_site(struct unwound *out, const struct flow_graph *graph,
                            const struct flow_instruction *instruction)
{
    struct unwound_site *site = MAP_PUT(&out->sites, instruction->decoded.address, 0);
    site->graph = graph;
    site->instruction = instruction;
    return (uint64_t)(site - out->sites.items) + 1;
}

/* Looks at the byte before a return address, since a call that never returns may end its function. */
static uint64_t find_site(struct unwinder *unwinder, uint64_t place, bool is_return_address)
{
    const struct subject *subject = unwinder->subject;
    uint64_t address =
        tally_address(unwinder->tally, subject->binary, subject->unmapped_are_offsets, place - is_return_address);
    const struct flow_graph *graph = hot_code_graph_at(&subject->hot, address);
    if (!graph || !graph->source)
        return SITE_OUTSIDE;
    if (is_return_address) {
        size_t before = VECTOR_COUNT_UP_TO(&graph->instructions, address);
        const struct flow_instruction *call = before ? &graph->instructions.items[before - 1] : NULL;
        bool fits = call && unwound_is_call(call) && call->decoded.address + call->decoded.size == address + 1;
        return fits ? number_site(unwinder->out, graph, call) : SITE_IMPOSSIBLE;
    }
    const struct flow_instruction *instruction = subject->hot.is_patched ? patched_code_instruction_at(graph, address)
                                                                         : flow_graph_instruction_at(graph, address);
    return instruction ? number_site(unwinder->out, graph, instruction) : SITE_OUTSIDE;
}

static uint64_t site_at(struct unwinder *unwinder, uint64_t place, bool is_return_address)
{
    if (place == PLACE_OUTSIDE)
        return SITE_OUTSIDE;
    const struct known_place *known = MAP_FIND(&unwinder->places, place, is_return_address);
    if (known)
        return known->site;
    uint64_t site = find_site(unwinder, place, is_return_address);
    MAP_PUT(&unwinder->places, place, is_return_address)->site = site;
    return site;
}

static bool follows_directly(const struct flow_instruction *instruction)
{
    return instruction[-1].decoded.address + instruction[-1].decoded.size == instruction->decoded.address;
}

/* The call that returns to a site, or SITE_OUTSIDE. */
static uint64_t call_before(struct unwound *out, uint64_t number)
{
    const struct unwound_site *site = unwound_site(out, number);
    if (!site || site->instruction == site->graph->instructions.items || !follows_directly(site->instruction) ||
        !unwound_is_call(site->instruction - 1))
        return SITE_OUTSIDE;
    return number_site(out, site->graph, site->instruction - 1);
}

static bool runs_straight(const struct unwound_site *first, const struct unwound_site *last)
{
    if (!first || !last || first->graph != last->graph || first->address > last->address)
        return false;
    for (const struct flow_instruction *each = first->instruction; each < last->instruction; each++) {
        enum instruction_kind kind = each->decoded.kind;
        if (unwound_is_call(each) || kind == INSTRUCTION_JUMP || kind == INSTRUCTION_INDIRECT_JUMP ||
            kind == INSTRUCTION_RETURN || !follows_directly(each + 1))
            return false;
    }
    return true;
}

static bool is_straight(struct unwinder *unwinder, uint64_t first, uint64_t last)
{
    struct known_range *known = MAP_FIND(&unwinder->ranges, first, last);
    if (!known) {
        known = MAP_PUT(&unwinder->ranges, first, last);
        known->is_straight = runs_straight(unwound_site(unwinder->out, first), unwound_site(unwinder->out, last));
    }
    return known->is_straight;
}

/* There the frame pointer is the caller's. As in llvm-profgen, each is taken to be two instructions long. */
static bool is_in_prologue_or_epilogue(const struct unwound_site *site)
{
    const struct flow_instruction *at = site->instruction, *first = site->graph->instructions.items;
    VECTOR_EACH(range, &site->graph->source->ranges)
        if (range->start == site->address || (at > first && range->start == at[-1].decoded.address))
            return true;
    bool has_next = at + 1 < first + site->graph->instructions.count;
    return at->decoded.kind == INSTRUCTION_RETURN || (has_next && at[1].decoded.kind == INSTRUCTION_RETURN);
}

static uint64_t push_call(struct unwound *out, uint64_t stack, uint64_t call)
{
    const struct unwound_stack *pushed = MAP_PUT(&out->stacks, stack, call);
    return (uint64_t)(pushed - out->stacks.items) + 1;
}

static uint64_t stack_of_chain(struct unwinder *unwinder)
{
    u64_vector *calls = &unwinder->calls;
    calls->count = 0;
    uint64_t inner = site_at(unwinder, unwinder->path.chain.items[0], false);
    for (size_t i = 1; i < unwinder->path.chain.count; i++) {
        uint64_t call = site_at(unwinder, unwinder->path.chain.items[i], true);
        if (call == SITE_IMPOSSIBLE)
            break;
        if (call != SITE_OUTSIDE || inner != SITE_OUTSIDE)
            VECTOR_PUSH(calls, call);
        inner = call;
    }
    if (calls->count && *VECTOR_LAST(calls) == SITE_OUTSIDE)
        calls->count--;
    uint64_t stack = STACK_EMPTY;
    for (size_t i = calls->count; i-- > 0;)
        stack = push_call(unwinder->out, stack, calls->items[i]);
    return stack;
}

/* The stack as it was before a branch. Jumps, tail calls among them, leave it alone. */
static uint64_t undo_branch(struct unwound *out, uint64_t stack, struct site_branch branch)
{
    const struct unwound_site *from = unwound_site(out, branch.from);
    bool returns =
        from ? from->instruction->decoded.kind == INSTRUCTION_RETURN : call_before(out, branch.to) != SITE_OUTSIDE;
    if (returns)
        return push_call(out, stack, call_before(out, branch.to));
    if (stack == STACK_EMPTY || (from && !unwound_is_call(from->instruction)))
        return stack;
    /* A callee without a frame of its own hides this call from the chain, which then has nothing to lose. */
    const struct unwound_stack *top = &out->stacks.items[stack - 1];
    return top->call == branch.from ? top->outer : stack;
}

/* After a range that cannot have run, the older entries count without callers. Returns whether there was none. */
static bool walk(struct unwinder *unwinder, uint64_t stack, uint64_t count)
{
    struct unwound *out = unwinder->out;
    bool is_whole = true;
    VECTOR_EACH(branch, &unwinder->branches) {
        if (branch != unwinder->branches.items && (branch->to != SITE_OUTSIDE || branch[-1].from != SITE_OUTSIDE)) {
            if (is_straight(unwinder, branch->to, branch[-1].from))
                add_to_count(&MAP_PUT(&out->ranges, stack, branch->to << 32 | branch[-1].from)->count, count);
            else
                is_whole = false;
        }
        stack = is_whole ? undo_branch(out, stack, *branch) : STACK_EMPTY;
        if (branch->to == SITE_OUTSIDE)
            continue;
        uint64_t under = branch->from == SITE_OUTSIDE ? STACK_EMPTY : stack;
        add_to_count(&MAP_PUT(&out->branches, under, branch->from << 32 | branch->to)->count, count);
    }
    return is_whole;
}

/* CONTEXT_LOSS_COUNT if the chain can be trusted. */
static enum context_loss judge_chain(struct unwinder *unwinder)
{
    if (!unwinder->path.chain.count)
        return CONTEXT_NO_CHAIN;
    uint64_t leaf_number = site_at(unwinder, unwinder->path.chain.items[0], false);
    const struct unwound_site *leaf = unwound_site(unwinder->out, leaf_number);
    const struct unwound_site *newest = unwound_site(unwinder->out, unwinder->branches.items[0].to);
    if (leaf && is_in_prologue_or_epilogue(leaf))
        return CONTEXT_FRAME_UNFINISHED;
    return (leaf ? leaf->graph : NULL) == (newest ? newest->graph : NULL) ? CONTEXT_LOSS_COUNT : CONTEXT_DISAGREEMENT;
}

static void unwind_path(struct unwinder *unwinder, uint64_t samples, const struct series_weight *weight)
{
    uint64_t key = 0;
    unwinder->branches.count = 0;
    VECTOR_EACH(branch, &unwinder->path.branches) {
        key = hash_pair(key, branch->from);
        struct site_branch sites = {site_at(unwinder, branch->from, false), site_at(unwinder, branch->to, false)};
        if (sites.from != SITE_OUTSIDE || sites.to != SITE_OUTSIDE)
            VECTOR_PUSH(&unwinder->branches, sites);
    }
    if (!unwinder->branches.count)
        return;
    enum context_loss loss = judge_chain(unwinder);
    if (loss == CONTEXT_LOSS_COUNT && !walk(unwinder, stack_of_chain(unwinder), scale_count_of(weight, samples, key)))
        loss = CONTEXT_BROKEN_STACK;
    add_to_count(&unwinder->out->losses.samples, samples);
    if (loss != CONTEXT_LOSS_COUNT)
        add_to_count(&unwinder->out->losses.lost[loss], samples);
}

static void unwind_tally(struct unwinder *unwinder, const struct tally *tally, struct series_weight weight)
{
    unwinder->tally = tally;
    for (size_t i = 0; i < tally->paths.counts.count; i++) {
        path_set_read(&tally->paths, i, &unwinder->path);
        unwind_path(unwinder, tally->paths.counts.items[i], &weight);
    }
    MAP_DEINIT(&unwinder->places);
}

static void apply_gain(struct unwound_count *counted, const struct unwound_site *site)
{
    if (site && site->instruction->gain > 0)
        counted->count = MAX_OF(scale_count((double)site->instruction->gain, counted->count), 1);
}

void unwind_subject(struct unwound *unwound, const struct subject *subject, const struct conversion *conversion)
{
    struct unwinder unwinder = {.out = unwound, .subject = subject};
    VECTOR_EACH(module, &subject->modules)
        VECTOR_EACH(tally, &conversion->counts->tallies)
            if (tally_belongs(*tally, *module, subject->program) &&
                scale_uses_stacks(&conversion->scale, (*tally)->series))
                unwind_tally(&unwinder, *tally, scale_of_series(&conversion->scale, (*tally)->series));
    /* A function's flow is solved without regard to its callers, so all its contexts gain alike. */
    VECTOR_EACH(range, &unwound->ranges)
        apply_gain(range, unwound_site(unwound, unwound_to(range)));
    VECTOR_EACH(branch, &unwound->branches)
        apply_gain(branch, unwound_site(unwound, unwound_from(branch) ? unwound_from(branch) : unwound_to(branch)));
    MAP_DEINIT(&unwinder.ranges);
    path_deinit(&unwinder.path);
    VECTOR_DEINIT(&unwinder.branches);
    VECTOR_DEINIT(&unwinder.calls);
}

void unwound_calls(const struct unwound *unwound, uint64_t stack, u64_vector *calls)
{
    calls->count = 0;
    for (; stack != STACK_EMPTY && unwound->stacks.items[stack - 1].call != SITE_OUTSIDE;
         stack = unwound->stacks.items[stack - 1].outer)
        VECTOR_PUSH(calls, unwound->stacks.items[stack - 1].call);
    for (size_t low = 0, high = calls->count; low + 1 < high; low++) {
        uint64_t call = calls->items[low];
        calls->items[low] = calls->items[--high];
        calls->items[high] = call;
    }
}

void unwound_deinit(struct unwound *unwound)
{
    MAP_DEINIT(&unwound->sites);
    MAP_DEINIT(&unwound->stacks);
    MAP_DEINIT(&unwound->ranges);
    MAP_DEINIT(&unwound->branches);
}
