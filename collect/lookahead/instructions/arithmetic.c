/* Integer sums, differences, products and quotients. A lock prefix changes nothing in a private view of memory. */
#include "collect/lookahead/instructions/integer.h"

enum {
    FLAGS_OF_PRODUCT = FLAG_CARRY | FLAG_OVERFLOW
};

/* The variant is the flag that carries in, or 0. */
static void add(struct emulator *emulator, const struct operation *operation)
{
    uint64_t a = read_operand(emulator, operation, 0), b = read_operand(emulator, operation, 1);
    uint64_t sum = a + b + read_flags(emulator, operation->variant);
    write_flags(emulator, FLAGS_STATUS, sum_flags(a, b, sum, operation->operand_size), 0);
    write_operand(emulator, operation, 0, sum);
}

/* The variant is the flag that borrows, or 0. */
static void subtract(struct emulator *emulator, const struct operation *operation)
{
    uint64_t a, b;
    read_cancelling_operands(emulator, operation, &a, &b);
    uint64_t difference = a - b - read_flags(emulator, operation->variant);
    write_flags(emulator, FLAGS_STATUS, difference_flags(a, b, difference, operation->operand_size), 0);
    if (operation->mnemonic != ZYDIS_MNEMONIC_CMP)
        write_operand(emulator, operation, 0, difference);
}

/* inc and dec; the variant says whether upwards. */
static void step_by_one(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->operand_size;
    uint64_t value = read_operand(emulator, operation, 0);
    write_flags(emulator, FLAGS_STATUS & ~FLAG_CARRY,
                operation->variant ? flags_of_add(value, 1, size) : flags_of_subtract(value, 1, size), 0);
    write_operand(emulator, operation, 0, operation->variant ? value + 1 : value - 1);
}

static void negate(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, 0);
    write_flags(emulator, FLAGS_STATUS, flags_of_subtract(0, value, operation->operand_size), 0);
    write_operand(emulator, operation, 0, -value);
}

/* adcx and adox: the variant is the one flag that carries in and out. */
static void add_through_flag(struct emulator *emulator, const struct operation *operation)
{
    uint32_t flag = operation->variant;
    uint64_t a = read_operand(emulator, operation, 0), b = read_operand(emulator, operation, 1);
    uint64_t sum = a + b + (read_flags(emulator, flag) != 0);
    write_flags(emulator, flag, flag_if(sum_flags(a, b, sum, operation->operand_size) & FLAG_CARRY, flag), 0);
    write_operand(emulator, operation, 0, sum);
}

HOT_INLINE void write_product_flags(struct emulator *emulator, bool overflowed)
{
    write_flags(emulator, FLAGS_OF_PRODUCT, flag_if(overflowed, FLAGS_OF_PRODUCT), FLAGS_STATUS & ~FLAGS_OF_PRODUCT);
}

/* To rdx and rax, or for bytes to ah and al. */
static void write_pair(struct emulator *emulator, unsigned size, uint64_t high, uint64_t low)
{
    if (size == 1) {
        write_gpr(emulator, GPR_RAX, 2, high << 8 | (low & 0xff));
    } else {
        write_gpr(emulator, GPR_RAX, size, low);
        write_gpr(emulator, GPR_RDX, size, high);
    }
}

static uint128 read_pair(struct emulator *emulator, unsigned size)
{
    if (size == 1)
        return read_gpr(emulator, GPR_RAX, 2);
    return (uint128)read_gpr(emulator, GPR_RDX, size) << 8 * size | read_gpr(emulator, GPR_RAX, size);
}

static void multiply_unsigned(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->operand_size;
    uint128 product = (uint128)read_operand(emulator, operation, 0) * read_gpr(emulator, GPR_RAX, size);
    uint64_t high = (uint64_t)(product >> 8 * size);
    write_product_flags(emulator, high != 0);
    write_pair(emulator, size, high, (uint64_t)product);
}

static void multiply_signed(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->operand_size;
    bool is_widening = operation->operands[1].kind == OPERAND_NONE;
    uint64_t a = is_widening ? read_gpr(emulator, GPR_RAX, size) : read_operand(emulator, operation, 1);
    uint64_t b = operation->operand_count == 3 ? operation->immediate : read_operand(emulator, operation, 0);
    int128 product = (int128)sign_extend(a, size) * sign_extend(b, size);
    write_product_flags(emulator, product != sign_extend((uint64_t)product, size));
    if (is_widening)
        write_pair(emulator, size, (uint64_t)(product >> 8 * size), (uint64_t)product);
    else
        write_operand(emulator, operation, 0, (uint64_t)product);
}

/* If both destinations are one register, it gets the high half. */
static void multiply_without_flags(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->operands[0].size;
    uint128 product = (uint128)read_operand(emulator, operation, 2) * read_gpr(emulator, GPR_RDX, size);
    write_operand(emulator, operation, 1, (uint64_t)product);
    write_operand(emulator, operation, 0, (uint64_t)(product >> 8 * size));
}

/* The variant says whether it is signed. It works on magnitudes, where nothing can overflow. */
static void divide(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->operand_size;
    uint64_t divisor = read_operand(emulator, operation, 0);
    uint128 dividend = read_pair(emulator, size);
    bool negative_divisor = operation->variant && top_bit(divisor, size);
    bool negative_dividend = operation->variant && dividend >> (16 * size - 1);
    bool negative_quotient = negative_divisor != negative_dividend;
    if (negative_divisor)
        divisor = -divisor & size_mask(size);
    if (negative_dividend)
        dividend = -dividend & ~(uint128)0 >> (128 - 16 * size);
    uint128 quotient = divisor ? dividend / divisor : ~(uint128)0;
    uint64_t largest = operation->variant ? size_mask(size) / 2 + negative_quotient : size_mask(size);
    if (quotient > largest && !emulator->tainted) {
        emulator_end(emulator, TRACE_FAULT);
        return;
    }
    uint64_t remainder = (uint64_t)(dividend - quotient * divisor);
    write_flags(emulator, 0, 0, FLAGS_STATUS);
    write_pair(emulator, size, negative_dividend ? -remainder : remainder,
               (uint64_t)(negative_quotient ? -quotient : quotient));
}

const struct instruction_row arithmetic_rows[] = {
    ROW(ADD, add),
    ROW(SUB, subtract),
    ROW(CMP, subtract),
    ROW(INC, step_by_one, .variant = true),
    ROW(DEC, step_by_one, .variant = false),
    ROW(IMUL, multiply_signed),
    ROW(ADC, add, .variant = FLAG_CARRY),
    ROW(SBB, subtract, .variant = FLAG_CARRY),
    ROW(NEG, negate),
    ROW(ADCX, add_through_flag, .variant = FLAG_CARRY),
    ROW(ADOX, add_through_flag, .variant = FLAG_OVERFLOW),
    ROW(MUL, multiply_unsigned),
    ROW(MULX, multiply_without_flags),
    ROW(DIV, divide, .variant = false),
    ROW(IDIV, divide, .variant = true),
    {0},
};
