#include "convert/context/unwind.h"

#include "collect/user_state.h"
#include "convert/context/frame_pointers.h"
#include "convert/flow/patched_code.h"
#include "convert/flow/stubs.h"
#include "convert/select/binary_kind.h"

#include <elf.h>

/* A return address inside the binary that follows no call. */
#define SITE_IMPOSSIBLE UINT32_MAX
/* An end of a branch that lies in a stub, until the branches into and out of it are joined. */
#define SITE_STUB (UINT32_MAX - 1)
/* What comes after the newest branch. */
#define SITE_NONE UINT32_MAX
/* After a range that cannot have run, the older entries count without callers. */
#define STACK_LOST UINT32_MAX

struct known_place {
    uint64_t place, is_return_address;
    uint32_t site;
};

struct known_branch {
    uint64_t from, to;
    struct site_branch sites;
    uint32_t follower;
};

enum stack_change {
    STACK_STAYS,
    STACK_GROWS, /* a return is undone */
    STACK_SHRINKS,
    STACK_BREAKS,
};

/* A branch, and the range after it, under one stack. Each distinct step is worked out once. */
struct step {
    uint64_t stack_and_end, sites, count;
    enum stack_change change;
    uint32_t grown, follower;
};

struct unwinder {
    struct unwound *out;
    const struct subject *subject;
    const struct context_cuts *cuts;
    bool is_raw; /* then llvm-profgen's rules hold: it drops prologues, and believes the other chains */
    struct chain_mender mender;
    MAP(struct step) steps;

    const struct tally *tally;
    struct series_weight weight;
    bool has_exact_chains;
    MAP(struct known_place) places; /* these two are of the tally's module */
    MAP(struct known_branch) known_branches;

    site_branches branches; /* these three are of one path */
    u64_vector calls;
    VECTOR(uint32_t) stacks; /* one for each open call, since a stack that was cut does not tell its callers */
};

/* Looks at the byte before a return address, since a call that never returns may end its function. */
static uint32_t find_site(struct unwinder *unwinder, uint64_t place, bool is_return_address)
{
    const struct subject *subject = unwinder->subject;
    uint64_t address =
        tally_address(unwinder->tally, subject->binary, subject->unmapped_are_offsets, place - is_return_address);
    const struct flow_graph *graph = hot_code_graph_at(&subject->hot, address);
    if (graph && !unwinder->is_raw && graph_is_stub(subject->binary, graph))
        return is_return_address ? SITE_OUTSIDE : SITE_STUB;
    if (!graph || !graph->source)
        return SITE_OUTSIDE;
    if (is_return_address) {
        size_t before = VECTOR_COUNT_UP_TO(&graph->instructions, address);
        const struct flow_instruction *call = before ? &graph->instructions.items[before - 1] : NULL;
        bool fits = call && unwound_is_call(call) && call->decoded.address + call->decoded.size == address + 1;
        return fits ? unwound_number(unwinder->out, graph, call) : SITE_IMPOSSIBLE;
    }
    const struct flow_instruction *instruction = subject->hot.is_patched ? patched_code_instruction_at(graph, address)
                                                                         : flow_graph_instruction_at(graph, address);
    return instruction ? unwound_number(unwinder->out, graph, instruction) : SITE_OUTSIDE;
}

static uint32_t site_at(struct unwinder *unwinder, uint64_t place, bool is_return_address)
{
    if (place == PLACE_OUTSIDE)
        return SITE_OUTSIDE;
    const struct known_place *known = MAP_FIND(&unwinder->places, place, is_return_address);
    if (known)
        return known->site;
    uint32_t site = find_site(unwinder, place, is_return_address);
    MAP_PUT(&unwinder->places, place, is_return_address)->site = site;
    return site;
}

/* Code repeats itself, so each branch and each step notes the number of the one that followed it last. */
static uint32_t branch_after(struct unwinder *unwinder, uint32_t before, struct path_branch branch)
{
    if (unwinder->known_branches.count) {
        const struct known_branch *all = unwinder->known_branches.items, *guess = &all[all[before].follower];
        if (guess->from == branch.from && guess->to == branch.to)
            return all[before].follower;
    }
    struct known_branch *known = MAP_FIND(&unwinder->known_branches, branch.from, branch.to);
    if (!known) {
        uint32_t from = site_at(unwinder, branch.from, false), to = site_at(unwinder, branch.to, false);
        known = MAP_PUT(&unwinder->known_branches, branch.from, branch.to);
        known->sites = (struct site_branch){from, to};
    }
    return unwinder->known_branches.items[before].follower = (uint32_t)(known - unwinder->known_branches.items);
}

/* The callers that count for a function that runs under this stack. */
static uint32_t context_in(const struct unwinder *unwinder, uint32_t stack, const struct flow_graph *graph)
{
    const struct unwound *out = unwinder->out;
    if (stack == STACK_EMPTY || stack == STACK_LOST || !graph || out->stacks.items[stack - 1].call == SITE_OUTSIDE)
        return STACK_EMPTY;
    return unwinder->cuts && context_cuts_apply(unwinder->cuts, out, stack, graph) ? STACK_EMPTY : stack;
}

static uint32_t push_call(struct unwinder *unwinder, uint32_t stack, uint64_t call)
{
    struct unwound *out = unwinder->out;
    uint32_t outer = context_in(unwinder, stack, unwound_graph(out, call));
    const struct unwound_stack *pushed = MAP_PUT(&out->stacks, outer, call);
    return (uint32_t)(pushed - out->stacks.items) + 1;
}

/* Innermost first. */
static void list_calls(struct unwinder *unwinder, const u64_vector *chain, uint32_t leaf)
{
    u64_vector *calls = &unwinder->calls;
    calls->count = 0;
    for (uint32_t i = 1, inner = leaf; i < chain->count; i++) {
        uint32_t call = site_at(unwinder, chain->items[i], true);
        if (call == SITE_IMPOSSIBLE)
            break;
        if (call != SITE_OUTSIDE || inner != SITE_OUTSIDE)
            VECTOR_PUSH(calls, call);
        inner = call;
    }
}

/* Jumps, tail calls among them, leave the stack alone. */
static void work_out(struct unwinder *unwinder, struct step *step, uint32_t stack, struct site_branch branch,
                     uint32_t end)
{
    struct unwound *out = unwinder->out;
    if (stack == STACK_LOST || (end != SITE_NONE && !unwound_runs_straight(out, branch.to, end))) {
        step->change = STACK_BREAKS;
    } else if (unwound_is_return(out, branch)) {
        step->change = STACK_GROWS;
        step->grown = push_call(unwinder, stack, unwound_call_before(out, branch.to));
    } else if (stack != STACK_EMPTY && out->stacks.items[stack - 1].call == branch.from) {
        step->change = STACK_SHRINKS;
    }
}

static uint32_t step_after(struct unwinder *unwinder, uint32_t before, uint32_t stack, struct site_branch branch,
                           uint32_t end)
{
    uint64_t stack_and_end = unwound_pair(stack, end), sites = unwound_pair(branch.from, branch.to);
    if (unwinder->steps.count) {
        const struct step *all = unwinder->steps.items, *guess = &all[all[before].follower];
        if (guess->stack_and_end == stack_and_end && guess->sites == sites)
            return all[before].follower;
    }
    struct step *step = MAP_FIND(&unwinder->steps, stack_and_end, sites);
    if (!step) {
        step = MAP_PUT(&unwinder->steps, stack_and_end, sites);
        work_out(unwinder, step, stack, branch, end);
    }
    return unwinder->steps.items[before].follower = (uint32_t)(step - unwinder->steps.items);
}

/* Returns whether every range could have run. */
static bool walk(struct unwinder *unwinder, uint64_t count)
{
    uint32_t stack = STACK_EMPTY, end = SITE_NONE, number = 0;
    unwinder->stacks.count = 0;
    for (size_t i = unwinder->calls.count; i-- > 0;) {
        VECTOR_PUSH(&unwinder->stacks, stack);
        stack = push_call(unwinder, stack, unwinder->calls.items[i]);
    }
    VECTOR_EACH(branch, &unwinder->branches) {
        number = step_after(unwinder, number, stack, *branch, end);
        struct step *step = &unwinder->steps.items[number];
        add_to_count(&step->count, count);
        if (step->change == STACK_GROWS) {
            VECTOR_PUSH(&unwinder->stacks, stack);
            stack = step->grown;
        } else if (step->change == STACK_SHRINKS) {
            stack = unwinder->stacks.items[--unwinder->stacks.count];
        } else if (step->change == STACK_BREAKS) {
            stack = STACK_LOST;
        }
        end = branch->from;
    }
    return stack != STACK_LOST;
}

static bool is_call_or_tail_call(const struct unwound_site *from, const struct unwound_site *to)
{
    if (to->address == to->graph->entry)
        return true;
    return from && from->instruction->decoded.kind != INSTRUCTION_RETURN &&
           (from->graph != to->graph || unwound_is_call(from->instruction));
}

static void pour_step(struct unwinder *unwinder, const struct step *step)
{
    struct unwound *out = unwinder->out;
    uint32_t stack = (uint32_t)(step->stack_and_end >> 32), end = (uint32_t)step->stack_and_end;
    struct site_branch branch = {(uint32_t)(step->sites >> 32), (uint32_t)step->sites};
    const struct unwound_site *from = unwound_site(out, branch.from), *to = unwound_site(out, branch.to);
    if (!to)
        return;
    uint32_t after = context_in(unwinder, stack, to->graph);
    if (end != SITE_NONE && (step->change != STACK_BREAKS || unwound_runs_straight(out, branch.to, end)))
        add_to_count(&MAP_PUT(&out->ranges, after, unwound_pair(branch.to, end))->count, step->count);
    if (!is_call_or_tail_call(from, to))
        return;
    uint64_t before = !from || step->change == STACK_BREAKS ? STACK_EMPTY
                      : step->change == STACK_SHRINKS
                          ? out->stacks.items[stack - 1].outer
                          : context_in(unwinder, step->change == STACK_GROWS ? step->grown : stack, from->graph);
    add_to_count(&MAP_PUT(&out->branches, before, step->sites)->count, step->count);
    if (unwinder->cuts)
        add_to_count(&MAP_PUT(&out->entries, after, step->sites)->count, step->count);
}

/* llvm-profgen takes each to be two instructions long. */
static bool is_in_prologue_or_epilogue(const struct unwound_site *site)
{
    const struct flow_instruction *at = site->instruction, *first = site->graph->instructions.items;
    VECTOR_EACH(range, &site->graph->source->ranges)
        if (range->start == site->address || (at > first && range->start == at[-1].decoded.address))
            return true;
    bool has_next = at + 1 < first + site->graph->instructions.count;
    return at->decoded.kind == INSTRUCTION_RETURN || (has_next && at[1].decoded.kind == INSTRUCTION_RETURN);
}

/* CONTEXT_LOSS_COUNT if nothing was lost. */
static enum context_loss count_path(struct unwinder *unwinder, const u64_vector *chain, uint64_t count)
{
    const struct unwound *out = unwinder->out;
    if (!chain->count)
        return CONTEXT_NO_CHAIN;
    uint32_t leaf = site_at(unwinder, chain->items[0], false);
    leaf = leaf == SITE_STUB ? SITE_OUTSIDE : leaf;
    if (unwinder->is_raw && leaf != SITE_OUTSIDE && is_in_prologue_or_epilogue(unwound_site(out, leaf)))
        return CONTEXT_FRAME_UNFINISHED;
    if (unwound_graph(out, leaf) != unwound_graph(out, unwinder->branches.items[0].to))
        return CONTEXT_DISAGREEMENT;
    list_calls(unwinder, chain, leaf);
    bool has_callers = unwinder->has_exact_chains ||
                       (unwinder->is_raw && chain_has_frames(&unwinder->mender, leaf, &unwinder->calls)) ||
                       chain_mend(&unwinder->mender, leaf, &unwinder->branches, &unwinder->calls);
    return !walk(unwinder, count) ? CONTEXT_BROKEN_STACK : has_callers ? CONTEXT_LOSS_COUNT : CONTEXT_NO_FRAME;
}

/* Newest first. `beyond` is where the stub that the last branch left has led. */
static void add_branch(struct unwinder *unwinder, struct site_branch sites, uint32_t *beyond)
{
    sites.to = sites.to == SITE_STUB ? *beyond : sites.to;
    *beyond = sites.from == SITE_STUB ? sites.to : SITE_OUTSIDE;
    if (sites.from != SITE_STUB && (sites.from != SITE_OUTSIDE || sites.to != SITE_OUTSIDE))
        VECTOR_PUSH(&unwinder->branches, sites);
}

static void unwind_path(void *context, const struct path *path, uint64_t samples)
{
    struct unwinder *unwinder = context;
    uint64_t key = 0;
    uint32_t number = 0, beyond = SITE_OUTSIDE;
    unwinder->branches.count = 0;
    VECTOR_EACH(branch, &path->branches) {
        key = key * 31 + branch->from;
        number = branch_after(unwinder, number, *branch);
        add_branch(unwinder, unwinder->known_branches.items[number].sites, &beyond);
    }
    add_branch(unwinder, (struct site_branch){SITE_OUTSIDE, SITE_STUB}, &beyond);
    if (!unwinder->branches.count)
        return;
    /* Each sample is rounded by itself, since equal paths are joined only while they are in memory together. */
    uint64_t count = unwinder->weight.weight >= 1
                         ? multiply_saturating(scale_count_of(&unwinder->weight, 1, key), samples)
                         : scale_count_of(&unwinder->weight, samples, key);
    enum context_loss loss = count_path(unwinder, &path->chain, count);
    add_to_count(&unwinder->out->losses.samples, samples);
    if (loss != CONTEXT_LOSS_COUNT)
        add_to_count(&unwinder->out->losses.lost[loss], samples);
}

/* The kernel has its own ways to walk its stack, and 32-bit code is never unwound. */
static bool has_exact_chains(const struct binary *binary, const struct event *event)
{
    return binary_is_kernel(binary) || (event->most_frames == MOST_UNWOUND_FRAMES && binary_machine(binary) != EM_386);
}

static struct error *unwind_module(struct unwinder *unwinder, const struct module *module,
                                   const struct conversion *conversion)
{
    VECTOR_EACH(tally, &conversion->counts->tallies) {
        if (!tally_belongs(*tally, module, unwinder->subject->program) ||
            !scale_uses_stacks(&conversion->scale, (*tally)->series))
            continue;
        unwinder->tally = *tally;
        unwinder->weight = scale_of_series(&conversion->scale, (*tally)->series);
        unwinder->has_exact_chains = has_exact_chains(unwinder->subject->binary, &(*tally)->series->event);
        TRY(path_set_visit(&(*tally)->paths, PATH_WHOLE, unwind_path, unwinder));
    }
    return NULL;
}

struct error *unwind_subject(struct unwound *unwound, const struct subject *subject,
                             const struct conversion *conversion, const struct context_cuts *cuts)
{
    struct unwinder unwinder = {.out = unwound,
                                .subject = subject,
                                .cuts = cuts,
                                .is_raw = conversion->options.raw_counts,
                                .mender = {.binary = subject->binary, .unwound = unwound}};
    unwound->has_cuts = cuts != NULL;
    struct error *error = NULL;
    for (size_t i = 0; !error && i < subject->modules.count; i++) {
        error = unwind_module(&unwinder, subject->modules.items[i], conversion);
        MAP_DEINIT(&unwinder.places);
        MAP_DEINIT(&unwinder.known_branches);
    }
    VECTOR_EACH(step, &unwinder.steps)
        pour_step(&unwinder, step);
    chain_mender_deinit(&unwinder.mender);
    MAP_DEINIT(&unwinder.steps);
    VECTOR_DEINIT(&unwinder.branches);
    VECTOR_DEINIT(&unwinder.calls);
    VECTOR_DEINIT(&unwinder.stacks);
    return error;
}
