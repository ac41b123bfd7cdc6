/* Folded stacks: a line holds frames from the root on, parted by semicolons, then a blank and a weight. */
#pragma once

#include "base/input.h"
#include "views/report/flame_graph.h"

/*
 * Whether a line, without its end, is a folded stack and not part of `perf script` text. Among such text, more is asked
 * of it: a semicolon, or a name of one word.
 */
bool folded_is_stack(struct byte_span line, bool among_other_text);
/* Whether a line belongs to folded text that has begun: a stack, even with a bad weight, a comment or a blank line. */
bool folded_goes_on(struct byte_span line);
/* Adds the stacks of an input that holds nothing else. `lines_before` is for messages. */
MUST_USE struct error *folded_read(struct input *input, uint64_t lines_before, struct stack_table *table,
                                   struct warnings *warnings);
/* In order of their names. A differential graph gives two weights a line: the base's, then its own. */
void folded_write(const struct flame_graph *graph, struct buffer *text);
