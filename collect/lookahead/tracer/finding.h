/* One tick and what came of it, on its way from the thread that took it to the main thread. It owns all it points to.
 */
#pragma once

#include "collect/lookahead/emulator.h"
#include "collect/lookahead/tracer/tracer.h"

enum {
    MOST_FRAMES = 127
};

/* The fields that all samples have. */
struct sample_origin {
    pid_t pid, tid;
    uint32_t cpu;
    uint64_t time, period;
};

/* A place in the program: its address, and then those of its callers as far as frame pointers tell. */
struct place {
    u64_vector frames;
    struct stack_copy *stack; /* NULL without call chains */
};

struct trace {
    struct place end;
    enum trace_end reason;
    uint16_t last_mnemonic, unknown_source;
    uint64_t instructions;
    double covered; /* the share of its due length that it ran */
    size_t branch_count;
    struct branch branches[]; /* newest first */
};

/* Times are nanoseconds. */
struct finding {
    struct sample_origin origin;
    struct place start;
    uint64_t stands_for;       /* the CPU time that its trace was to stand for; 0 if none was due */
    enum untraced_cause cause; /* why there is none all the same */
    struct trace *trace;       /* or NULL */
    uint64_t pause;
    uint64_t stop_time; /* when ptrace stopped the thread, or 0 */
};

typedef VECTOR(struct finding) finding_vector;

/* What a round has brought. */
struct harvest {
    finding_vector findings;
    struct buffer side_records;
};

void place_deinit(struct place *place);
void finding_drop_trace(struct finding *finding, enum untraced_cause cause);
void finding_deinit(struct finding *finding);
void finding_vector_deinit(finding_vector *findings);
