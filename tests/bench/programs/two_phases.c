/* A short program that first parses and then sorts, so that a late or early first tick shows.
 * The input is a text whose length sets the run time. */
#include "driver.h"

#include <ctype.h>

enum {
    PASSES = 16,
    KEYS = 1 << 17
};

static uint32_t keys[KEYS];

__attribute__((noinline)) static size_t hash_words(struct input input, size_t count, uint32_t seed)
{
    uint32_t hash = seed;
    for (const char *at = input.bytes; *at; at++) {
        if (isalpha((unsigned char)*at)) {
            hash = hash * 31 + (uint32_t)(*at | ' ');
        } else if (isdigit((unsigned char)*at)) {
            hash = hash * 10 + (uint32_t)(*at - '0');
        } else if (hash != seed) {
            keys[count++ % KEYS] = hash * 2654435761U;
            hash = seed;
        }
    }
    return count;
}

__attribute__((noinline)) static void heap_sift(size_t parent, size_t count)
{
    uint32_t key = keys[parent];
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && keys[child + 1] > keys[child])
            child++;
        if (keys[child] <= key)
            break;
        keys[parent] = keys[child];
    }
    keys[parent] = key;
}

static uint64_t work(struct input input)
{
    size_t count = 0;
    for (uint32_t pass = 0; pass < PASSES; pass++)
        count = hash_words(input, count, pass);
    count = count < KEYS ? count : KEYS;
    for (size_t parent = count / 2; parent-- > 0;)
        heap_sift(parent, count);
    uint64_t sum = 0;
    while (count) {
        sum = checksum_add(sum, keys[0]);
        keys[0] = keys[--count];
        heap_sift(0, count);
    }
    return sum;
}
