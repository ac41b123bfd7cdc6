/* Solves the counts of software stacks across system calls and stalls, where traces are fewer or more than executions.
 */
#pragma once

#include "convert/flow/hot_code.h"

/*
 * Rewrites executions, branches and entry counts. Each graph's time is that of its executions and their surplus, times
 * its gain. The binary has the ranges of so many `traces`, each of which is `trace_cost` instructions long.
 */
void trace_flow_solve(struct hot_code *hot, const double *gains, double traces, double trace_cost);
