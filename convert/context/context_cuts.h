/*
 * The calls that no compiler would inline. A context that went on through one could end up nested in its caller, and
 * the callee, compiled by itself, would never see those counts. Cutting there also keeps the contexts few.
 */
#pragma once

#include "convert/context/unwound.h"

struct function_home {
    size_t unit;       /* a number */
    bool is_in_header; /* so each unit that calls it has its body */
    bool has_lto;      /* its unit took code from another, or gave some */
};

struct context_cuts {
    const struct hot_code *hot;
    struct function_home *homes; /* for each graph */
};

void context_cuts_init(struct context_cuts *cuts, const struct hot_code *hot);
/* Whether the callee, running under a stack that is not empty, starts a context of its own. */
bool context_cuts_apply(const struct context_cuts *cuts, const struct unwound *unwound, uint64_t stack,
                        const struct flow_graph *callee);
void context_cuts_deinit(struct context_cuts *cuts);
