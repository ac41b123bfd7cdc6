/* The targets of indirect calls, from the call chains of timer samples. */
#pragma once

#include "convert/flow/hot_code.h"

/* Adds them to the graphs' branches. Executions and direct calls must have been estimated. */
void indirect_calls_estimate(struct hot_code *hot);
/* For each graph, the share of its time that its callers show to lie in indirect calls. Free the result. */
double *indirect_calls_shares(const struct hot_code *hot);
