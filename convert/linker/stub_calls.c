#include "convert/linker/stub_calls.h"

#include "binary/plt.h"
#include "binary/thunks.h"
#include "convert/flow/stubs.h"

enum {
    MOST_STUBS = 4, /* in a row, as a retpoline, a jump table and a PLT */
};

struct named_entry {
    uint64_t name, unused_key;
    uint64_t entry; /* 0 for a function of another binary, until it is needed */
};

struct resolver {
    struct unlinked *code;
    const struct selection *selection;
    plt_stubs stubs;
    plt_slots slots;
    struct interner names;
    MAP(struct named_entry) entries;   /* of all hot functions; filled on first use */
    VECTOR(struct branch_count) calls; /* of the graph at hand */
};

static void list_entries(struct resolver *resolver, const struct hot_code *hot)
{
    VECTOR_EACH(graph, &hot->graphs) {
        const struct symbol *symbol = graph->source ? binary_symbol_at(hot->binary, graph->entry) : NULL;
        if (symbol && !symbol->local)
            MAP_PUT(&resolver->entries, interner_add(&resolver->names, graph->name, strlen(graph->name)), 0)->entry =
                hot == resolver->code->real ? graph->entry : 0;
    }
}

/* Of the hot function with this name, or 0. One in another binary gets an empty graph here. */
static uint64_t entry_named(struct resolver *resolver, const char *name)
{
    struct unlinked *code = resolver->code;
    if (!resolver->entries.count) {
        VECTOR_EACH(subject, &resolver->selection->subjects)
            list_entries(resolver, &(*subject)->hot);
        list_entries(resolver, code->real);
    }
    struct named_entry *named = MAP_FIND(&resolver->entries, interner_find(&resolver->names, name, strlen(name)), 0);
    if (named && !named->entry) {
        struct source_frame *frame = ARENA_NEW(&code->arena, struct source_frame);
        *frame = (struct source_frame){.name = name, .name_is_symbol = true};
        size_t number =
            unlinked_add(code, &(struct flow_graph){0}, &(struct source_function){.frame = frame, .producer = ""});
        named->entry = code->hot.graphs.items[number].entry;
    }
    return named ? named->entry : 0;
}

/* A stub's first run leads on through the PLT to the dynamic linker. */
static bool binds_lazily(const struct binary *binary, const struct branch_count *branch)
{
    return plt_holds(binary, branch->from) && plt_holds(binary, branch->to);
}

static bool follow(struct resolver *resolver, struct branch_count call, unsigned depth);

/* Shares the call out as the sorted branches from one address are. */
static bool follow_each(struct resolver *resolver, struct branch_count call, const struct branch_count *branches,
                        size_t count, uint64_t from, unsigned depth)
{
    size_t end = sorted_count_up_to(branches, count, sizeof *branches, from), first = end;
    const struct binary *binary = resolver->code->real->binary;
    uint64_t total = 0;
    for (; first && branches[first - 1].from == from; first--)
        if (!binds_lazily(binary, &branches[first - 1]))
            add_to_count(&total, branches[first - 1].count);
    bool found = false;
    for (size_t i = first; total && i < end; i++) {
        struct branch_count part = call;
        branch_count_multiply(&part, MIN_OF(share_of(branches[i].count, total), 1));
        part.to = branches[i].to;
        if (!binds_lazily(binary, &branches[i]))
            found |= follow(resolver, part, depth + 1);
    }
    return found;
}

/* Adds the call for each function that it reaches, and returns whether there is one. */
static bool follow(struct resolver *resolver, struct branch_count call, unsigned depth)
{
    const struct hot_code *hot = resolver->code->real;
    const struct flow_graph *graph = hot_code_graph_at(hot, call.to);
    if (!graph || depth > MOST_STUBS)
        return false;
    if (graph_is_function(graph)) {
        if (graph->entry == call.to)
            VECTOR_PUSH(&resolver->calls, call);
        return graph->entry == call.to;
    }
    const struct instruction *exit = stub_exit_of(hot->binary, graph, call.to);
    const struct plt_stub *stub = VECTOR_RANGE_AT(&resolver->stubs, call.to);
    if (exit)
        MAP_PUT(&resolver->code->passed, exit->address, 0);
    if (exit && exit->kind == INSTRUCTION_JUMP) {
        call.to = exit->target;
        return follow(resolver, call, depth + 1);
    }
    if (exit && follow_each(resolver, call, graph->branches.items, graph->branches.count, exit->address, depth))
        return true;
    call.to = stub && call.to == stub->start ? entry_named(resolver, stub->target) : 0;
    if (call.to)
        VECTOR_PUSH(&resolver->calls, call);
    return call.to != 0;
}

/* Makes the instruction what the source has: a call through a retpoline is indirect, and one through the GOT is not. */
static void restate(struct instruction *decoded, bool is_direct, uint64_t target)
{
    bool is_call = decoded->kind == INSTRUCTION_CALL || decoded->kind == INSTRUCTION_INDIRECT_CALL;
    decoded->target = is_direct ? target : 0;
    if (!is_direct)
        decoded->kind = is_call ? INSTRUCTION_INDIRECT_CALL : INSTRUCTION_INDIRECT_JUMP;
    else if (!instruction_is_direct(decoded->kind))
        decoded->kind = is_call ? INSTRUCTION_CALL : INSTRUCTION_JUMP;
}

/* Returns whether the branch has been replaced. */
static bool resolve_branch(struct resolver *resolver, size_t number, struct branch_count branch)
{
    const struct hot_code *hot = resolver->code->real;
    const struct flow_graph *graph = &hot->graphs.items[number];
    const struct flow_instruction *from = flow_graph_instruction_at(graph, branch.from);
    if (!from || from->decoded.kind == INSTRUCTION_RETURN || flow_graph_instruction_at(graph, branch.to))
        return false;
    const struct flow_graph *callee = hot_code_graph_at(hot, branch.to);
    bool is_direct = instruction_is_direct(from->decoded.kind);
    const char *imported = is_direct ? NULL : plt_slot_called_at(&resolver->slots, hot->binary, branch.from);
    if (callee && graph_is_function(callee) && !imported)
        return false;
    uint64_t retpoline = is_direct ? retpoline_return_of(hot->binary, branch.to) : 0;
    if (retpoline) {
        MAP_PUT(&resolver->code->passed, retpoline, 0);
        if (!follow_each(resolver, branch, hot->relays.items, hot->relays.count, branch.from, 0))
            return false;
    } else if (!follow(resolver, branch, 0)) {
        branch.to = imported ? entry_named(resolver, imported) : 0;
        if (!branch.to)
            return false;
        VECTOR_PUSH(&resolver->calls, branch);
    }
    struct flow_instruction *own = flow_graph_instruction_at(unlinked_own(resolver->code, number), branch.from);
    restate(&own->decoded, !retpoline && (is_direct || imported), VECTOR_LAST(&resolver->calls)->to);
    return true;
}

static void resolve_graph(struct resolver *resolver, size_t number)
{
    bool has_changed = false;
    resolver->calls.count = 0;
    VECTOR_EACH(branch, &resolver->code->real->graphs.items[number].branches) {
        if (resolve_branch(resolver, number, *branch))
            has_changed = true;
        else
            VECTOR_PUSH(&resolver->calls, *branch);
    }
    if (!has_changed)
        return;
    struct flow_graph *graph = unlinked_own(resolver->code, number);
    graph->branches.count = 0;
    VECTOR_APPEND(&graph->branches, &resolver->calls);
    flow_graph_sort_branches(graph);
}

void stub_calls_resolve(struct unlinked *code, const struct selection *selection)
{
    struct resolver resolver = {.code = code,
                                .selection = selection,
                                .stubs = plt_find_stubs(code->real->binary),
                                .slots = plt_find_slots(code->real->binary)};
    for (size_t i = 0; i < code->real->graphs.count; i++) {
        if (graph_is_function(&code->real->graphs.items[i]))
            resolve_graph(&resolver, i);
        else
            code->hot.graphs.items[i].source = NULL;
    }
    VECTOR_DEINIT(&resolver.stubs);
    MAP_DEINIT(&resolver.slots);
    interner_deinit(&resolver.names);
    MAP_DEINIT(&resolver.entries);
    VECTOR_DEINIT(&resolver.calls);
}
