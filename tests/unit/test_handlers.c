/*
 * Runs every instruction in the interpreter and on the CPU, from the same random state.
 * `test_handlers MNEMONIC...` tries only these, and many more times. A final * matches any ending.
 */
#include "tests/support/testing.h"

#ifdef __x86_64__

#include "base/memory.h"
#include "collect/lookahead/emulator.h"
#include "collect/lookahead/instructions/families.h"
#include "tests/support/cpu_difference.h"
#include "tests/support/native_cpu.h"
#include "tests/support/random_machine.h"
#include "tests/support/single_step.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

struct tally {
    size_t handled, unhandled; /* cases compared */
    size_t illegal;
};

static char **patterns;
static struct machine machine;
static struct emulator *known, *partly_known;
static bool has_row[ZYDIS_MNEMONIC_MAX_VALUE + 1];

static uint64_t random_bits(void)
{
    return random_next(&machine.seed);
}

static bool repeats(void)
{
    return machine.instruction.decoded.meta.category == ZYDIS_CATEGORY_STRINGOP;
}

static void begin(struct emulator *emulator)
{
    emulator->cpu = machine.cpu;
    emulator_begin(emulator, machine_read_page, &machine);
}

static void step(struct emulator *emulator)
{
    do
        emulator_step(emulator);
    while (repeats() && !emulator->end && emulator->cpu.rip == machine.cpu.rip);
}

static void forget_register(struct cpu_state *cpu, ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64) {
        cpu->unknown_gprs |= 1u << ZydisRegisterGetId(whole);
        cpu->gprs[ZydisRegisterGetId(whole)] ^= random_bits() >> random_bits() % 64;
    } else if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_MASK) {
        cpu->unknown_masks |= 1u << ZydisRegisterGetId(name);
        cpu->masks[ZydisRegisterGetId(name)] = random_bits();
    } else if (name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_ZMM31) {
        uint64_t bytes = (random_bits() % 2 ? UINT64_MAX : 0xf) << random_bits() % 16 * (random_bits() % 5);
        cpu->unknown_vector_bytes[ZydisRegisterGetId(name)] |= bytes;
        for (; bytes; bytes &= bytes - 1)
            cpu->vectors[ZydisRegisterGetId(name)].u8[__builtin_ctzll(bytes)] = (uint8_t)random_bits();
    }
}

static void forget_memory(struct emulator *emulator)
{
    uint64_t junk = random_bits(), address = machine.target + (random_bits() % 2 ? 0 : random_bits() % 64);
    size_t size = 1 + random_bits() % sizeof junk;
    memory_view_store(&emulator->memory, address, &junk, size);
    memory_view_store(&emulator->memory, address, NULL, size);
}

/* Marks an input unknown, and gives it another value than the CPU will see. */
static void forget_an_input(struct emulator *emulator)
{
    struct cpu_state *cpu = &emulator->cpu;
    unsigned count = machine.instruction.decoded.operand_count, choice = (unsigned)(random_bits() % (count + 1));
    const ZydisDecodedOperand *operand = &machine.instruction.operands[choice % MAX_OF(count, 1)];
    if (choice == count && random_bits() % 2) {
        cpu->unknown_exceptions = cpu->unknown_x87 = true;
        cpu->x87.stack[0][7] ^= 0x55;
        cpu->unknown_controls = random_bits() % 2;
        cpu->mxcsr ^= random_bits() & (cpu->unknown_controls ? 0xffff : MXCSR_EXCEPTIONS);
        cpu->x87_control ^= cpu->unknown_controls ? 0xc00 : 0;
    } else if (choice == count || (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                                   ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_FLAGS)) {
        cpu->unknown_flags = random_bits() & (FLAGS_STATUS | FLAG_DIRECTION);
        cpu->flags ^= random_bits() & cpu->unknown_flags;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        forget_register(cpu, operand->reg.value);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.segment == ZYDIS_REGISTER_FS) {
        cpu->unknown_gprs |= 1u << GPR_FS_BASE;
        cpu->gprs[GPR_FS_BASE] += 64;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && random_bits() % 2) {
        forget_register(cpu, random_bits() % 2 ? operand->mem.base : operand->mem.index);
    } else if (machine.target) {
        forget_memory(emulator);
    }
}

static char *memory_difference(struct emulator *emulator, const uint8_t *before)
{
    for (size_t start = 0; start < SCRATCH_SIZE; start += VIEW_PAGE_SIZE) {
        const uint8_t *real = machine.scratch + start;
        const struct view_page *page = NULL;
        for (size_t i = 0; i < emulator->memory.page_count; i++)
            if (emulator->memory.pages[i].number == (uint64_t)real / VIEW_PAGE_SIZE)
                page = &emulator->memory.pages[i];
        const uint8_t *computed = page ? page->bytes : before + start;
        for (size_t line = 0; line < VIEW_PAGE_SIZE; line += 256) {
            if (memcmp(computed + line, real + line, 256) == 0)
                continue;
            for (size_t i = line; i < line + 256; i++)
                if (computed[i] != real[i] && !(page && page->has_unknown && page->unknown[i / 8] >> i % 8 & 1))
                    return string_format("the byte at %p is %#x, but the CPU has %#x", (const void *)(real + i),
                                         computed[i], real[i]);
        }
    }
    return NULL;
}

static char *difference(struct emulator *emulator, const struct cpu_state *real, const uint8_t *before)
{
    char *found = cpu_difference(&emulator->cpu, real, native_vector_size());
    return found ? found : memory_difference(emulator, before);
}

static uint64_t shift_count(void)
{
    const ZydisDecodedOperand *count = &machine.instruction.operands[1];
    return (count->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? count->imm.value.u : machine.cpu.gprs[GPR_RCX]) & 31;
}

/* Whether the manuals leave a result open, or it depends on more than the thread's state. */
static bool may_give_unknowns(void)
{
    switch (machine.instruction.decoded.mnemonic) {
    case ZYDIS_MNEMONIC_BSF:
    case ZYDIS_MNEMONIC_BSR:
        return known->cpu.flags & FLAG_ZERO;
    case ZYDIS_MNEMONIC_BSWAP:
    case ZYDIS_MNEMONIC_SHLD:
    case ZYDIS_MNEMONIC_SHRD:
        return machine.instruction.decoded.operand_width == 16;
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
        return shift_count() >= machine.instruction.decoded.operand_width; /* the carry flag */
    case ZYDIS_MNEMONIC_RDTSC:
    case ZYDIS_MNEMONIC_RDTSCP:
    case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED:
    case ZYDIS_MNEMONIC_LSL:
        return true;
    case ZYDIS_MNEMONIC_XGETBV:
        return (uint32_t)machine.cpu.gprs[GPR_RCX] != 0;
    case ZYDIS_MNEMONIC_FXSAVE:
    case ZYDIS_MNEMONIC_FXSAVE64:
    case ZYDIS_MNEMONIC_XSAVE:
    case ZYDIS_MNEMONIC_XSAVE64:
    case ZYDIS_MNEMONIC_XSAVEC:
    case ZYDIS_MNEMONIC_XSAVEC64:
    case ZYDIS_MNEMONIC_XSAVEOPT:
    case ZYDIS_MNEMONIC_XSAVEOPT64:
        return true; /* the area holds x87 registers, and the CPU's own record of what is in use */
    default:
        return false;
    }
}

static bool has_needless_unknowns(void)
{
    const struct cpu_state *cpu = &known->cpu;
    const ZydisAccessedFlags *flags = machine.instruction.decoded.cpu_flags;
    uint64_t unknown = cpu->unknown_gprs | cpu->unknown_masks | cpu->unknown_controls | cpu->unknown_exceptions |
                       (cpu->unknown_flags & ~(flags ? flags->undefined : 0));
    for (size_t i = 0; i < VECTOR_REGISTERS; i++)
        unknown |= cpu->unknown_vector_bytes[i];
    for (size_t i = 0; i < known->memory.page_count; i++)
        unknown |= known->memory.pages[i].has_unknown;
    return unknown && !may_give_unknowns();
}

/* Without a handler, only plain computation is run for real: nothing that waits, or talks to the system. */
static bool is_plain_computation(void)
{
    static const char *const sets[] = {"BASE", "LONGMODE", "X87",   "MMX",   "SS*",   "AVX*",
                                       "BMI*", "FMA",      "F16C",  "*AES",  "SHA",   "ADOX*",
                                       "GFNI", "*CLMUL*",  "LZCNT", "MOVBE", "RDRAND"};
    const ZydisDecodedInstruction *decoded = &machine.instruction.decoded;
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (fnmatch(sets[i], ZydisISAExtGetString(decoded->meta.isa_ext), 0) == 0)
            return decoded->meta.category != ZYDIS_CATEGORY_SYSTEM && decoded->mnemonic != ZYDIS_MNEMONIC_CPUID;
    return false;
}

/* Returns what went wrong, or NULL. */
static char *run_case(struct tally *tally)
{
    static uint8_t before[SCRATCH_SIZE];
    struct operation operation;
    if (!operation_decode(&operation, machine.instruction.bytes, sizeof machine.instruction.bytes))
        return string_format("it was not decoded");
    bool handled = operation_is_handled(&operation);
    begin(known);
    step(known);
    if (known->end == TRACE_SYSTEM_CALL || known->end == TRACE_UNSUPPORTED || (!handled && !is_plain_computation()))
        return NULL;
    begin(partly_known);
    forget_an_input(partly_known);
    step(partly_known);

    memcpy(before, machine.scratch, sizeof before);
    struct cpu_state real = machine.cpu;
    /* A gather or scatter that is about to fault first traps for the lanes that it has done. */
    int signal = native_cpu_step(&real, repeats() || operation.memory.vector_index.kind == OPERAND_VECTOR);
    tally->illegal += signal == SIGILL;
    if (signal == SIGFPE && handled && !known->end)
        return string_format("the CPU raised SIGFPE, but the trace went on");
    if (signal || (known->end && !handled))
        return NULL;
    /* Some CPUs do not fault on memory that a mask leaves unused, and a trace may always stop short of that. */
    if (known->end == TRACE_FAULT && machine.target + VECTOR_BYTES > (uint64_t)machine.scratch + SCRATCH_SIZE)
        return NULL;
    if (known->end)
        return string_format("the trace ended for reason %d, but the CPU went on", known->end);
    *(handled ? &tally->handled : &tally->unhandled) += 1;
    char *problem = difference(known, &real, before);
    if (problem)
        return problem;
    if (handled && has_needless_unknowns())
        return string_format("known inputs gave an unknown result (unknown flags: %#x)", known->cpu.unknown_flags);
    AUTO_FREE char *unsound = partly_known->end ? NULL : difference(partly_known, &real, before);
    return unsound ? string_format("with an unknown input, %s", unsound) : NULL;
}

static void print_register(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    const char *text = ZydisRegisterGetString(name);
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64) {
        printf("    %s: %#" PRIx64 "\n", ZydisRegisterGetString(whole), machine.cpu.gprs[ZydisRegisterGetId(whole)]);
    } else if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_MASK) {
        printf("    %s: %#" PRIx64 "\n", text, machine.cpu.masks[ZydisRegisterGetId(name)]);
    } else if (name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_ZMM31) {
        printf("    %s, lowest first:", text);
        for (unsigned i = 0; i < ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 64u; i++)
            printf(" %016" PRIx64, machine.cpu.vectors[ZydisRegisterGetId(name)].u64[i]);
        printf("\n");
    }
}

static void print_failure(const char *problem)
{
    const struct encoding *instruction = &machine.instruction;
    ZydisDisassembledInstruction text;
    ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, machine.cpu.rip, instruction->bytes, sizeof instruction->bytes,
                          &text);
    printf("FAILED %s (", text.text);
    for (size_t i = 0; i < instruction->decoded.length; i++)
        printf("%02x", instruction->bytes[i]);
    printf("): %s\n    before: rflags %#x, mxcsr %#x, memory operand at %#" PRIx64 "\n", problem, machine.cpu.flags,
           machine.cpu.mxcsr, machine.target);
    for (size_t i = 0; i < instruction->decoded.operand_count; i++)
        if (instruction->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
            print_register(instruction->operands[i].reg.value);
}

static bool check_mnemonic(ZydisMnemonic mnemonic, size_t *compared)
{
    size_t forms = encoding_form_count(mnemonic);
    size_t cases = (has_row[mnemonic] ? 100 + 8 * forms : 8 + forms) * (*patterns ? 20 : 1);
    struct tally tally = {0};
    machine.seed = (uint64_t)mnemonic << 32;
    for (size_t i = 0; forms && i < cases; i++) {
        encoding_random(&machine.instruction, mnemonic, i % forms, &machine.seed);
        AUTO_FREE char *problem = machine_randomize(&machine) ? run_case(&tally) : NULL;
        if (problem) {
            print_failure(problem);
            return false;
        }
    }
    *compared += tally.handled + tally.unhandled;
    if (!has_row[mnemonic] || tally.handled)
        return true;
    printf(tally.illegal ? "skipped %s: this CPU lacks it\n" : "FAILED %s: its row was never exercised\n",
           ZydisMnemonicGetString(mnemonic));
    return tally.illegal;
}

static bool is_chosen(ZydisMnemonic mnemonic)
{
    for (char **pattern = patterns; *pattern; pattern++)
        if (fnmatch(*pattern, ZydisMnemonicGetString(mnemonic), FNM_CASEFOLD) == 0)
            return true;
    return !*patterns;
}

static void instructions_agree_with_the_cpu(void **state)
{
    (void)state;
    for (const struct instruction_row *const *family = instruction_families; *family; family++)
        for (const struct instruction_row *row = *family; row->run; row++)
            has_row[row->mnemonic] = true;
    machine_init(&machine);
    native_cpu_init();
    known = emulator_create();
    partly_known = emulator_create();
    known->world.is_withheld = partly_known->world.is_withheld = true;
    native_cpu_stay();
    size_t failures = 0, compared = 0;
    for (ZydisMnemonic mnemonic = 1; mnemonic <= ZYDIS_MNEMONIC_MAX_VALUE; mnemonic++)
        failures += is_chosen(mnemonic) && !check_mnemonic(mnemonic, &compared);
    emulator_destroy(known);
    emulator_destroy(partly_known);
    printf("%zu cases compared\n", compared);
    assert_int_equal(failures, 0);
    assert_true(compared > 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    patterns = argv + 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(instructions_agree_with_the_cpu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    print_message("skipped: the interpreter is for x86-64\n");
    return 0;
}

#endif
