/*
 * Some code has counts in only a few of a sum's builds: it is new, or the others' counts do not fit it. Beside code
 * that has the counts of all builds it would look cold, however hot it is. So its counts are multiplied.
 */
#pragma once

#include "profile/profile.h"

struct name_amount {
    uint64_t name, unused_key; /* as the sum has interned it */
    uint64_t amount;
};

/* All zeros is none. */
struct shortfall {
    MAP(struct name_amount) left_out; /* the totals of functions that could not be added */
    MAP(struct name_amount) calls;    /* the most from one line that was raised */
};

void shortfall_leave_out(struct shortfall *shortfall, const char *interned_name, uint64_t total);
/* These two return by how much the total has grown. */
uint64_t shortfall_raise_line(struct shortfall *shortfall, struct profile_line *line, double factor);
uint64_t shortfall_raise_function(struct shortfall *shortfall, struct function_profile *function, double factor);
/*
 * Makes each function at least as hot as what was left out of it, and as the raised calls of it say. Leaves the
 * shortfall empty.
 */
void shortfall_make_up(struct shortfall *shortfall, struct profile *sum);
void shortfall_deinit(struct shortfall *shortfall);
