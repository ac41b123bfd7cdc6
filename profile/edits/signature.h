/* A function's name and parameters, as its source spells them. This is no parser: it only balances brackets. */
#pragma once

#include "profile/edits/source_text.h"

/* All zeros is empty. */
struct signature {
    char *identifier;
    string_vector parameters;
};

/* Reads the first word before a parenthesis on that line, or a later one. False if there are not so many. */
bool signature_read(struct signature *signature, const struct source_text *text, size_t line_index, size_t ordinal);
/* Of a parameter as written, without its name and its default. */
uint32_t parameter_type_hash(const char *parameter);
void signature_deinit(struct signature *signature);
