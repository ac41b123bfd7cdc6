/* Answers the unwinder's questions about code that its rules leave open, from the memory of the running process. */
#pragma once

#include "binary/unwind/unwind_stack.h"
#include "collect/sample.h"

/* Where a process has libjvm.so. */
struct jvm_library {
    int descriptor;
    uint64_t offset, address; /* of one byte of its code */
};

/* Returns false if the sample's process has none. The caller closes the descriptor, which may be -1. */
typedef bool jvm_finder(void *context, struct jvm_library *library);

struct code_study;

struct code_study *code_study_create(jvm_finder *find_jvm, void *context);
/* For one sample, and valid until the next call. */
const struct unwind_code *code_study_begin(struct code_study *study, const struct sample *sample, uint64_t time);
/* The process has ended, or its ID stands for another program from now on. */
void code_study_forget(struct code_study *study, int32_t pid);
void code_study_destroy(struct code_study *study);
