/* Runs one instruction on the real CPU, from a chosen state. */
#pragma once

#include "collect/lookahead/cpu_state.h"

/* Installs the signal handlers, which must be in place for every run. */
void native_cpu_init(void);
/* Keeps this thread and its children on its present CPU, whose number some instructions tell. */
void native_cpu_stay(void);
/* 16, 32 or 64: the width of this CPU's vectors. Only with 64 are there masks and 32 vector registers. */
unsigned native_vector_size(void);
/* Runs the instruction at cpu->rip, with all its rounds if it `repeats`. Returns 0, or the signal that it raised. */
int native_cpu_step(struct cpu_state *cpu, bool repeats);
