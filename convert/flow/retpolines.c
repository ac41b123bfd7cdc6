#include "convert/flow/retpolines.h"

#include "binary/thunks.h"

static void unmask(disguised_jumps *jumps, struct flow_instruction *instruction, enum instruction_kind kind)
{
    if (!instruction || instruction->decoded.kind == kind)
        return;
    VECTOR_PUSH(jumps, (struct disguised_jump){&instruction->decoded, instruction->decoded.kind});
    instruction->decoded.kind = kind;
}

disguised_jumps retpolines_unmask(const struct hot_code *hot)
{
    disguised_jumps jumps = {0};
    VECTOR_EACH(graph, &hot->graphs)
        VECTOR_EACH(call, &graph->instructions) {
            if (call->decoded.kind != INSTRUCTION_CALL || !flow_graph_instruction_at(graph, call->decoded.target))
                continue;
            uint64_t exit = retpoline_return_after(hot->binary, call->decoded.target);
            if (exit || return_thunk_ends_at(hot->binary, call->decoded.target))
                unmask(&jumps, call, INSTRUCTION_JUMP);
            if (exit)
                unmask(&jumps, flow_graph_instruction_at(graph, exit), INSTRUCTION_INDIRECT_JUMP);
        }
    return jumps;
}

void retpolines_restore(disguised_jumps *jumps)
{
    VECTOR_EACH(jump, jumps)
        jump->instruction->kind = jump->kind;
    VECTOR_DEINIT(jumps);
}
