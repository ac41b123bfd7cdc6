/* Single bits, bit counts, bit fields and CRC. */
#include "collect/lookahead/instructions/integer.h"

enum bit_change {
    BIT_KEEP,
    BIT_SET,
    BIT_CLEAR,
    BIT_FLIP
};

static uint64_t test_and_change(struct emulator *emulator, enum bit_change change, uint64_t value, uint64_t bit)
{
    write_flags(emulator, FLAG_CARRY, flag_if(value & bit, FLAG_CARRY), FLAGS_STATUS & ~(FLAG_CARRY | FLAG_ZERO));
    return change == BIT_SET ? value | bit : change == BIT_CLEAR ? value & ~bit : value ^ bit;
}

/* With its offset in a register, the bit may lie far outside a memory operand, on either side. */
static void test_bit(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->operand_size, bits = 8 * size;
    enum bit_change change = (enum bit_change)operation->variant;
    uint64_t offset = read_operand(emulator, operation, 1);
    struct operation word = *operation;
    if (operation->operands[0].kind == OPERAND_MEMORY && operation->operands[1].kind == OPERAND_GPR) {
        if (change != BIT_KEEP && !require_known(emulator, TRACE_UNKNOWN_STORE))
            return;
        word.memory.displacement += (sign_extend(offset, size) & -(int64_t)bits) / 8;
    }
    uint64_t value = read_operand(emulator, &word, 0);
    value = test_and_change(emulator, change, value, (uint64_t)1 << (offset & (bits - 1)));
    if (change != BIT_KEEP)
        write_operand(emulator, &word, 0, value);
}

/*
 * bsf and bsr; the variant says whether from the top. A source of 0 keeps the destination, which glibc relies on, but
 * CPUs differ on whether a 32-bit one loses its upper half.
 */
static void scan_bits(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, 1);
    unsigned to = operation->operands[0].number;
    write_flags(emulator, FLAG_ZERO, flag_if(!value, FLAG_ZERO), FLAGS_STATUS & ~FLAG_ZERO);
    if (value) {
        int index = operation->variant ? 63 - __builtin_clzll(value) : __builtin_ctzll(value);
        write_operand(emulator, operation, 0, (uint64_t)index);
    } else if (emulator->tainted) {
        emulator->cpu.unknown_gprs |= 1u << to;
    } else if (operation->operand_size == 4 && emulator->cpu.gprs[to] >> 32) {
        emulator->cpu.unknown_gprs |= 1u << to;
        emulator->unknown_source = operation->mnemonic;
    }
}

/* lzcnt and tzcnt; the variant says whether from the top. */
static void count_zeros(struct emulator *emulator, const struct operation *operation)
{
    int bits = 8 * operation->operand_size;
    uint64_t value = read_operand(emulator, operation, 1);
    int count = !value ? bits : operation->variant ? __builtin_clzll(value) - (64 - bits) : __builtin_ctzll(value);
    write_flags(emulator, FLAG_CARRY | FLAG_ZERO, flag_if(!value, FLAG_CARRY) | flag_if(!count, FLAG_ZERO),
                FLAGS_STATUS & ~(FLAG_CARRY | FLAG_ZERO));
    write_operand(emulator, operation, 0, (uint64_t)count);
}

/* A CPU from before these instructions ignores their prefix, and runs bsr or bsf. */
static bool cpu_counts_zeros(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    (void)decoded;
    uint32_t count = 1;
    if (operation->variant)
        __asm__("lzcnt %1, %0" : "+r"(count) : "r"(0) : "cc");
    else
        __asm__("tzcnt %1, %0" : "+r"(count) : "r"(0) : "cc");
    if (count != 32)
        operation->run = scan_bits;
    return true;
}

static void count_ones(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, 1);
    write_flags(emulator, FLAGS_STATUS, flag_if(!value, FLAG_ZERO), 0);
    write_operand(emulator, operation, 0, (uint64_t)__builtin_popcountll(value));
}

static void write_field(struct emulator *emulator, const struct operation *operation, uint64_t result, bool carry)
{
    uint32_t flags = result_flags(result, operation->operands[0].size) | flag_if(carry, FLAG_CARRY);
    write_flags(emulator, FLAGS_STATUS, flags, FLAG_ADJUST | FLAG_PARITY);
    write_operand(emulator, operation, 0, result);
}

static uint64_t lowest_bits(uint64_t value, uint8_t count)
{
    return count < 64 ? value & (((uint64_t)1 << count) - 1) : value;
}

static void and_not(struct emulator *emulator, const struct operation *operation)
{
    uint64_t inverted = ~read_operand(emulator, operation, 1);
    write_field(emulator, operation, inverted & read_operand(emulator, operation, 2), false);
}

/* blsi isolates the lowest set bit, blsmsk sets all up to it, and blsr clears it. */
static void change_lowest(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, 1);
    bool isolates = operation->mnemonic == ZYDIS_MNEMONIC_BLSI, clears = operation->mnemonic == ZYDIS_MNEMONIC_BLSR;
    uint64_t result = isolates ? value & -value : clears ? value & (value - 1) : value ^ (value - 1);
    write_field(emulator, operation, result, isolates == (value != 0));
}

static void clear_high(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, 1);
    uint8_t count = (uint8_t)read_operand(emulator, operation, 2);
    write_field(emulator, operation, lowest_bits(value, count), count >= 8 * operation->operands[0].size);
}

static void extract_field(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, 1), control = read_operand(emulator, operation, 2);
    uint8_t start = (uint8_t)control, count = (uint8_t)(control >> 8);
    write_field(emulator, operation, start < 64 ? lowest_bits(value >> start, count) : 0, false);
    emulator->cpu.unknown_flags |= FLAG_SIGN;
}

/* pdep and pext; the variant says whether it deposits. */
static void move_masked_bits(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, 1), result = 0;
    for (uint64_t mask = read_operand(emulator, operation, 2), packed = 1; mask; mask &= mask - 1, packed <<= 1) {
        uint64_t spread = mask & -mask;
        if (value & (operation->variant ? packed : spread))
            result |= operation->variant ? spread : packed;
    }
    write_operand(emulator, operation, 0, result);
}

static void accumulate_crc(struct emulator *emulator, const struct operation *operation)
{
    const uint32_t castagnoli_reflected = 0x82f63b78;
    uint64_t crc = (uint32_t)read_operand(emulator, operation, 0) ^ read_operand(emulator, operation, 1);
    for (unsigned bit = 0; bit < 8u * operation->operands[1].size; bit++)
        crc = crc >> 1 ^ (crc & 1) * castagnoli_reflected;
    write_operand(emulator, operation, 0, crc);
}

const struct instruction_row bit_rows[] = {
    ROW(BT, test_bit, .variant = BIT_KEEP),
    ROW(BTS, test_bit, .variant = BIT_SET),
    ROW(BTR, test_bit, .variant = BIT_CLEAR),
    ROW(BTC, test_bit, .variant = BIT_FLIP),
    ROW(BSF, scan_bits, .variant = false),
    ROW(BSR, scan_bits, .variant = true),
    ROW(TZCNT, count_zeros, .variant = false, .prepare = cpu_counts_zeros),
    ROW(LZCNT, count_zeros, .variant = true, .prepare = cpu_counts_zeros),
    ROW(POPCNT, count_ones),
    ROW(ANDN, and_not),
    ROW(BLSI, change_lowest),
    ROW(BLSMSK, change_lowest),
    ROW(BLSR, change_lowest),
    ROW(BZHI, clear_high),
    ROW(BEXTR, extract_field),
    ROW(PDEP, move_masked_bits, .variant = true),
    ROW(PEXT, move_masked_bits, .variant = false),
    ROW(CRC32, accumulate_crc),
    {0},
};
