/* The string comparisons of SSE4.2. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/vector_access.h"

/* The variant. */
enum {
    EXPLICIT_LENGTHS = 1,
    MASK_RESULT = 2
};

/* The immediate. */
enum {
    CONTROL_WORDS = 0x1,
    CONTROL_SIGNED = 0x2,
    CONTROL_SEARCH = 0xc,
    SEARCH_ANY = 0x0,
    SEARCH_RANGES = 0x4,
    SEARCH_EACH = 0x8,
    CONTROL_NEGATE = 0x10,
    CONTROL_ONLY_VALID = 0x20,
    CONTROL_LAST_OR_WIDE = 0x40,
};

struct text {
    int characters[16];
    unsigned length;
};

static struct text read_text(struct emulator *emulator, const struct operation *operation, unsigned index,
                             unsigned size)
{
    union lanes value = read_vector(emulator, operation, index, 16);
    struct text text = {0};
    unsigned count = 16 / size;
    for (unsigned i = 0; i < count; i++) {
        uint64_t character = lane_get(&value, size, i);
        text.characters[i] = operation->immediate & CONTROL_SIGNED ? (int)sign_extend(character, size) : (int)character;
    }
    if (operation->variant & EXPLICIT_LENGTHS) {
        unsigned width = operation->operand_size == 8 ? 8 : 4;
        int64_t length = sign_extend(read_gpr(emulator, index ? GPR_RDX : GPR_RAX, width), width);
        uint64_t magnitude = length < 0 ? -(uint64_t)length : (uint64_t)length;
        text.length = (unsigned)MIN_OF(magnitude, count);
        return text;
    }
    while (text.length < count && text.characters[text.length])
        text.length++;
    return text;
}

static bool matches_at(unsigned search, const struct text *pattern, const struct text *text, unsigned at,
                       unsigned count)
{
    int character = text->characters[at];
    bool valid = at < text->length, found = false;
    switch (search) {
    case SEARCH_ANY:
        for (unsigned i = 0; i < pattern->length; i++)
            found |= character == pattern->characters[i];
        return valid && found;
    case SEARCH_RANGES:
        for (unsigned i = 0; i + 1 < pattern->length; i += 2)
            found |= character >= pattern->characters[i] && character <= pattern->characters[i + 1];
        return valid && found;
    case SEARCH_EACH:
        return at < pattern->length ? valid && character == pattern->characters[at] : !valid;
    default:
        /* The pattern starts here, as far as the register reaches. */
        for (unsigned i = 0; i < pattern->length && at + i < count; i++)
            if (at + i >= text->length || text->characters[at + i] != pattern->characters[i])
                return false;
        return true;
    }
}

static void write_matches(struct emulator *emulator, const struct operation *operation, unsigned matches, unsigned size)
{
    bool last_or_wide = operation->immediate & CONTROL_LAST_OR_WIDE;
    if (!(operation->variant & MASK_RESULT)) {
        int place = !matches ? 16 / (int)size : last_or_wide ? 31 - __builtin_clz(matches) : __builtin_ctz(matches);
        write_gpr(emulator, GPR_RCX, 4, (unsigned)place);
        return;
    }
    union lanes result = {.u32 = {matches}};
    for (unsigned lane = 0; last_or_wide && lane < 16 / size; lane++)
        lane_set(&result, size, lane, matches >> lane & 1 ? UINT64_MAX : 0);
    set_vector(emulator, operation, 0, &result, 16, 0);
}

static void compare_texts(struct emulator *emulator, const struct operation *operation)
{
    unsigned control = (uint8_t)operation->immediate, size = control & CONTROL_WORDS ? 2 : 1, count = 16 / size;
    struct text pattern = read_text(emulator, operation, 0, size), text = read_text(emulator, operation, 1, size);
    unsigned matches = 0;
    for (unsigned at = 0; at < count; at++)
        matches |= (unsigned)matches_at(control & CONTROL_SEARCH, &pattern, &text, at, count) << at;
    if (control & CONTROL_NEGATE)
        matches ^= (unsigned)low_bits(control & CONTROL_ONLY_VALID ? text.length : count);
    write_matches(emulator, operation, matches, size);
    write_flags(emulator, FLAGS_STATUS,
                (matches ? FLAG_CARRY : 0) | (text.length < count ? FLAG_ZERO : 0) |
                    (pattern.length < count ? FLAG_SIGN : 0) | (matches & 1 ? FLAG_OVERFLOW : 0),
                0);
}

const struct instruction_row vector_text_rows[] = {
    SSE_ROWS(PCMPISTRI, compare_texts),
    SSE_ROWS(PCMPISTRM, compare_texts, .variant = MASK_RESULT),
    SSE_ROWS(PCMPESTRI, compare_texts, .variant = EXPLICIT_LENGTHS),
    SSE_ROWS(PCMPESTRM, compare_texts, .variant = EXPLICIT_LENGTHS | MASK_RESULT),
    {0},
};
