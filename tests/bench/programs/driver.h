/* What every benchmark driver shares, in C and C++. Usage: PROGRAM REPEATS FILE...
 * A driver defines work(). It runs on each file in turn, REPEATS times over, and the checksum is the answer. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct input {
    const char *bytes; /* followed by a NUL */
    size_t size;
};

static uint64_t work(struct input input);

__attribute__((noreturn)) static inline void fail(const char *what, const char *why)
{
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static inline uint64_t checksum_add(uint64_t sum, uint64_t value)
{
    sum = (sum + value + 1) * 0x9e3779b97f4a7c15U;
    return sum ^ (sum >> 29);
}

/* A word at a time, so that the library's work outweighs ours. */
static inline uint64_t checksum_add_bytes(uint64_t sum, const void *bytes, size_t size)
{
    const unsigned char *at = (const unsigned char *)bytes;
    for (uint64_t word; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        sum = checksum_add(sum, word);
    }
    for (; size; size--)
        sum = checksum_add(sum, *at++);
    return sum;
}

static inline struct input input_read(const char *path)
{
    FILE *file = fopen(path, "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (size < 0 || fseek(file, 0, SEEK_SET) != 0)
        fail(path, "cannot open");
    char *bytes = (char *)calloc((size_t)size + 1, 1);
    if (!bytes || fread(bytes, 1, (size_t)size, file) != (size_t)size)
        fail(path, "cannot read");
    fclose(file);
    struct input input = {bytes, (size_t)size};
    return input;
}

int main(int count, char **arguments) /* NOLINT(bugprone-exception-escape): an exception should end the run */
{
    static struct input inputs[16];
    int files = count - 2;
    if (files < 1 || files > (int)(sizeof inputs / sizeof *inputs))
        fail(arguments[0], "takes a repeat count and 1 to 16 files");
    for (int i = 0; i < files; i++)
        inputs[i] = input_read(arguments[i + 2]);
    uint64_t sum = 0;
    for (long repeats = strtol(arguments[1], NULL, 10); repeats > 0; repeats--)
        for (int i = 0; i < files; i++)
            sum = checksum_add(sum, work(inputs[i]));
    printf("%016" PRIx64 "\n", sum);
    return 0;
}
