#include "convert/linker/unfold.h"

#include "binary/symbol_match.h"
#include "convert/linker/twin_probes.h"

#include <math.h>
#include <string.h>

enum {
    ROUNDS = 12 /* twins call twins, and each round settles one more level */
};

/* Estimates of calls and of entries never quite agree. Beyond this factor, some calls have not been seen. */
static const double MOST_ENTRIES_PER_CALL = 1.5;

struct member {
    const struct twin *twin;
    double share, calls;
    size_t graph; /* 0 until it has one */
};

/* The twins of one piece of code. */
struct group {
    uint64_t entry, unused_key;
    size_t graph;
    VECTOR(struct member) members;
    bool has_thunks; /* the compiler may then have renamed their calls for the function that it kept */
    double unnamed;  /* calls */
};

struct unfolder {
    struct unlinked *code;
    const struct folded *folded;
    MAP(struct group) groups;
    VECTOR(struct member *) callees; /* of the branch at hand */
};

static void find_groups(struct unfolder *unfolder)
{
    const struct hot_code *hot = &unfolder->code->hot;
    const twin_vector *list = &unfolder->folded->twins.list;
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        struct group group = {.entry = list->items[first].entry};
        for (end = first; end < list->count && list->items[end].entry == group.entry; end++) {
            const struct twin *twin = &list->items[end];
            if (twin->source.frame)
                VECTOR_PUSH(&group.members, (struct member){.twin = twin, .share = 1});
            group.has_thunks |= twin->source.frame && twin->thunk;
        }
        const struct flow_graph *graph = hot_code_graph_at(hot, group.entry);
        if (group.members.count < 2 || !graph) {
            VECTOR_DEINIT(&group.members);
            continue;
        }
        group.graph = (size_t)(graph - hot->graphs.items);
        *MAP_PUT(&unfolder->groups, group.entry, 0) = group;
    }
}

static uint64_t real_target_at(const struct hot_code *real, uint64_t address)
{
    const struct flow_graph *graph = hot_code_graph_at(real, address);
    const struct flow_instruction *call = graph ? flow_graph_instruction_at(graph, address) : NULL;
    return call && instruction_is_direct(call->decoded.kind) ? call->decoded.target : 0;
}

/* Lists the members that the source calls at this instruction. False if it names none. */
static bool find_callees(struct unfolder *unfolder, const struct group *group, const named_calls *calls,
                         const struct flow_graph *caller, uint64_t address)
{
    const struct flow_instruction *from = flow_graph_instruction_at(caller, address);
    size_t count = from ? VECTOR_COUNT_UP_TO(calls, address + from->decoded.size - 1) : 0;
    const char *name = count && calls->items[count - 1].address >= address ? calls->items[count - 1].callee : NULL;
    unfolder->callees.count = 0;
    uint64_t target = group->has_thunks ? real_target_at(unfolder->code->real, address) : 0;
    VECTOR_EACH(member, &group->members)
        if (target && member->twin->thunk == target)
            VECTOR_PUSH(&unfolder->callees, member);
    if (name && !unfolder->callees.count)
        VECTOR_EACH(member, &group->members)
            if ((member->twin->thunk || !group->has_thunks) && symbol_has_name(member->twin->symbol, name))
                VECTOR_PUSH(&unfolder->callees, member);
    return unfolder->callees.count > 0;
}

static void count_calls(struct unfolder *unfolder, const struct flow_graph *graph, const named_calls *calls,
                        double share)
{
    VECTOR_EACH(branch, &graph->branches) {
        struct group *group = MAP_FIND(&unfolder->groups, branch->to, 0);
        if (!group || branch->to == graph->entry || MAP_FIND(&unfolder->code->passed, branch->from, 0))
            continue;
        if (!find_callees(unfolder, group, calls, graph, branch->from))
            group->unnamed += share * (double)branch->count;
        VECTOR_EACH(callee, &unfolder->callees)
            (*callee)->calls += share * (double)branch->count / (double)unfolder->callees.count;
    }
}

static void settle_shares(struct group *group, const struct flow_graph *graph)
{
    double entries = (double)graph->entry_count, named = 0;
    VECTOR_EACH(branch, &graph->branches)
        entries -= branch->to == graph->entry ? (double)branch->count : 0;
    VECTOR_EACH(arrival, &graph->arrivals)
        group->unnamed += arrival->to == graph->entry ? (double)arrival->count : 0;
    VECTOR_EACH(member, &group->members)
        named += member->calls;
    if (entries > MOST_ENTRIES_PER_CALL * (named + group->unnamed) || named <= 0)
        group->unnamed = fmax(entries - named, 1);
    VECTOR_EACH(member, &group->members) {
        member->share = (member->calls + group->unnamed / (double)group->members.count) / (named + group->unnamed);
        member->calls = 0;
    }
    group->unnamed = 0;
}

static void find_shares(struct unfolder *unfolder)
{
    const struct hot_code *hot = &unfolder->code->hot;
    AUTO_MAP key_set callers = {0};
    VECTOR_EACH(site, &unfolder->folded->twins.sites)
        MAP_PUT(&callers, (uint64_t)(hot_code_graph_at(hot, *site) - hot->graphs.items), 0);
    for (unsigned round = 0; round < ROUNDS; round++) {
        VECTOR_EACH(caller, &callers) {
            const struct flow_graph *graph = &hot->graphs.items[caller->key];
            const struct group *group = MAP_FIND(&unfolder->groups, graph->entry, 0);
            if (!group)
                count_calls(unfolder, graph, &unfolder->folded->twins.calls, 1);
            else
                VECTOR_EACH(member, &group->members)
                    count_calls(unfolder, graph, &member->twin->calls, member->share);
        }
        VECTOR_EACH(group, &unfolder->groups)
            settle_shares(group, &hot->graphs.items[group->graph]);
    }
}

/* What ran keeps a count. */
static void take_share(uint64_t *count, double share)
{
    *count = MAX_OF(scale_count(share, *count), *count > 0);
}

static void add_member(struct unfolder *unfolder, const struct group *group, struct member *member)
{
    struct unlinked *code = unfolder->code;
    member->graph = unlinked_add(code, &code->hot.graphs.items[group->graph], &member->twin->source);
    struct flow_graph *graph = &code->hot.graphs.items[member->graph];
    if (strcmp(graph->name, code->hot.graphs.items[group->graph].name) != 0)
        graph->home = NULL;
    VECTOR_PUSH(&code->twins, (struct unfolded_twin){group->graph, member->graph, member->share});
    take_share(&graph->amount, member->share);
    take_share(&graph->entry_count, member->share);
    VECTOR_EACH(instruction, &graph->instructions) {
        take_share(&instruction->executions, member->share);
        take_share(&instruction->onward, member->share);
    }
    VECTOR_EACH(edge, &graph->edges)
        take_share(&edge->count, member->share);
    VECTOR_EACH(branch, &graph->branches)
        take_share(&branch->count, member->share);
    twin_probes_add(code, unfolder->folded, member->twin, graph->entry - group->entry);
}

/* `real` is the graph at the addresses that `calls` have. */
static void redirect_calls(struct unfolder *unfolder, size_t number, const struct flow_graph *real,
                           const named_calls *calls)
{
    struct hot_code *hot = &unfolder->code->hot;
    struct flow_graph *graph = &hot->graphs.items[number];
    size_t count = graph->branches.count, kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct branch_count branch = graph->branches.items[i];
        struct group *group = MAP_FIND(&unfolder->groups, branch.to, 0);
        if (!group)
            continue;
        unlinked_own(unfolder->code, number)->branches.items[i].count = 0;
        if (!find_callees(unfolder, group, calls, real, branch.from - (graph->entry - real->entry)))
            VECTOR_EACH(member, &group->members)
                VECTOR_PUSH(&unfolder->callees, member);
        take_share(&branch.count, 1 / (double)unfolder->callees.count);
        struct flow_instruction *from = flow_graph_instruction_at(graph, branch.from);
        VECTOR_EACH(callee, &unfolder->callees) {
            if (!(*callee)->graph)
                continue;
            branch.to = hot->graphs.items[(*callee)->graph].entry;
            VECTOR_PUSH(&graph->branches, branch);
            if (from && unfolder->callees.count == 1 && instruction_is_direct(from->decoded.kind))
                from->decoded.target = branch.to;
        }
    }
    if (!MAP_FIND(&unfolder->code->owned, number, 0))
        return;
    VECTOR_EACH(branch, &graph->branches)
        if (branch->count)
            graph->branches.items[kept++] = *branch;
    graph->branches.count = kept;
    flow_graph_sort_branches(graph);
}

static int compare_probes(const void *left, const void *right)
{
    const struct probe *a = left, *b = right;
    ORDER_BY(a->address, b->address);
    return compare_u64(a->order, b->order);
}

void unfold(struct unlinked *code, const struct folded *folded)
{
    struct unfolder unfolder = {.code = code, .folded = folded};
    find_groups(&unfolder);
    if (!unfolder.groups.count)
        return;
    find_shares(&unfolder);
    size_t count = code->hot.graphs.count;
    VECTOR_EACH(group, &unfolder.groups)
        VECTOR_EACH(member, &group->members)
            if (member->share > 0)
                add_member(&unfolder, group, member);
    VECTOR_SORT_BY_KEY(&code->twins);
    VECTOR_SORT(&code->probes.list, compare_probes);
    for (size_t i = 0; i < count; i++)
        if (!MAP_FIND(&unfolder.groups, code->hot.graphs.items[i].entry, 0))
            redirect_calls(&unfolder, i, &code->hot.graphs.items[i], &folded->twins.calls);
    VECTOR_EACH(group, &unfolder.groups) {
        struct flow_graph *shared = &code->hot.graphs.items[group->graph];
        VECTOR_EACH(member, &group->members)
            if (member->graph)
                redirect_calls(&unfolder, member->graph, shared, &member->twin->calls);
        shared->source = NULL;
        shared->branches.count = 0;
    }
    VECTOR_EACH(group, &unfolder.groups)
        VECTOR_DEINIT(&group->members);
    MAP_DEINIT(&unfolder.groups);
    VECTOR_DEINIT(&unfolder.callees);
}
