/*
 * The kernel rewrites its calls, jumps and no-ops as it boots and runs: tracing hooks, static keys, retpolines. Its
 * tables of such sites differ between versions and do not say which form ran, so the recording is the evidence.
 */
#pragma once

#include "convert/flow/code_counts.h"
#include "convert/flow/flow_graph.h"

/* The instruction that starts at the address, or a call, jump or no-op around it; else NULL. */
struct flow_instruction *patched_code_instruction_at(const struct flow_graph *graph, uint64_t address);
/*
 * Moves the ends of ranges out of rewritten instructions, and takes for no-ops the calls and jumps that ranges pass
 * over and that were never seen to branch.
 */
void patched_code_reconcile(struct flow_graph *graph, struct range_count *ranges, size_t count,
                            const struct code_counts *counts);
