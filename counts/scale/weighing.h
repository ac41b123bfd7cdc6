/*
 * Which series a view shows, and what their samples weigh. A sample weighs its period. Where the periods of the shown
 * series differ in unit, they become CPU time if all tell it, and else each sample counts the same.
 */
#pragma once

#include "counts/counts.h"

enum view_time {
    TIME_CPU,
    TIME_OFF_CPU,
    TIME_WALL, /* both */
};

/* As --time takes it. */
static inline const char *view_time_name(enum view_time time)
{
    return time == TIME_CPU ? "cpu" : time == TIME_OFF_CPU ? "off-cpu" : "wall";
}

enum event_layout {
    ONE_EVENT,
    EVENTS_IN_COLUMNS,   /* the view itself adds the others */
    EVENTS_SIDE_BY_SIDE, /* where several are named, or none tells time */
    EVENTS_EVENED,       /* the same, but each event as a whole weighs its samples, so that a rare one can be seen */
};

enum weight_choice {
    WEIGH_PERIODS,
    WEIGH_SAMPLES,
    WEIGH_AUTO, /* periods, but where all are equal the samples, which give the same shares in plainer numbers */
};

struct weighing_request {
    string_list events; /* as --event names them; none stands for what tells best where time went */
    enum view_time time;
    enum event_layout layout;
    enum weight_choice weight;
    bool has_folded; /* folded text is among the inputs. Its series is NULL. */
};

enum weight_unit {
    UNIT_EVENTS,
    UNIT_NANOSECONDS,
    UNIT_SAMPLES,
};

struct weighing {
    struct weighing_request request;
    series_list shown;
    enum weight_unit unit;
    bool is_side_by_side;
};

/* Warns of what is left out, and of inputs without a common unit. Fails if they cannot tell the time asked for. */
MUST_USE struct error *weighing_init(struct weighing *weighing, const struct counts *counts,
                                     const struct weighing_request *request, struct warnings *warnings);
bool weighing_shows(const struct weighing *weighing, const struct series *series);
/* What so many samples of a shown series weigh, in the unit. */
uint64_t weighing_weight(const struct weighing *weighing, const struct series *series, uint64_t samples,
                         uint64_t period_sum);
/* A further factor for a view that can show fractions: for samples at unlike rates, and for evened events. */
double weighing_factor(const struct weighing *weighing, const struct series *series);
/* The nanoseconds that a weight stands for, or 0 unless all shown series measure time and tell it. */
uint64_t weighing_cpu_time(const struct weighing *weighing, uint64_t weight);
/* "ns", "events", or what the samples are called. */
const char *weighing_unit_name(const struct weighing *weighing);
/* "time", or the event without its modifiers. NULL for folded text, which does not say. The caller frees it. */
char *weighing_measure(const struct weighing *weighing);
void weighing_deinit(struct weighing *weighing);
