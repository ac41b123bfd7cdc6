/* LLVM's text format for sample profiles. It has no room for the symbol list or for flags, such as flow-sensitive. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"
#include "profile/profile.h"

enum {
    LLVM_MOST_LINE_OFFSET = 0xffff,
    LLVM_MOST_TARGETS = 1 << 16, /* that readers take for one line, however often it is listed: each is a search */
};

/* Gives the bytes that llvm-profdata would. Fails on a name or a line offset that the format cannot hold. */
MUST_USE struct error *llvm_text_write(const struct profile *profile, struct buffer *bytes);
/* Appends a function's name, or its context without the brackets: "main:5 @ f:3.1 @ g". */
void llvm_text_context(const struct function_profile *function, struct buffer *bytes);
/* Whether text that starts with these bytes is a profile. */
bool llvm_text_detect(struct byte_span start);
/* What is listed twice is summed. */
MUST_USE struct error *llvm_text_read(struct input *input, struct profile *profile);
