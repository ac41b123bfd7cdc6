#include "convert/context/frame_pointers.h"

#include "base/cursor.h"

#include <elf.h>

/* mov %rsp, %rbp in either encoding, or add x29, sp, #n. */
static bool sets_frame_pointer(const struct binary *binary, const struct instruction *instruction)
{
    struct byte_span code = binary_code_at(binary, instruction->address);
    struct cursor cursor = cursor_over(code.bytes, code.size);
    uint64_t bytes = cursor_unsigned(&cursor, instruction->size);
    switch (binary_machine(binary)) {
    case EM_AARCH64:
        return (bytes & 0xffc003ff) == 0x910003fd;
    case EM_386:
        return bytes == 0xe589 || bytes == 0xec8b;
    default:
        return bytes == 0xe58948 || bytes == 0xec8b48;
    }
}

static uint64_t frame_start_of(struct chain_mender *mender, const struct flow_graph *graph)
{
    struct frame_start *start = MAP_PUT(&mender->starts, (uintptr_t)graph, 0);
    if (start->address)
        return start->address;
    VECTOR_EACH(instruction, &graph->instructions)
        if (sets_frame_pointer(mender->binary, &instruction->decoded))
            return start->address = instruction->decoded.address;
    return start->address = UINT64_MAX;
}

static bool has_frame_at(struct chain_mender *mender, const struct unwound_site *site)
{
    const struct instruction *at = &site->instruction->decoded;
    uint64_t start = frame_start_of(mender, site->graph);
    bool leaves = at->kind == INSTRUCTION_RETURN ||
                  (at->kind == INSTRUCTION_JUMP && !flow_graph_instruction_at(site->graph, at->target));
    /* A cold part may lie before the entry. */
    return start != UINT64_MAX && !leaves && (at->address > start || at->address < site->graph->entry);
}

/* Innermost first, and as far as the stack is whole and was not entered from outside. */
static void list_open_calls(struct chain_mender *mender, const site_branches *branches)
{
    struct unwound *unwound = mender->unwound;
    u64_vector *returned = &mender->returned;
    returned->count = mender->mended.count = 0;
    VECTOR_EACH(branch, branches) {
        if (branch != branches->items && !unwound_runs_straight(unwound, branch->to, branch[-1].from))
            return;
        if (unwound_is_return(unwound, *branch))
            VECTOR_PUSH(returned, unwound_call_before(unwound, branch->to));
        else if (returned->count)
            returned->count -= *VECTOR_LAST(returned) == branch->from;
        else if (branch->from == SITE_OUTSIDE)
            return;
        else if (unwound_is_call(unwound_site(unwound, branch->from)->instruction))
            VECTOR_PUSH(&mender->mended, branch->from);
    }
}

static bool is_true_caller(struct chain_mender *mender, uint64_t call_number, uint64_t inner_number)
{
    const struct unwound_site *call = unwound_site(mender->unwound, call_number);
    const struct unwound_site *inner = unwound_site(mender->unwound, inner_number);
    return !call || !inner || has_frame_at(mender, inner) ||
           (call->instruction->decoded.kind == INSTRUCTION_CALL &&
            call->instruction->decoded.target == inner->graph->entry);
}

bool chain_mend(struct chain_mender *mender, uint32_t leaf, const site_branches *branches, u64_vector *calls)
{
    u64_vector *mended = &mender->mended;
    list_open_calls(mender, branches);
    size_t next = 0;
    VECTOR_EACH(call, mended)
        next += next < calls->count && calls->items[next] == *call;
    while (next < calls->count &&
           is_true_caller(mender, calls->items[next], mended->count ? *VECTOR_LAST(mended) : leaf))
        VECTOR_PUSH(mended, calls->items[next++]);
    const struct unwound_site *outermost = unwound_site(mender->unwound, mended->count ? *VECTOR_LAST(mended) : leaf);
    bool is_whole = next == calls->count && (!outermost || has_frame_at(mender, outermost));
    calls->count = 0;
    VECTOR_APPEND(calls, mended);
    return is_whole;
}

bool chain_has_frames(struct chain_mender *mender, uint32_t leaf, const u64_vector *calls)
{
    for (size_t i = 0; i <= calls->count; i++) {
        const struct flow_graph *graph = unwound_graph(mender->unwound, i ? calls->items[i - 1] : leaf);
        if (graph && frame_start_of(mender, graph) == UINT64_MAX)
            return false;
    }
    return true;
}

void chain_mender_deinit(struct chain_mender *mender)
{
    MAP_DEINIT(&mender->starts);
    VECTOR_DEINIT(&mender->returned);
    VECTOR_DEINIT(&mender->mended);
}
