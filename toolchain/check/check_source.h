/*
 * Tells a function from a namesake in another program, by the profile's source marks. Offsets alone cannot: in dense
 * code most of them hit some line.
 */
#pragma once

#include "profile/edits/source_marks.h"

enum source_likeness {
    SOURCE_UNKNOWN,
    SOURCE_ALIKE,
    SOURCE_SAME, /* the file is unchanged, and no #if chooses among the function's lines */
    SOURCE_UNRELATED,
};

struct marked_function {
    uint64_t key, unused_key;
    size_t file, mark;
};

struct judged_file {
    struct file_hashes hashes;
    u64_vector conditionals; /* the numbers of the lines with #if, #else and their kin */
};

/* All zeros knows no function. */
struct source_judge {
    VECTOR(struct marked_file) files;
    MAP(struct marked_function) functions;
    key_set shared_names; /* whose mark is that of only one of their functions */
    struct interner paths;
    VECTOR(struct judged_file) judged; /* numbered as the paths */
};

/* Borrows the profile. */
void source_judge_init(struct source_judge *judge, const struct profile *profile);
/* `path` is the file in which the build defines the function with this key. */
enum source_likeness source_judge_compare(struct source_judge *judge, uint64_t function, const char *path);
void source_judge_deinit(struct source_judge *judge);
