/* The part of counting that only views need: the names of threads, the filter, and call stacks. All zeros is empty. */
#pragma once

#include "base/buffer.h"
#include "counts/filter.h"
#include "lbr/sample_stack.h"

struct thread_name {
    uint64_t tid, unused_key;
    const char *name;
};

struct recent_frame {
    uint64_t address, generation; /* of the view, plus 1 */
    uint32_t number;
};

struct chain_counter {
    MAP(struct thread_name) names;
    uint64_t first_time;
    uint64_t elapsed; /* from then to the last sample that the filter was asked about */
    bool has_time;    /* that sample */
    bool keeps_times;
    struct buffer stack;
    struct recent_frame *recent; /* a cache by address, since most frames recur in sample after sample */
    struct stack_reader reader;
};

/* Takes any record but a sample. */
void chain_counter_follow(struct chain_counter *counter, struct call_stacks *stacks, const struct record *record);
/* Cuts a wait to the part that the filter takes. */
bool chain_counter_takes(struct chain_counter *counter, const struct sample_filter *filter, const struct view *view,
                         uint64_t time, struct sample *sample);
/* A sample without a call chain gives a stack of one frame. */
void chain_counter_add(struct chain_counter *counter, struct call_stacks *stacks, const struct view *view,
                       const struct series *series, const struct sample *sample);
void chain_counter_deinit(struct chain_counter *counter);
