/*
 * Software stacks stand for different times, and counts are plain sums. So an event's stacks go into one series for
 * each class of about equal worth, and a conversion weighs the series.
 */
#pragma once

#include "collect/sample.h"

enum {
    TRACE_CLASS_MIXED = 0, /* not told apart: other sources, and counts files of earlier releases */
    TRACE_CLASS_STUB = 1,  /* too short to stand for its period, whose rest goes to its tick */
    /* The others are equal steps in the logarithm of that time, with full records apart. */
    TRACE_CLASS_MOST = 127,
};

struct trace_worth {
    uint8_t class;
    uint64_t surplus;  /* nanoseconds beyond its period: a trace that covers a third of it counts three times */
    uint64_t untraced; /* nanoseconds of its period that it does not stand for */
};

/* For a software stack, whose weight is the part of its period that it does not cover. */
struct trace_worth trace_worth_of(const struct sample *sample);
/* Whether its traces ended for lack of room, and so at no particular place. Only for events with weights. */
bool trace_class_fills_records(uint8_t class);
