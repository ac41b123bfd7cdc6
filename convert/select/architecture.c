#include "convert/select/architecture.h"

#include <elf.h>

static const char *family_of(uint16_t machine)
{
    return machine == EM_X86_64 || machine == EM_386 ? "x86" : machine == EM_AARCH64 ? "AArch64" : NULL;
}

struct error *architecture_check(const struct binary *binary, const struct counts *counts)
{
    const char *given = family_of(binary_machine(binary)), *recorded = NULL;
    VECTOR_EACH(module, &counts->modules) {
        recorded = family_of((*module)->machine);
        if (!recorded || recorded == given || build_id_matches(&(*module)->build_id, binary_build_id(binary)))
            return NULL;
    }
    if (!given || !recorded)
        return NULL;
    return error_detail(
        error_new("%s is for %s, but the recording was made on %s", binary_path(binary), given, recorded),
        "Pass the %s build that ran with --binary.", recorded);
}

bool architecture_has_fixed_width(const struct binary *binary)
{
    return binary_machine(binary) == EM_AARCH64;
}

static bool explains(const struct instruction *decoded, uint64_t to)
{
    if (instruction_is_direct(decoded->kind))
        return decoded->target == to;
    return decoded->kind == INSTRUCTION_INDIRECT_JUMP || decoded->kind == INSTRUCTION_INDIRECT_CALL ||
           decoded->kind == INSTRUCTION_RETURN;
}

double architecture_branch_agreement(const struct hot_code *hot)
{
    uint64_t all = 0, agreed = 0, distinct = 0, distinct_agreed = 0;
    VECTOR_EACH(graph, &hot->graphs) {
        VECTOR_EACH(branch, &graph->branches) {
            const struct flow_instruction *from = flow_graph_instruction_at(graph, branch->from);
            /* An interrupt can leave from anywhere. */
            if (!from || branch->to == PLACE_OUTSIDE)
                continue;
            bool agrees =
                explains(&from->decoded, branch->to) || (hot->is_patched && from->decoded.kind == INSTRUCTION_PADDING);
            all = add_saturating(all, branch->count);
            agreed = add_saturating(agreed, agrees ? branch->count : 0);
            distinct++;
            distinct_agreed += agrees;
        }
    }
    return distinct ? MIN_OF(share_of(agreed, all), share_of(distinct_agreed, distinct)) : 1;
}
