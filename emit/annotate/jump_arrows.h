/* Arrows from jumps to their targets, in a few lanes beside a listing. */
#pragma once

#include "emit/text/terminal.h"
#include "views/annotate/annotation.h"

struct jump_arrows {
    const struct annotated_function *function;
    size_t lanes;
    uint8_t *cells; /* for each instruction and lane, innermost first: which ways a line leaves the cell */
};

/* The most frequent jumps get lanes first, and then the shortest. The rest only point up or down. */
void jump_arrows_init(struct jump_arrows *arrows, const struct annotated_function *function, size_t most_lanes);
/* Both take `lanes` + 1 columns: beside an instruction, and beside a line that comes before it. */
void jump_arrows_put(const struct jump_arrows *arrows, size_t instruction, struct terminal *terminal);
void jump_arrows_put_before(const struct jump_arrows *arrows, size_t instruction, struct terminal *terminal);
void jump_arrows_deinit(struct jump_arrows *arrows);
