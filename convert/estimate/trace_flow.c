#include "convert/estimate/trace_flow.h"

#include "base/text.h"
#include "binary/plt.h"
#include "convert/estimate/chain_loops.h"

#include <math.h>
#include <string.h>

/*
 * Horizons are in instructions. A longer one removes more bias and adds more noise, so it grows with the traces, and
 * with the share of time that they do not cover. The numbers were fitted against exact counts.
 */
static const double LEAST_TRACES = 100, HORIZON_PER_TRACE = 20, MOST_HORIZON = 12000;
static const double LEAST_CUT_TRACES = 10, LEAST_CUT_HORIZON = 100000, CUT_HORIZON_PER_TRACE = 600,
                    MOST_CUT_HORIZON = 300000;

#define NO_NODE UINT32_MAX

/* Where a node lies. */
struct stretch {
    struct flow_graph *graph;
    size_t first, end; /* instructions */
};

struct builder {
    struct hot_code *hot;
    const double *gains;
    plt_stubs stubs;
    size_t *first_marks; /* for each graph: where its instructions start in `marks` */
    uint32_t *marks;     /* for each instruction: at first whether a branch leads to it, and then its node */
    VECTOR(struct stretch) stretches;
    struct flow_chain chain;
};

static bool is_call(enum instruction_kind kind)
{
    return kind == INSTRUCTION_CALL || kind == INSTRUCTION_INDIRECT_CALL;
}

static bool is_straight(enum instruction_kind kind)
{
    return kind == INSTRUCTION_PLAIN || kind == INSTRUCTION_PADDING;
}

static uint32_t *marks_of(const struct builder *builder, const struct flow_graph *graph)
{
    return builder->marks + builder->first_marks[graph - builder->hot->graphs.items];
}

/* NULL if the address is no instruction of the hot code. Most lie in the graph `near`. */
static uint32_t *mark_at(const struct builder *builder, const struct flow_graph *near, uint64_t address)
{
    const struct flow_instruction *instruction = flow_graph_instruction_at(near, address);
    if (!instruction && (near = hot_code_graph_at(builder->hot, address)))
        instruction = flow_graph_instruction_at(near, address);
    return instruction ? marks_of(builder, near) + (instruction - near->instructions.items) : NULL;
}

static size_t node_at(const struct builder *builder, const struct flow_graph *near, uint64_t address)
{
    const uint32_t *mark = mark_at(builder, near, address);
    return mark ? *mark : NO_NODE;
}

static void mark_target(const struct builder *builder, const struct flow_graph *near, uint64_t address)
{
    uint32_t *mark = mark_at(builder, near, address);
    if (mark)
        *mark = true;
}

static void mark_targets(const struct builder *builder, const struct flow_graph *graph)
{
    VECTOR_EACH(instruction, &graph->instructions)
        if (instruction->decoded.kind == INSTRUCTION_JUMP || instruction->decoded.kind == INSTRUCTION_CONDITIONAL)
            mark_target(builder, graph, instruction->decoded.target);
    VECTOR_EACH(branch, &graph->branches)
        mark_target(builder, graph, branch->to);
    VECTOR_EACH(branch, &graph->arrivals)
        mark_target(builder, graph, branch->to);
}

/* A part that the compiler split off is known by its jumps into the middle of its function. */
static size_t function_of(const struct builder *builder, const struct flow_graph *graph)
{
    const struct flow_graph *whole = graph;
    for (size_t i = 0; !graph->source && i < graph->instructions.count; i++) {
        const struct instruction *decoded = &graph->instructions.items[i].decoded;
        bool leaves = decoded->kind == INSTRUCTION_JUMP && !flow_graph_instruction_at(graph, decoded->target);
        const struct flow_graph *other = leaves ? hot_code_graph_at(builder->hot, decoded->target) : NULL;
        if (other && other->name && other->entry != decoded->target)
            whole = other;
    }
    return (size_t)(whole - builder->hot->graphs.items);
}

static double due_executions(const struct flow_instruction *instruction, double gain)
{
    return ((double)instruction->executions + (double)instruction->surplus) * gain;
}

static void add_nodes(struct builder *builder, struct flow_graph *graph)
{
    uint32_t *marks = marks_of(builder, graph), function = (uint32_t)function_of(builder, graph);
    const struct flow_instruction *instructions = graph->instructions.items;
    for (size_t i = 0; i < graph->instructions.count; i++) {
        if (!i || marks[i] || !is_straight(instructions[i - 1].decoded.kind) ||
            !flow_graph_next_is_adjacent(graph, i - 1) ||
            instructions[i].executions != instructions[i - 1].executions) {
            double due = due_executions(&instructions[i], builder->gains[graph - builder->hot->graphs.items]);
            VECTOR_PUSH(&builder->stretches, (struct stretch){graph, i, i});
            VECTOR_PUSH(&builder->chain.nodes,
                        (struct chain_node){.function = function,
                                            .is_entry = instructions[i].decoded.address == graph->entry,
                                            .observed = (double)instructions[i].executions,
                                            .due = due});
        }
        VECTOR_LAST(&builder->stretches)->end++;
        VECTOR_LAST(&builder->chain.nodes)->cost++;
        marks[i] = (uint32_t)builder->chain.nodes.count - 1;
    }
}

static struct flow_instruction *last_of(const struct stretch *stretch)
{
    return &stretch->graph->instructions.items[stretch->end - 1];
}

struct branch_span {
    struct branch_count *items;
    size_t count;
};

static struct branch_span branches_of(const struct stretch *stretch)
{
    const struct flow_graph *graph = stretch->graph;
    uint64_t address = last_of(stretch)->decoded.address;
    size_t end = VECTOR_COUNT_UP_TO(&graph->branches, address), first = end;
    while (first && graph->branches.items[first - 1].from == address)
        first--;
    return (struct branch_span){first < end ? &graph->branches.items[first] : NULL, end - first};
}

static uint64_t sum_of(struct branch_span branches)
{
    uint64_t sum = 0;
    VECTOR_EACH(branch, &branches)
        add_to_count(&sum, branch->count);
    return sum;
}

static const char *name_at(const struct builder *builder, uint64_t address)
{
    const struct plt_stub *stub = VECTOR_RANGE_AT(&builder->stubs, address);
    const struct flow_graph *graph = stub ? NULL : hot_code_graph_at(builder->hot, address);
    const char *name = stub ? stub->target : graph && graph->entry == address ? graph->name : NULL;
    return name ? name + strspn(name, "_") : "";
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static bool never_returns(const char *name)
{
    static const char *const names[] = {"longjmp",
                                        "siglongjmp",
                                        "longjmp_chk",
                                        "cxa_throw",
                                        "cxa_rethrow",
                                        "Unwind_Resume",
                                        "Unwind_RaiseException",
                                        "exit",
                                        "Exit",
                                        "abort",
                                        "pthread_exit",
                                        "assert_fail",
                                        "stack_chk_fail",
                                        NULL};
    return is_among(name, names) ||
           (text_starts_with(name, "ZSt") && (strstr(name, "__throw_") || strstr(name, "rethrow_exception")));
}

static bool returns_twice(const char *name)
{
    static const char *const names[] = {"setjmp", "sigsetjmp", "getcontext", "fork", "vfork", NULL};
    return is_among(name, names);
}

/* Code that is not among the hot code is taken to return. */
static void add_link(struct builder *builder, size_t from, size_t to, double chance)
{
    if (chance > 0 && to == NO_NODE)
        builder->chain.nodes.items[from].returns += chance;
    else if (chance > 0)
        VECTOR_PUSH(&builder->chain.links, (struct chain_link){(uint32_t)from, (uint32_t)to, chance});
}

static size_t node_after(const struct builder *builder, size_t index)
{
    const struct stretch *stretch = &builder->stretches.items[index];
    return flow_graph_next_is_adjacent(stretch->graph, stretch->end - 1) ? index + 1 : NO_NODE;
}

static double observed_at(const struct builder *builder, size_t index)
{
    return index == NO_NODE ? 0 : builder->chain.nodes.items[index].observed;
}

/* No range holds a branch that follows a system call at once. It then goes to whichever side alone was seen. */
static void link_conditional(struct builder *builder, size_t index)
{
    const struct stretch *stretch = &builder->stretches.items[index];
    const struct flow_instruction *last = last_of(stretch);
    size_t target = node_at(builder, stretch->graph, last->decoded.target), next = node_after(builder, index);
    double taken = (double)(last->executions - last->onward), onward = (double)last->onward;
    if (!last->executions) {
        taken = branches_of(stretch).count || (observed_at(builder, target) > 0 && observed_at(builder, next) <= 0);
        onward = taken <= 0 && observed_at(builder, next) > 0 && observed_at(builder, target) <= 0;
    }
    if (taken + onward <= 0)
        return;
    add_link(builder, index, target, taken / (taken + onward));
    add_link(builder, index, next, onward / (taken + onward));
}

/* An indirect jump into the middle of another function is that of longjmp or of an exception. */
static void link_indirect(struct builder *builder, size_t index)
{
    const struct stretch *stretch = &builder->stretches.items[index];
    struct chain_node *nodes = builder->chain.nodes.items;
    struct branch_span branches = branches_of(stretch);
    uint64_t total = sum_of(branches);
    VECTOR_EACH(branch, &branches) {
        size_t to = node_at(builder, stretch->graph, branch->to);
        const struct flow_graph *graph = to == NO_NODE ? stretch->graph : builder->stretches.items[to].graph;
        if (graph == stretch->graph || graph->entry == branch->to || is_call(last_of(stretch)->decoded.kind)) {
            add_link(builder, index, to, share_of(branch->count, total));
        } else {
            nodes[index].escapes += share_of(branch->count, total);
            nodes[to].arrivals += (double)branch->count;
        }
    }
    bool is_stub = !total && VECTOR_RANGE_AT(&builder->stubs, last_of(stretch)->decoded.address);
    if (is_stub || (!total && is_call(last_of(stretch)->decoded.kind)))
        nodes[index].returns = 1;
}

/* After a call that cannot return comes padding, a trap, or code that only other ways lead to. */
static bool looks_final(const struct builder *builder, size_t index)
{
    const struct flow_instruction *call = last_of(&builder->stretches.items[index]);
    return !call->onward && (call[1].executions || call[1].decoded.kind == INSTRUCTION_PADDING);
}

static void link_call(struct builder *builder, size_t index)
{
    const struct stretch *stretch = &builder->stretches.items[index];
    const struct flow_instruction *call = last_of(stretch);
    struct chain_node *node = &builder->chain.nodes.items[index];
    const char *name = call->decoded.kind == INSTRUCTION_CALL ? name_at(builder, call->decoded.target) : "";
    if (call->decoded.kind == INSTRUCTION_CALL)
        add_link(builder, index, node_at(builder, stretch->graph, call->decoded.target), 1);
    else
        link_indirect(builder, index);
    node->is_call = true;
    node->returned = (double)call->onward;
    node->never_returns = node_after(builder, index) == NO_NODE || never_returns(name);
    node->returns_freely = returns_twice(name) || (!node->never_returns && looks_final(builder, index));
    if (node_after(builder, index) == NO_NODE)
        node->returned = 0;
}

/* Those that land behind a call are its returns. */
static void add_arrival(struct builder *builder, const struct flow_graph *near, const struct branch_count *branch)
{
    size_t to = node_at(builder, near, branch->to);
    if (to == NO_NODE)
        return;
    if (!to || node_after(builder, to - 1) != to || !is_call(last_of(&builder->stretches.items[to - 1])->decoded.kind))
        builder->chain.nodes.items[to].arrivals += (double)branch->count;
}

static void link_node(struct builder *builder, size_t index)
{
    const struct stretch *stretch = &builder->stretches.items[index];
    const struct instruction *last = &last_of(stretch)->decoded;
    struct chain_node *node = &builder->chain.nodes.items[index];
    node->first_link = (uint32_t)builder->chain.links.count;
    if (is_call(last->kind)) {
        link_call(builder, index);
    } else if (last->kind == INSTRUCTION_CONDITIONAL) {
        link_conditional(builder, index);
    } else if (last->kind == INSTRUCTION_INDIRECT_JUMP) {
        link_indirect(builder, index);
    } else if (last->kind == INSTRUCTION_JUMP) {
        add_link(builder, index, node_at(builder, stretch->graph, last->target), 1);
    } else if (last->kind == INSTRUCTION_RETURN) {
        node->returns = 1;
        struct branch_span returns = branches_of(stretch);
        VECTOR_EACH(branch, &returns)
            add_arrival(builder, stretch->graph, branch);
    } else if (last->kind != INSTRUCTION_TRAP && node_after(builder, index) != NO_NODE) {
        add_link(builder, index, index + 1, 1);
    }
    node->end_link = (uint32_t)builder->chain.links.count;
}

static void build_chain(struct builder *builder)
{
    builder->chain.function_count = builder->hot->graphs.count;
    VECTOR_EACH(graph, &builder->hot->graphs)
        mark_targets(builder, graph);
    VECTOR_EACH(graph, &builder->hot->graphs)
        add_nodes(builder, graph);
    for (size_t i = 0; i < builder->stretches.count; i++)
        link_node(builder, i);
    VECTOR_EACH(graph, &builder->hot->graphs)
        VECTOR_EACH(branch, &graph->arrivals)
            add_arrival(builder, graph, branch);
}

/* Continued traces run into unknown code and out of the binary, and that must not change the binary's share. */
static double factor_for_equal_total(const struct flow_chain *chain)
{
    double due = 0, solved = 0;
    VECTOR_EACH(node, &chain->nodes) {
        due += node->cost * node->due;
        solved += node->cost * node->flow;
    }
    return solved > 0 ? due / solved : 1;
}

static void set_branch_count(struct hot_code *hot, struct branch_count *branch, uint64_t count)
{
    struct flow_graph *callee = hot_code_graph_at(hot, branch->to);
    if (callee && callee->entry == branch->to)
        callee->entry_count = add_saturating(callee->entry_count - MIN_OF(callee->entry_count, branch->count), count);
    branch_count_multiply(branch, share_of(count, branch->count));
    branch->count = count;
}

typedef VECTOR(struct branch_count) branch_vector;

/* A direct branch that no stack holds goes to `found`. */
static void write_branches(struct hot_code *hot, const struct stretch *stretch, uint64_t taken, branch_vector *found)
{
    const struct instruction *last = &last_of(stretch)->decoded;
    struct branch_span branches = branches_of(stretch);
    double factor = share_of(taken, sum_of(branches));
    VECTOR_EACH(branch, &branches)
        set_branch_count(hot, branch, MAX_OF(scale_count(factor, branch->count), 1));
    if (taken && !branches.count && instruction_is_direct(last->kind)) {
        VECTOR_PUSH(found, (struct branch_count){.from = last->address, .to = last->target});
        set_branch_count(hot, VECTOR_LAST(found), taken);
    }
}

static double chance_of_next(const struct flow_chain *chain, size_t index)
{
    const struct chain_node *node = &chain->nodes.items[index];
    const struct chain_link *last = node->end_link > node->first_link ? &chain->links.items[node->end_link - 1] : NULL;
    return last && last->to == index + 1 ? last->chance : 0;
}

static void write_node(const struct builder *builder, size_t index, double factor, branch_vector *found)
{
    const struct stretch *stretch = &builder->stretches.items[index];
    const struct chain_node *node = &builder->chain.nodes.items[index];
    struct flow_instruction *last = last_of(stretch);
    enum instruction_kind kind = last->decoded.kind;
    /* What was seen has run. */
    uint64_t executions = MAX_OF(scale_count(factor * node->flow, 1), last->executions > 0);
    uint64_t onward = is_straight(kind) ? executions : 0, taken = executions - onward;
    if (kind == INSTRUCTION_CONDITIONAL) {
        bool is_known = last->executions || node->end_link > node->first_link;
        onward = MIN_OF(scale_count(chance_of_next(&builder->chain, index), executions), executions);
        taken = is_known ? executions - onward : 0;
        onward = executions - taken;
    } else if (node->is_call) {
        onward = scale_count(factor * node->returned, 1);
    }
    write_branches(builder->hot, stretch, taken, found);
    for (struct flow_instruction *each = &stretch->graph->instructions.items[stretch->first]; each <= last; each++) {
        each->gain = (float)share_of(executions, each->executions);
        each->executions = executions;
        each->surplus = 0;
        each->onward = each == last ? onward : executions;
    }
}

static void write_counts(const struct builder *builder)
{
    double factor = factor_for_equal_total(&builder->chain);
    AUTO_VECTOR branch_vector found = {0};
    for (size_t i = 0; i < builder->stretches.count; i++) {
        struct flow_graph *graph = builder->stretches.items[i].graph;
        write_node(builder, i, factor, &found);
        if (builder->stretches.items[i].end < graph->instructions.count)
            continue;
        VECTOR_EACH(arrival, &graph->arrivals) {
            double gain = (double)flow_graph_instruction_at(graph, arrival->to)->gain;
            set_branch_count(builder->hot, arrival, MAX_OF(scale_count(gain, arrival->count), 1));
        }
        VECTOR_APPEND(&graph->branches, &found);
        flow_graph_sort_branches(graph);
        found.count = 0;
    }
}

static double uncovered_share(const struct hot_code *hot, const double *gains)
{
    double observed = 0, more = 0;
    VECTOR_EACH(graph, &hot->graphs)
        VECTOR_EACH(instruction, &graph->instructions) {
            observed += (double)instruction->executions;
            more += due_executions(instruction, gains[graph - hot->graphs.items]) - (double)instruction->executions;
        }
    return more > 0 ? more / (observed + more) : 0;
}

static double choose_horizon(double traces, double uncovered)
{
    double usual = traces < LEAST_TRACES ? 0 : fmin(traces * HORIZON_PER_TRACE, MOST_HORIZON);
    double of_cuts = fmin(fmax(traces * CUT_HORIZON_PER_TRACE, LEAST_CUT_HORIZON), MOST_CUT_HORIZON);
    return usual + (traces < LEAST_CUT_TRACES ? 0 : uncovered * uncovered * of_cuts);
}

void trace_flow_solve(struct hot_code *hot, const double *gains, double traces, double trace_cost)
{
    double uncovered = uncovered_share(hot, gains), horizon = choose_horizon(traces, uncovered);
    if (horizon <= 0 && uncovered <= 0)
        return;
    AUTO_FREE size_t *first_marks = memory_zeroed(hot->graphs.count + 1, sizeof *first_marks);
    for (size_t i = 0; i < hot->graphs.count; i++)
        first_marks[i + 1] = first_marks[i] + hot->graphs.items[i].instructions.count;
    AUTO_FREE uint32_t *marks = memory_zeroed(first_marks[hot->graphs.count], sizeof *marks);
    struct builder builder = {
        .hot = hot, .gains = gains, .stubs = plt_find_stubs(hot->binary), .first_marks = first_marks, .marks = marks};
    /* Room that stays unused costs nothing, where growing would copy. */
    VECTOR_RESERVE(&builder.chain.nodes, first_marks[hot->graphs.count] / 2);
    VECTOR_RESERVE(&builder.stretches, first_marks[hot->graphs.count] / 2);
    build_chain(&builder);
    if (horizon > 0) {
        chain_loops_correct(&builder.chain, trace_cost);
        flow_chain_solve(&builder.chain, horizon);
    } else {
        flow_chain_keep(&builder.chain);
    }
    write_counts(&builder);
    flow_chain_deinit(&builder.chain);
    VECTOR_DEINIT(&builder.stretches);
    VECTOR_DEINIT(&builder.stubs);
}
