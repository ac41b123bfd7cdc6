#include "convert/context/context_unfold.h"

/* The graph that stands for a real one, or for its share of it. */
struct choice {
    const struct flow_graph *graph;
    double share;
};
typedef VECTOR(struct choice) choices;

struct mover {
    const struct unlinked *code;
    const struct unwound *from;
    struct unwound to;
    uint32_t *stacks; /* the new number of each old one */
};

/* The same instruction of another copy of its graph. */
static uint32_t move_site(struct mover *mover, uint64_t number, const struct flow_graph *graph)
{
    const struct unwound_site *site = unwound_site(mover->from, number);
    if (!site)
        return SITE_OUTSIDE;
    return unwound_number(&mover->to, graph,
                          graph->instructions.items + (site->instruction - site->graph->instructions.items));
}

static bool calls(const struct unwound_site *call, const struct flow_graph *callee)
{
    const struct flow_graph *graph = call->graph;
    for (size_t i = VECTOR_COUNT_UP_TO(&graph->branches, call->address);
         i > 0 && graph->branches.items[i - 1].from == call->address; i--)
        if (graph->branches.items[i - 1].to == callee->entry)
            return true;
    return false;
}

/* `site` is an old number, and `call`, which led there, a new one. The caller frees the list, which is never empty. */
static choices choose(const struct mover *mover, uint64_t site, uint64_t call)
{
    const struct unlinked *code = mover->code;
    const struct flow_graph *real = unwound_graph(mover->from, site);
    size_t number = real ? (size_t)(real - code->real->graphs.items) : SIZE_MAX;
    const struct unwound_site *caller = unwound_site(&mover->to, call);
    choices all = {0}, called = {0};
    for (size_t i = VECTOR_COUNT_UP_TO(&code->twins, number); i > 0 && code->twins.items[i - 1].shared == number; i--) {
        const struct unfolded_twin *twin = &code->twins.items[i - 1];
        struct choice choice = {&code->hot.graphs.items[twin->graph], twin->share};
        VECTOR_PUSH(&all, choice);
        if (caller && calls(caller, choice.graph))
            VECTOR_PUSH(&called, choice);
    }
    if (!all.count)
        VECTOR_PUSH(&all, (struct choice){real ? &code->hot.graphs.items[number] : NULL, 1});
    VECTOR_EACH(choice, &called)
        choice->share = 1 / (double)called.count;
    free(called.count ? all.items : called.items);
    return called.count ? called : all;
}

static uint64_t innermost_call(const struct mover *mover, uint64_t stack)
{
    return stack == STACK_EMPTY ? SITE_OUTSIDE : mover->to.stacks.items[stack - 1].call;
}

/* A stack has one caller at each level, so the likeliest stands for all. Outer stacks have lower numbers. */
static void move_stacks(struct mover *mover)
{
    for (size_t i = 0; i < mover->from->stacks.count; i++) {
        const struct unwound_stack *stack = &mover->from->stacks.items[i];
        uint32_t outer = mover->stacks[stack->outer];
        AUTO_VECTOR choices callers = choose(mover, stack->call, innermost_call(mover, outer));
        const struct choice *best = callers.items;
        VECTOR_EACH(caller, &callers)
            best = caller->share > best->share ? caller : best;
        uint32_t call = move_site(mover, stack->call, best->graph);
        const struct unwound_stack *moved = MAP_PUT(&mover->to.stacks, outer, call);
        mover->stacks[i + 1] = (uint32_t)(moved - mover->to.stacks.items) + 1;
    }
}

static void add_share(unwound_counts *counts, uint64_t stack, uint64_t sites, uint64_t count, double share)
{
    add_to_count(&MAP_PUT(counts, stack, sites)->count, MAX_OF(scale_count(share, count), 1));
}

static void move_range(struct mover *mover, const struct unwound_count *range)
{
    uint32_t stack = mover->stacks[range->stack];
    AUTO_VECTOR choices graphs = choose(mover, unwound_from(range), innermost_call(mover, stack));
    VECTOR_EACH(choice, &graphs) {
        uint32_t first = move_site(mover, unwound_from(range), choice->graph);
        uint32_t last = move_site(mover, unwound_to(range), choice->graph);
        add_share(&mover->to.ranges, stack, unwound_pair(first, last), range->count, choice->share);
    }
}

/* The stack of an entry is the callee's, so it ends with this very call, if it is a call and was not cut. */
static void move_call(struct mover *mover, const struct unwound_count *call, bool is_entry)
{
    uint32_t stack = mover->stacks[call->stack];
    bool ends_stack =
        is_entry && stack != STACK_EMPTY && mover->from->stacks.items[call->stack - 1].call == unwound_from(call);
    uint64_t callers_stack = ends_stack ? mover->to.stacks.items[stack - 1].outer : stack;
    AUTO_VECTOR choices callers = choose(mover, unwound_from(call), innermost_call(mover, callers_stack));
    VECTOR_EACH(caller, &callers) {
        uint32_t from = move_site(mover, unwound_from(call), caller->graph);
        AUTO_VECTOR choices callees = choose(mover, unwound_to(call), from);
        VECTOR_EACH(callee, &callees)
            add_share(is_entry ? &mover->to.entries : &mover->to.branches, stack,
                      unwound_pair(from, move_site(mover, unwound_to(call), callee->graph)), call->count,
                      caller->share * callee->share);
    }
}

void context_unfold(struct unwound *unwound, const struct unlinked *code)
{
    AUTO_FREE uint32_t *stacks = memory_zeroed(unwound->stacks.count + 1, sizeof *stacks);
    struct mover mover = {
        .code = code,
        .from = unwound,
        .to = {.has_cuts = unwound->has_cuts, .has_gains = unwound->has_gains, .losses = unwound->losses},
        .stacks = stacks};
    move_stacks(&mover);
    VECTOR_EACH(range, &unwound->ranges)
        move_range(&mover, range);
    VECTOR_EACH(branch, &unwound->branches)
        move_call(&mover, branch, false);
    VECTOR_EACH(entry, &unwound->entries)
        move_call(&mover, entry, true);
    unwound_deinit(unwound);
    *unwound = mover.to;
}
