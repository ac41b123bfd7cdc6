/* Runs a block's steps. It is a header only so that it becomes part of the emulator's loop. */
#pragma once

#include "collect/lookahead/access.h"

_Static_assert(offsetof(struct cpu_state, rip) == STEP_BLOCK_START * sizeof(uint64_t), "rip is the next register");

static const struct {
    uint64_t kept, taken;
} step_writes[] = {
    [WRITE_NOTHING] = {UINT64_MAX, 0},
    [WRITE_LOW_1] = {~(uint64_t)UINT8_MAX, UINT8_MAX},
    [WRITE_LOW_2] = {~(uint64_t)UINT16_MAX, UINT16_MAX},
    [WRITE_LOW_4] = {~(uint64_t)UINT32_MAX, UINT32_MAX},
    [WRITE_ONLY_1] = {0, UINT8_MAX},
    [WRITE_ONLY_2] = {0, UINT16_MAX},
    [WRITE_ONLY_4] = {0, UINT32_MAX},
    [WRITE_ALL] = {0, UINT64_MAX},
};

HOT_INLINE uint64_t word_at(const void *place)
{
    uint64_t word;
    memcpy(&word, place, sizeof word);
    return word;
}

HOT_INLINE void put_word(void *place, uint64_t word)
{
    memcpy(place, &word, sizeof word);
}

HOT_INLINE uint64_t step_short_sum(const struct cpu_state *cpu, const struct step *step)
{
    return word_at((const uint8_t *)cpu + step->base * sizeof(uint64_t)) + (uint64_t)step->displacement;
}

HOT_INLINE uint64_t step_sum(const struct cpu_state *cpu, const struct step *step)
{
    return step_short_sum(cpu, step) + (cpu->gprs[step->index] << step->scale);
}

HOT_INLINE uint64_t step_value(const struct cpu_state *cpu, const struct step *step)
{
    return cpu->gprs[step->gpr] + (uint64_t)step->immediate;
}

HOT_INLINE void step_put(const struct step *step, void *place, uint64_t result)
{
    put_word(place, (word_at(place) & step_writes[step->write].kept) | (result & step_writes[step->write].taken));
}

HOT_INLINE void step_move(struct cpu_state *cpu, const struct step *step, uint64_t source)
{
    cpu->gprs[step->gpr] = (uint64_t)((int64_t)(source << step->spare) >> step->spare) & step_writes[step->write].taken;
}

HOT_INLINE void step_compute(struct cpu_state *cpu, const struct step *step, enum step_alu alu, unsigned size,
                             void *place, uint64_t b)
{
    uint64_t a = 0;
    memcpy(&a, place, size);
    bool is_difference = alu == ALU_SUBTRACT || alu == ALU_COMPARE, is_logic = !is_difference && alu != ALU_ADD;
    uint64_t result = is_difference    ? a - b
                      : alu == ALU_ADD ? a + b
                      : alu == ALU_OR  ? a | b
                      : alu == ALU_XOR ? a ^ b
                                       : a & b;
    uint32_t flags = is_logic        ? flags_of_subtract(result, 0, size)
                     : is_difference ? flags_of_subtract(a, b, size)
                                     : flags_of_add(a, b, size);
    cpu->flags = (cpu->flags & ~(uint32_t)FLAGS_STATUS) | (flags & FLAGS_STATUS);
    cpu->unknown_flags = (cpu->unknown_flags & ~(uint32_t)FLAGS_STATUS) | (is_logic ? FLAG_ADJUST : 0);
    if (alu == ALU_COMPARE || alu == ALU_TEST)
        return;
    if (size == 8)
        put_word(place, result);
    else
        step_put(step, place, result);
}

HOT_INLINE void step_branch(struct emulator *emulator, const struct step *step, uint64_t target)
{
    emulator->branches[emulator->branch_count++] =
        (struct branch){.from = emulator->cpu.rip + step->start, .to = target};
    emulator->cpu.rip = target;
}

/* Brings in the page at a trace's first use of it, as the handler would, but without decoding the operation again. */
static __attribute__((noinline)) uint8_t *reach_slowly(struct emulator *emulator, const struct step *step,
                                                       uint64_t address)
{
    uint8_t *word = memory_view_word_slowly(&emulator->memory, address);
    if (word || world_holds(&emulator->world, address))
        return word;
    if (step->kind != STEP_STORE && step->kind != STEP_STORE_WORD && step->kind != STEP_PUSH)
        pace_add_load(&emulator->pace, emulator->cpu.rip + step->end, address, emulator->instructions);
    return memory_view_page(&emulator->memory, address) ? memory_view_word_slowly(&emulator->memory, address) : NULL;
}

/* Each of these leaves the step to its handler if the word cannot be had. */
#define REACH(address)                                                                                                 \
    if (__builtin_expect(!(word = memory_view_word(&emulator->memory, address)), 0) &&                                 \
        !(word = reach_slowly(emulator, step, address)))                                                               \
    return step
#define REACH_OPERAND(address)                                                                                         \
    sum = (address);                                                                                                   \
    accessed[step->number] = (uint32_t)sum;                                                                            \
    REACH(sum)
#define FIND_TARGET()                                                                                                  \
    sum = step_sum(cpu, step);                                                                                         \
    if (step->write) {                                                                                                 \
        REACH_OPERAND(step_sum(cpu, step));                                                                            \
        sum = word_at(word);                                                                                           \
    }

/* A jump from each kind of step gives the CPU's predictor more to go by than one switch would. */
#define NEXT_STEP() goto *labels[(++step)->kind] // NOLINT(bugprone-macro-parentheses)
#define NEXT_STEP_AFTER_FLAGS()                                                                                        \
    if ((++step)->kind == STEP_JUMP_IF)                                                                                \
        goto jump_if;                                                                                                  \
    goto *labels[step->kind]

#define ALU_LABELS_OF(alu, size)                                                                                       \
    [STEP_ALU_KIND(alu, size, ALU_ON_SUM)] = &&alu##size##_sum,                                                        \
                              [STEP_ALU_KIND(alu, size, ALU_FROM_MEMORY)] = &&alu##size##_from,                        \
                              [STEP_ALU_KIND(alu, size, ALU_TO_MEMORY)] = &&alu##size##_to,
#define ALU_STEPS_OF(alu, size)                                                                                        \
    alu##size##_sum : step_compute(cpu, step, alu, size, &cpu->gprs[step->gpr], step_short_sum(cpu, step));            \
    NEXT_STEP_AFTER_FLAGS();                                                                                           \
    alu##size##_from : REACH_OPERAND(step_sum(cpu, step));                                                             \
    step_compute(cpu, step, alu, size, &cpu->gprs[step->gpr], word_at(word));                                          \
    NEXT_STEP_AFTER_FLAGS();                                                                                           \
    alu##size##_to : REACH_OPERAND(step_sum(cpu, step));                                                               \
    step_compute(cpu, step, alu, size, word, step_value(cpu, step));                                                   \
    NEXT_STEP_AFTER_FLAGS();
#define EACH_SIZE(DO, alu) DO(alu, 1) DO(alu, 4) DO(alu, 8)
// clang-format off
#define EACH_ALU(DO) \
    EACH_SIZE(DO, ALU_ADD) EACH_SIZE(DO, ALU_SUBTRACT) EACH_SIZE(DO, ALU_COMPARE) EACH_SIZE(DO, ALU_AND) \
    EACH_SIZE(DO, ALU_TEST) EACH_SIZE(DO, ALU_OR) EACH_SIZE(DO, ALU_XOR)
// clang-format on

/*
 * cpu.rip must be the block's start, and `gprs` the registers that its steps use. Returns NULL at the block's end, or
 * else the step that needs its handler. `accessed` gets the address of each operation's memory operand.
 */
static const struct step *run_steps(struct emulator *emulator, const struct step *step, uint32_t gprs,
                                    uint32_t *accessed)
{
    static const void *const plain[STEP_KINDS] = {[STEP_HANDLER] = &&handler,
                                                  [STEP_END] = &&end,
                                                  [STEP_MOVE] = &&move,
                                                  [STEP_LOAD] = &&load,
                                                  [STEP_STORE] = &&store,
                                                  [STEP_PUSH] = &&push,
                                                  [STEP_POP] = &&pop,
                                                  [STEP_JUMP_IF] = &&jump_if,
                                                  [STEP_JUMP] = &&jump,
                                                  [STEP_CALL] = &&call,
                                                  [STEP_RETURN] = &&ret,
                                                  [STEP_MOVE_WORD] = &&move_word,
                                                  [STEP_LOAD_WORD] = &&load_word,
                                                  [STEP_STORE_WORD] = &&store_word,
                                                  EACH_ALU(ALU_LABELS_OF)};
    static const void *const wary[STEP_KINDS] = {[0 ... STEP_KINDS - 1] = &&check};
    struct cpu_state *cpu = &emulator->cpu;
    const void *const *labels = cpu->unknown_gprs & gprs ? wary : plain;
    uint64_t sum;
    uint8_t *word;
    goto *labels[step->kind];
check:
    if (step->kind == STEP_END || !(cpu->unknown_gprs & step_gprs(step)))
        goto *plain[step->kind];
handler:
    return step;
move:
    step_move(cpu, step, step_sum(cpu, step));
    NEXT_STEP();
load:
    REACH_OPERAND(step_sum(cpu, step));
    step_move(cpu, step, word_at(word));
    NEXT_STEP();
store:
    REACH_OPERAND(step_sum(cpu, step));
    step_put(step, word, step_value(cpu, step));
    NEXT_STEP();
move_word:
    cpu->gprs[step->gpr] = step_short_sum(cpu, step);
    NEXT_STEP();
load_word:
    REACH_OPERAND(step_short_sum(cpu, step));
    cpu->gprs[step->gpr] = word_at(word);
    NEXT_STEP();
store_word:
    REACH_OPERAND(step_short_sum(cpu, step));
    put_word(word, step_value(cpu, step));
    NEXT_STEP();
push:
    REACH(cpu->gprs[GPR_RSP] - 8);
    put_word(word, step_value(cpu, step));
    cpu->gprs[GPR_RSP] -= 8;
    NEXT_STEP();
pop:
    REACH(cpu->gprs[GPR_RSP]);
    cpu->gprs[GPR_RSP] += 8;
    cpu->gprs[step->gpr] = word_at(word);
    NEXT_STEP();
    EACH_ALU(ALU_STEPS_OF)
jump_if:
    if (__builtin_expect(cpu->unknown_flags & condition_flags(step->scale), 0))
        return step;
    if (condition_holds(cpu->flags, step->scale)) {
        step_branch(emulator, step, cpu->rip + (uint64_t)step->displacement);
        return NULL;
    }
end:
    cpu->rip += step->end;
    return NULL;
jump:
    FIND_TARGET();
    step_branch(emulator, step, sum);
    return NULL;
call:
    FIND_TARGET();
    REACH(cpu->gprs[GPR_RSP] - 8);
    put_word(word, cpu->rip + step->end);
    cpu->gprs[GPR_RSP] -= 8;
    step_branch(emulator, step, sum);
    return NULL;
ret:
    REACH(cpu->gprs[GPR_RSP]);
    cpu->gprs[GPR_RSP] += 8;
    step_branch(emulator, step, word_at(word));
    return NULL;
}
