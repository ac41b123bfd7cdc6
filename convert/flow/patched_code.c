#include "convert/flow/patched_code.h"

static bool is_removable(enum instruction_kind kind)
{
    return kind == INSTRUCTION_CALL || kind == INSTRUCTION_JUMP || kind == INSTRUCTION_INDIRECT_CALL;
}

struct flow_instruction *patched_code_instruction_at(const struct flow_graph *graph, uint64_t address)
{
    size_t count = VECTOR_COUNT_UP_TO(&graph->instructions, address);
    if (!count)
        return NULL;
    struct flow_instruction *found = &graph->instructions.items[count - 1];
    const struct instruction *decoded = &found->decoded;
    bool is_site = is_removable(decoded->kind) || decoded->kind == INSTRUCTION_PADDING;
    return address - decoded->address < (is_site ? decoded->size : 1U) ? found : NULL;
}

/* Only a branch to its own target counts, since an interrupt can leave from a no-op too. */
static bool has_branched(const struct instruction *decoded, const struct code_counts *counts)
{
    return MAP_FIND(&counts->branches, decoded->address, decoded->target) != NULL;
}

/* A range that is impossible for another reason as well is no evidence of a patch. */
static void remove_passed_branches(struct flow_instruction *first, const struct flow_instruction *last,
                                   const struct code_counts *counts)
{
    for (const struct flow_instruction *each = first; each < last; each++) {
        enum instruction_kind kind = each->decoded.kind;
        if (kind == INSTRUCTION_RETURN || kind == INSTRUCTION_INDIRECT_JUMP ||
            (is_removable(kind) && has_branched(&each->decoded, counts)))
            return;
    }
    for (; first < last; first++)
        if (is_removable(first->decoded.kind))
            first->decoded.kind = INSTRUCTION_PADDING;
}

void patched_code_reconcile(struct flow_graph *graph, struct range_count *ranges, size_t count,
                            const struct code_counts *counts)
{
    for (struct range_count *range = ranges; range < ranges + count; range++) {
        struct flow_instruction *first = patched_code_instruction_at(graph, range->first);
        const struct flow_instruction *last = patched_code_instruction_at(graph, range->last);
        if (!first || !last)
            continue;
        /* A shorter call returns to the no-ops that fill the rest of its site. */
        first += first < last && first->decoded.address != range->first;
        range->first = first->decoded.address;
        range->last = last->decoded.address;
        remove_passed_branches(first, last, counts);
    }
}
