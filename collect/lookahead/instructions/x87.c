/*
 * x87, which long double needs. The host's FPU takes the target's stack and runs its own copy of the instruction, with
 * a memory operand in a private buffer. The stack is known or unknown as a whole. From a sample it starts
 * empty, as it is at every call, and becomes unknown only if an instruction reaches for an older value.
 */
#include "collect/lookahead/access.h"
#include "collect/lookahead/instructions/families.h"

enum {
    FIRST_OPCODE = 0xd8,
    STUB_SIZE = 4,
    STUBS_PER_OPCODE = 8 + 64, /* the memory forms, then the register forms */
    ALL_EXCEPTIONS_MASKED = 0x3f,
    STACK_FAULT = 0x40,
    TOP_SHIFT = 11,
    TAG_EMPTY = 3,
    CONDITION_FLAGS = FLAG_CARRY | FLAG_ZERO | FLAG_PARITY,
};

enum {
    READS_MEMORY = 1,
    WRITES_MEMORY = 2,
    READS_FLAGS = 4,
    WRITES_FLAGS = 8,
    SETS_CONDITIONS = 16
};

/* Returns the low byte of the flags. It leaves the FPU in its initial state. */
uint8_t x87_run_stub(struct x87_image *image, void *operand, uint8_t flags, uint64_t stub_offset);

// clang-format off
__asm__(
    ".pushsection .text\n"
    ".globl x87_run_stub\n .hidden x87_run_stub\n .type x87_run_stub, @function\n"
    "x87_run_stub:\n"
    "  frstor (%rdi)\n lea 1f(%rip), %rax\n add %rax, %rcx\n mov %dl, %ah\n sahf\n call *%rcx\n"
    "  lahf\n mov %ah, %al\n fnsave (%rdi)\n ret\n"
    "1:\n"
    ".irp opcode,0xd8,0xd9,0xda,0xdb,0xdc,0xdd,0xde,0xdf\n"
    "  .irp reg,0,1,2,3,4,5,6,7\n .byte \\opcode, 8*\\reg+6, 0xc3, 0xcc\n .endr\n" /* [rsi]; ret */
    "  .irp reg,0,1,2,3,4,5,6,7\n .irp rm,0,1,2,3,4,5,6,7\n .byte \\opcode, 0xc0+8*\\reg+\\rm, 0xc3, 0xcc\n .endr\n .endr\n"
    ".endr\n"
    ".size x87_run_stub, .-x87_run_stub\n"
    ".popsection\n");
// clang-format on

/* A few instructions take an empty register without a fault. */
static bool reached_hidden_value(const struct operation *operation, const struct x87_image *after)
{
    ZydisMnemonic name = operation->mnemonic;
    bool top_is_empty = (after->tags >> 2 * (after->status >> TOP_SHIFT & 7) & TAG_EMPTY) == TAG_EMPTY;
    return after->status & STACK_FAULT || (name == ZYDIS_MNEMONIC_FXAM && top_is_empty) ||
           name == ZYDIS_MNEMONIC_FINCSTP || name == ZYDIS_MNEMONIC_FDECSTP;
}

static void run_on_host(struct emulator *emulator, const struct operation *operation)
{
    struct cpu_state *cpu = &emulator->cpu;
    unsigned kind = operation->variant, size = operation->element_size;
    uint8_t operand[16] = {0};
    if (cpu->unknown_controls || (cpu->x87_control & ALL_EXCEPTIONS_MASKED) != ALL_EXCEPTIONS_MASKED)
        emulator_end(emulator, TRACE_UNSUPPORTED);
    uint64_t address = kind & WRITES_MEMORY ? store_address(emulator, operation) : 0;
    if (kind & READS_MEMORY)
        load_bytes(emulator, load_address(emulator, operation), operand, size);
    uint32_t flags = kind & READS_FLAGS ? read_flags(emulator, CONDITION_FLAGS) : 0;
    if (emulator->end)
        return;
    emulator->tainted |= cpu->unknown_x87;
    struct x87_image image = cpu->x87;
    image.control = cpu->x87_control;
    flags = x87_run_stub(&image, operand, (uint8_t)flags, operation->immediate);
    emulator->tainted |= cpu->x87_hides_values && reached_hidden_value(operation, &image);
    if (kind & WRITES_MEMORY)
        store_bytes(emulator, address, operand, size);
    if (kind & WRITES_FLAGS)
        write_flags(emulator, FLAGS_STATUS, flags & CONDITION_FLAGS, 0);
    cpu->x87 = image;
    cpu->x87_has_conditions |= (kind & SETS_CONDITIONS) != 0;
    cpu->unknown_x87 = emulator->tainted;
}

static bool choose_stub(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    unsigned reg = decoded->raw.modrm.reg;
    unsigned form = decoded->raw.modrm.mod == 3 ? 8 + 8 * reg + decoded->raw.modrm.rm : reg;
    operation->immediate = STUB_SIZE * (STUBS_PER_OPCODE * (uint64_t)(decoded->opcode - FIRST_OPCODE) + form);
    const struct dependencies *needs = &operation->dependencies;
    operation->variant |= needs->stores ? WRITES_MEMORY : needs->loads ? READS_MEMORY : 0;
    operation->element_size = needs->memory_size;
    return true;
}

static void store_status(struct emulator *emulator, const struct operation *operation)
{
    const struct cpu_state *cpu = &emulator->cpu;
    /* Programs read it for the condition codes, which may be from before the trace. */
    bool is_stale = cpu->x87_hides_values && (!cpu->x87_has_conditions || emulator->world.is_withheld);
    emulator->tainted = cpu->unknown_x87 || cpu->unknown_controls || is_stale;
    write_operand(emulator, operation, 0, emulator->cpu.x87.status);
}

#define X87(name) ROW(F##name, run_on_host, .prepare = choose_stub)
#define WITH_FLAGS(name, use) ROW(F##name, run_on_host, .variant = (use), .prepare = choose_stub)
#define TELLS(name) WITH_FLAGS(name, SETS_CONDITIONS)
#define ARITHMETIC(name) X87(name), X87(name##P), X87(I##name)

// clang-format off
const struct instruction_row x87_rows[] = {
    ARITHMETIC(ADD), ARITHMETIC(SUB), ARITHMETIC(SUBR), ARITHMETIC(MUL), ARITHMETIC(DIV), ARITHMETIC(DIVR),
    X87(LD), X87(ILD), X87(ST), X87(STP), X87(IST), X87(ISTP), X87(ISTTP), X87(XCH), X87(FREE), X87(FREEP),
    X87(LD1), X87(LDZ), X87(LDPI), X87(LDL2E), X87(LDL2T), X87(LDLG2), X87(LDLN2), X87(INCSTP), X87(DECSTP),
    X87(ABS), X87(CHS), X87(SQRT), X87(RNDINT), X87(SCALE), X87(XTRACT), X87(NCLEX),
    X87(2XM1), X87(YL2X), X87(YL2XP1), X87(PATAN),
    TELLS(PREM), TELLS(PREM1), TELLS(SIN), TELLS(COS), TELLS(SINCOS), TELLS(PTAN), TELLS(XAM), TELLS(TST),
    TELLS(COM), TELLS(COMP), TELLS(COMPP), TELLS(UCOM), TELLS(UCOMP), TELLS(UCOMPP), TELLS(ICOM), TELLS(ICOMP),
    WITH_FLAGS(COMI, WRITES_FLAGS), WITH_FLAGS(COMIP, WRITES_FLAGS),
    WITH_FLAGS(UCOMI, WRITES_FLAGS), WITH_FLAGS(UCOMIP, WRITES_FLAGS),
    WITH_FLAGS(CMOVB, READS_FLAGS), WITH_FLAGS(CMOVBE, READS_FLAGS), WITH_FLAGS(CMOVE, READS_FLAGS),
    WITH_FLAGS(CMOVU, READS_FLAGS), WITH_FLAGS(CMOVNB, READS_FLAGS), WITH_FLAGS(CMOVNBE, READS_FLAGS),
    WITH_FLAGS(CMOVNE, READS_FLAGS), WITH_FLAGS(CMOVNU, READS_FLAGS),
    ROW(FNSTSW, store_status),
    {0},
};
// clang-format on
