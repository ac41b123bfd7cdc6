#include "convert/flow/stubs.h"

#include "base/text.h"
#include "binary/plt.h"
#include "binary/thunks.h"

enum {
    MOST_STUB_LENGTH = 6, /* in instructions; AArch64's guarded PLT has this many */
};

/* Newer clangs describe their jump tables. */
bool graph_is_function(const struct flow_graph *graph)
{
    return graph->source && !text_starts_with(graph->name, "__ubsan_check_cfi_icall_jt");
}

/* Outside a PLT, a stub is nothing but a direct jump. */
const struct instruction *stub_exit_of(const struct binary *binary, const struct flow_graph *graph, uint64_t address)
{
    const struct flow_instruction *first = flow_graph_instruction_at(graph, address);
    const struct flow_instruction *end = graph->instructions.items + graph->instructions.count;
    for (const struct flow_instruction *each = first; first && each < end && each < first + MOST_STUB_LENGTH; each++) {
        enum instruction_kind kind = each->decoded.kind;
        if (kind == INSTRUCTION_JUMP)
            return each->decoded.address == stub_skip_landing_pad(binary, address) ? &each->decoded : NULL;
        if (kind != INSTRUCTION_PLAIN && kind != INSTRUCTION_PADDING)
            return kind == INSTRUCTION_INDIRECT_JUMP && plt_holds(binary, address) ? &each->decoded : NULL;
    }
    return NULL;
}

bool graph_is_stub(const struct binary *binary, const struct flow_graph *graph)
{
    return !graph_is_function(graph) && (plt_holds(binary, graph->entry) || retpoline_return_of(binary, graph->entry) ||
                                         stub_exit_of(binary, graph, graph->entry));
}
