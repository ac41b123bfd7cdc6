/* Traces a thread by interrupting it wherever it is. That can cut a system call short, so it is done only on request.
 */
#pragma once

#include "collect/lookahead/tracer/crew.h"
#include "collect/lookahead/tracer/finding.h"

/* The finding names the thread, and has the cause UNTRACED_MISSED. That stays if it is worth another try. */
void force_stop_and_trace(struct crew *crew, struct finding *finding);
