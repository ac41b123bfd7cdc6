/* One trace of a thread that is held in a ptrace stop. It does no file I/O. */
#pragma once

#include "collect/lookahead/tracer/stack_capture.h"

enum {
    MOST_FRAMES = 127
};

/* A place in the program: its address, and then those of its callers as far as frame pointers tell. */
struct call_chain {
    size_t count;
    uint64_t frames[MOST_FRAMES];
    const struct unwind_state *stack; /* borrowed, or NULL */
};

struct trace {
    pid_t tid; /* the emulator's memory view reads through this */
    struct call_chain start, end;
    enum trace_end reason;
};

/* Leaves the branches in the emulator. `capture` is NULL without call chains. False if the thread's registers cannot be
 * read as x86-64. */
bool trace_thread(struct emulator *emulator, pid_t tid, struct trace_limits limits, struct stack_capture *capture,
                  struct trace *trace);
