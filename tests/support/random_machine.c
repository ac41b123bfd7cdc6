#include "tests/support/random_machine.h"

#ifdef __x86_64__

#include "tests/support/testing.h"

#include <string.h>
#include <sys/mman.h>

enum {
    GUARD_SIZE = 1 << 20,
    FLAGS_ALWAYS_SET = 0x302, /* with the trap flag, under which the real instruction runs */
};

static uint64_t below(struct machine *machine, uint64_t limit)
{
    return random_next(&machine->seed) % limit;
}

static uint64_t random_float(uint64_t bits, unsigned size)
{
    static const double edges[] = {0, 0.5, 1, 1.5, 2.5, 3, 0x1p31, 0x1p32, 0x1p63, 0x1p64, 0x1p-126, 0x1p127, 1e-40};
    unsigned fraction = size == 4 ? 23 : 52;
    uint64_t sign = (uint64_t)1 << (8 * size - 1), infinity = (sign - 1) >> fraction << fraction;
    unsigned kind = bits % 16;
    bits >>= 4;
    if (kind < 4) {
        uint64_t payload = (bits >> 1) % ((uint64_t)1 << fraction);
        const uint64_t special[] = {infinity, infinity | payload, payload, infinity - 1};
        return special[kind] | (bits & 1 ? sign : 0);
    }
    double value = kind < 8 ? edges[(bits >> 1) % COUNT_OF(edges)] : (double)(bits >> 40) / (kind < 12 ? 4 : 999.9);
    union lanes result;
    if (size == 4)
        result.f32[0] = (float)value;
    else
        result.f64[0] = value;
    return (size == 4 ? result.u32[0] : result.u64[0]) | (bits & 1 ? sign : 0);
}

static uint64_t random_integer(struct machine *machine, unsigned size)
{
    uint64_t bits = random_next(&machine->seed), top = (uint64_t)1 << (8 * size - 1);
    const uint64_t choices[] = {0, UINT64_MAX, top, top - 1, 1, bits % 70, -(bits % 70), bits >> bits % 64, bits, bits};
    return choices[below(machine, COUNT_OF(choices))];
}

static void fill(struct machine *machine, uint8_t *bytes, size_t count, unsigned element_size, bool floats)
{
    unsigned size = below(machine, 4) ? element_size : 1u << below(machine, 4);
    for (size_t at = 0; at + size <= count; at += size) {
        uint64_t value =
            floats && size >= 4 ? random_float(random_next(&machine->seed), size) : random_integer(machine, size);
        memcpy(bytes + at, &value, size);
    }
}

/* Half of the time it takes most bytes from the last operand, so that comparisons find equal parts. */
static void fill_operand(struct machine *machine, const ZydisDecodedOperand *operand, uint8_t *bytes, size_t count,
                         union lanes *last)
{
    unsigned size = operand->element_size / 8;
    bool floats =
        operand->element_type == ZYDIS_ELEMENT_TYPE_FLOAT32 || operand->element_type == ZYDIS_ELEMENT_TYPE_FLOAT64;
    fill(machine, bytes, count, size == 1 || size == 2 || size == 4 ? size : 8, floats);
    uint64_t copied = below(machine, 4) ? 0 : random_next(&machine->seed) | below(machine, UINT64_MAX);
    for (size_t at = 0; at + 8 <= count; at += 8)
        if (copied >> at & 1)
            memcpy(bytes + at, last->u8 + at, 8);
    memcpy(last, bytes, count);
}

static uint64_t *gpr_of(struct machine *machine, ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? &machine->cpu.gprs[ZydisRegisterGetId(whole)] : NULL;
}

static union lanes *vector_of(struct machine *machine, ZydisRegister name)
{
    bool is_vector = name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_ZMM31;
    return is_vector ? &machine->cpu.vectors[ZydisRegisterGetId(name)] : NULL;
}

static uint64_t address_of(struct machine *machine, const ZydisDecodedOperandMem *memory)
{
    const ZydisDecodedInstruction *decoded = &machine->instruction.decoded;
    const uint64_t *base = gpr_of(machine, memory->base), *index = gpr_of(machine, memory->index);
    uint64_t address = (base ? *base : 0) + (index ? *index * memory->scale : 0) + (uint64_t)memory->disp.value;
    if (memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP)
        address += machine->cpu.rip + decoded->length;
    if (decoded->address_width == 32 && memory->base != ZYDIS_REGISTER_RSP)
        address = (uint32_t)address;
    return address + (memory->segment == ZYDIS_REGISTER_FS ? machine->cpu.gprs[GPR_FS_BASE] : 0);
}

/* Anywhere, across the page boundary, or over the edge where only masked lanes do not fault. */
static uint64_t random_target(struct machine *machine)
{
    uint64_t place = below(machine, 16);
    uint64_t offset = place == 0  ? SCRATCH_SIZE - 1 - below(machine, 64)
                      : place < 4 ? VIEW_PAGE_SIZE - below(machine, 64)
                                  : 1024 + below(machine, VIEW_PAGE_SIZE);
    return (uint64_t)machine->scratch + (below(machine, 3) ? offset / 64 * 64 : offset);
}

static void steer(struct machine *machine, const ZydisDecodedOperand *operand)
{
    struct encoding *instruction = &machine->instruction;
    uint64_t *base = gpr_of(machine, operand->mem.base), *index = gpr_of(machine, operand->mem.index);
    union lanes *indices = vector_of(machine, operand->mem.index);
    if (index)
        *index = below(machine, 64) - 32;
    bool wide = strchr(ZydisMnemonicGetString(instruction->decoded.mnemonic), 'q') && (instruction->decoded.opcode & 1);
    for (unsigned i = 0; indices && i < 16; i++)
        indices->i32[i] = wide && i % 2 ? -(indices->i32[i - 1] < 0) : (int32_t)below(machine, 64) - 32;
    uint64_t distance = random_target(machine) - address_of(machine, &operand->mem);
    if (base) {
        *base += distance;
        return;
    }
    uint64_t displacement = (uint64_t)operand->mem.disp.value + distance;
    memcpy(instruction->bytes + instruction->decoded.raw.disp.offset, &displacement,
           instruction->decoded.raw.disp.size / 8);
    encoding_decode(instruction);
}

static bool is_accessed(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN;
}

static void randomize_x87(struct machine *machine)
{
    struct x87_image *x87 = &machine->cpu.x87;
    x87->status = (uint16_t)(below(machine, 0x10000) & 0x7f3f); /* no exception is pending */
    x87->tags = below(machine, 4) ? (uint16_t)(3 << ((x87->status >> 11) + 7) % 8 * 2) : UINT16_MAX;
    for (size_t i = 0; i < 8; i++) {
        union lanes number = {.u64 = {random_float(random_next(&machine->seed), 8)}};
        long double extended = number.f64[0];
        memcpy(x87->stack[i], &extended, sizeof x87->stack[i]);
    }
}

static void randomize_registers(struct machine *machine, union lanes *last)
{
    struct cpu_state *cpu = &machine->cpu;
    for (unsigned i = 0; i <= GPR_R15; i++)
        cpu->gprs[i] = random_integer(machine, below(machine, 2) ? 8 : 1u << below(machine, 3));
    for (unsigned i = 0; i < MASK_REGISTERS; i++)
        cpu->masks[i] = random_integer(machine, 8);
    cpu->flags = FLAGS_ALWAYS_SET | (random_next(&machine->seed) & (FLAGS_STATUS | FLAG_DIRECTION));
    cpu->mxcsr = (below(machine, 2) ? 0 : (uint32_t)below(machine, 0x10000)) | (below(machine, 16) ? MXCSR_MASKS : 0);
    cpu->mxcsr &= below(machine, 2) ? UINT32_MAX : ~(uint32_t)MXCSR_EXCEPTIONS;
    cpu->x87_control = (uint16_t)(0x37f | below(machine, 4) << 10);
    randomize_x87(machine);
    cpu->rip = (uint64_t)machine->code + below(machine, 64);
    for (unsigned i = 0; i < machine->instruction.decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &machine->instruction.operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        if (vector_of(machine, operand->reg.value))
            fill_operand(machine, operand, vector_of(machine, operand->reg.value)->u8, VECTOR_BYTES, last);
        else if (gpr_of(machine, operand->reg.value))
            fill_operand(machine, operand, (uint8_t *)gpr_of(machine, operand->reg.value), 8, last);
    }
}

/* A register that counts rounds, or that reaches from a memory operand to any bit. It must stay small. */
static uint64_t *reaching_register(struct machine *machine)
{
    const struct encoding *instruction = &machine->instruction;
    if (instruction->decoded.meta.category == ZYDIS_CATEGORY_STRINGOP)
        return &machine->cpu.gprs[GPR_RCX];
    bool tests_bit =
        instruction->decoded.mnemonic >= ZYDIS_MNEMONIC_BT && instruction->decoded.mnemonic <= ZYDIS_MNEMONIC_BTS;
    if (tests_bit && is_accessed(&instruction->operands[0]) &&
        instruction->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER)
        return gpr_of(machine, instruction->operands[1].reg.value);
    return NULL;
}

/* Values that a random one would hardly ever be, or that would harm the test itself. */
static void make_valid(struct machine *machine)
{
    uint8_t *target = machine->scratch + (machine->target - (uint64_t)machine->scratch);
    ZydisMnemonic mnemonic = machine->instruction.decoded.mnemonic;
    if (!machine->target || target + 8 > machine->scratch + SCRATCH_SIZE)
        return;
    bool restores = mnemonic == ZYDIS_MNEMONIC_XRSTOR || mnemonic == ZYDIS_MNEMONIC_XRSTOR64;
    if (restores && target + 576 <= machine->scratch + SCRATCH_SIZE) {
        memset(target + 26, 0, 2);   /* the reserved half of MXCSR */
        memset(target + 512, 0, 64); /* the header */
    }
    uint64_t value = random_next(&machine->seed);
    if (mnemonic == ZYDIS_MNEMONIC_LDMXCSR || mnemonic == ZYDIS_MNEMONIC_VLDMXCSR)
        value &= 0xffff;
    else if (mnemonic == ZYDIS_MNEMONIC_POPF || mnemonic == ZYDIS_MNEMONIC_POPFQ)
        value = FLAGS_ALWAYS_SET | (value & (FLAGS_STATUS | FLAG_DIRECTION));
    else
        return;
    memcpy(target, &value, sizeof value);
}

bool machine_randomize(struct machine *machine)
{
    const struct encoding *instruction = &machine->instruction;
    union lanes last = {0};
    randomize_registers(machine, &last);
    uint64_t *reach = reaching_register(machine);
    if (reach)
        *reach = instruction->decoded.meta.category == ZYDIS_CATEGORY_STRINGOP ? below(machine, 20)
                                                                               : below(machine, 600) - 300;
    const ZydisDecodedOperand *end = instruction->operands + instruction->decoded.operand_count;
    for (const ZydisDecodedOperand *operand = instruction->operands; operand < end; operand++)
        if (is_accessed(operand))
            steer(machine, operand);
    machine->target = 0;
    for (const ZydisDecodedOperand *operand = instruction->operands; operand < end; operand++) {
        if (!is_accessed(operand))
            continue;
        machine->target = address_of(machine, &operand->mem);
        uint64_t offset = machine->target - (uint64_t)machine->scratch;
        bool misread = operand->mem.base == ZYDIS_REGISTER_R13D && instruction->decoded.raw.modrm.mod == 0;
        if (misread || offset >= SCRATCH_SIZE || operand->mem.segment == ZYDIS_REGISTER_GS)
            return false;
        fill_operand(machine, operand, machine->scratch + offset, MIN_OF(SCRATCH_SIZE - offset, VECTOR_BYTES), &last);
    }
    make_valid(machine);
    memcpy((void *)machine->cpu.rip, instruction->bytes, instruction->decoded.length);
    /* The decoder cannot go on past these, which keeps blocks short. */
    memset((uint8_t *)machine->cpu.rip + instruction->decoded.length, 0x06, 16);
    return !reach || *reach + 300 < 600;
}

void machine_init(struct machine *machine)
{
    uint8_t *area = mmap(NULL, 3 * GUARD_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    assert_true(area != MAP_FAILED);
    *machine = (struct machine){.code = area + GUARD_SIZE, .scratch = area + 2 * GUARD_SIZE};
    assert_int_equal(mprotect(machine->code, VIEW_PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
    assert_int_equal(mprotect(machine->scratch, SCRATCH_SIZE, PROT_READ | PROT_WRITE), 0);
    fill(machine, machine->scratch, SCRATCH_SIZE, 4, false);
    for (unsigned i = 0; i < VECTOR_REGISTERS; i++)
        fill(machine, machine->cpu.vectors[i].u8, VECTOR_BYTES, 8, false);
    __asm__("mov %%fs:0, %0" : "=r"(machine->cpu.gprs[GPR_FS_BASE]));
}

bool machine_read_page(void *context, uint64_t address, void *bytes)
{
    const struct machine *machine = context;
    if (address != (uint64_t)machine->code && address - (uint64_t)machine->scratch >= SCRATCH_SIZE)
        return false;
    memcpy(bytes, (const void *)address, VIEW_PAGE_SIZE);
    return true;
}

#endif
