/* Decoding by shape against the decoder, on real code and on random bytes. */
#include "tests/support/testing.h"

#ifdef __x86_64__

#include "base/memory.h"
#include "collect/lookahead/shapes.h"

#include <string.h>

enum {
    ROOM = 32
};

#define SAME(field) (memcmp(&a->field, &b->field, sizeof a->field) == 0)

static bool same_memory(const struct memory_operand *a, const struct memory_operand *b)
{
    return SAME(displacement) && SAME(base) && SAME(index) && SAME(segment) && SAME(scale) && SAME(from_rip) &&
           SAME(is_32_bit) && SAME(vector_index);
}

static bool same_operation(const struct operation *a, const struct operation *b)
{
    return SAME(run) && SAME(operands) && same_memory(&a->memory, &b->memory) && SAME(immediate) && SAME(mnemonic) &&
           SAME(variant) && SAME(element_size) && SAME(length) && SAME(operand_count) && SAME(operand_size) &&
           SAME(vector_size) && SAME(write_mask) && SAME(rounding) && SAME(silenced) && SAME(dependencies) &&
           a->ends_block == b->ends_block;
}

/* Returns the length, or 1 if there is no instruction. */
static size_t check(struct shapes *shapes, const uint8_t *bytes)
{
    struct operation fast, slow;
    bool is_valid = operation_decode(&slow, bytes, ROOM);
    if (shapes_decode(shapes, &fast, bytes, ROOM) != is_valid || (is_valid && !same_operation(&fast, &slow)))
        fail_msg("%02x %02x %02x %02x %02x %02x %02x %02x is decoded otherwise", bytes[0], bytes[1], bytes[2], bytes[3],
                 bytes[4], bytes[5], bytes[6], bytes[7]);
    return is_valid ? slow.length : 1;
}

extern const uint8_t etext[];

static __attribute__((no_sanitize("address", "undefined"))) void compiled_code_comes_from_shapes(void **state)
{
    (void)state;
    AUTO_FREE struct shapes *shapes = NEW(struct shapes);
    const uint8_t *end = (const uint8_t *)((uintptr_t)etext - ROOM);
    for (const uint8_t *code = end - 100000; code < end;)
        code += check(shapes, code);
    size_t usable = 0;
    for (size_t i = 0; i < shapes->count; i++)
        usable += shapes->items[i].operation.length != 0;
    assert_in_range(usable, MAX_OF(shapes->count * 9 / 10, 100), MOST_SHAPES);
}

static void random_bytes_decode_alike(void **state)
{
    (void)state;
    static const char *const starts[] = {"",     "\x48", "\x66", "\x67",     "\x0f",     "\x66\x0f", "\xf3\x0f",
                                         "\xc5", "\x64", "\x41", "\x67\x43", "\xc4\xe2", "\x62\xf1", "\x66\x0f\x3a"};
    AUTO_FREE struct shapes *shapes = NEW(struct shapes);
    uint64_t seed = 1;
    for (size_t i = 0; i < 150000; i++) {
        uint64_t words[ROOM / 8] = {random_next(&seed), random_next(&seed)};
        const char *start = starts[i % COUNT_OF(starts)];
        memcpy(words, start, strlen(start));
        check(shapes, (const uint8_t *)words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compiled_code_comes_from_shapes),
        cmocka_unit_test(random_bytes_decode_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    print_message("skipped: the interpreter is for x86-64\n");
    return 0;
}

#endif
