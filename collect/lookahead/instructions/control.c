/* Jumps, calls and returns. */
#include "collect/lookahead/access.h"
#include "collect/lookahead/instructions/families.h"

HOT_INLINE void take_branch(struct emulator *emulator, const struct operation *operation, uint64_t target)
{
    emulator->branches[emulator->branch_count++] =
        (struct branch){.from = emulator->cpu.rip - operation->length, .to = target};
    emulator->cpu.rip = target;
}

HOT_INLINE uint64_t read_target(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, 0);
    return operation->operands[0].kind == OPERAND_IMMEDIATE ? emulator->cpu.rip + value : value;
}

HOT_INLINE void branch_if(struct emulator *emulator, const struct operation *operation, bool taken)
{
    if (require_known(emulator, TRACE_UNKNOWN_BRANCH) && taken)
        take_branch(emulator, operation, emulator->cpu.rip + operation->immediate);
}

static void jump_on_condition(struct emulator *emulator, const struct operation *operation)
{
    branch_if(emulator, operation, read_condition(emulator, operation->variant));
}

static void jump_on_zero_count(struct emulator *emulator, const struct operation *operation)
{
    branch_if(emulator, operation, read_gpr(emulator, GPR_RCX, operation->variant) == 0);
}

static void jump(struct emulator *emulator, const struct operation *operation)
{
    uint64_t target = read_target(emulator, operation);
    if (require_known(emulator, TRACE_UNKNOWN_BRANCH))
        take_branch(emulator, operation, target);
}

static void call(struct emulator *emulator, const struct operation *operation)
{
    uint64_t target = read_target(emulator, operation);
    if (!require_known(emulator, TRACE_UNKNOWN_BRANCH))
        return;
    uint64_t top = read_gpr(emulator, GPR_RSP, 8) - 8;
    if (require_known(emulator, TRACE_UNKNOWN_STORE))
        store_integer(emulator, top, 8, emulator->cpu.rip);
    if (emulator->end)
        return;
    emulator->cpu.gprs[GPR_RSP] = top;
    take_branch(emulator, operation, target);
}

static void return_to_caller(struct emulator *emulator, const struct operation *operation)
{
    uint64_t top = read_gpr(emulator, GPR_RSP, 8), target = load_integer(emulator, top, 8);
    if (!require_known(emulator, TRACE_UNKNOWN_BRANCH))
        return;
    emulator->cpu.gprs[GPR_RSP] = top + 8 + operation->immediate;
    take_branch(emulator, operation, target);
}

/* Intel ignores an operand-size prefix on a branch, and AMD obeys it unless REX.W overrides it, as in TLS calls. */
static bool same_on_all_cpus(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    (void)operation;
    return !(decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) || decoded->raw.rex.W;
}

const struct instruction_row control_rows[] = {
    CONDITION_ROWS(J, jump_on_condition),
    ROW(JECXZ, jump_on_zero_count, .variant = 4),
    ROW(JRCXZ, jump_on_zero_count, .variant = 8),
    ROW(JMP, jump, .prepare = same_on_all_cpus),
    ROW(CALL, call, .prepare = same_on_all_cpus),
    ROW(RET, return_to_caller, .prepare = same_on_all_cpus),
    {0},
};
