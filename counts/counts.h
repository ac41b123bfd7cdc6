/* Counts: what recordings say about each binary, as raw integers that add up exactly and need no debug info. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/build_id.h"
#include "base/error.h"
#include "base/map.h"
#include "binary/inode.h"
#include "collect/recording.h"
#include "collect/space/module.h"
#include "counts/call_stacks.h"
#include "counts/data_accesses.h"
#include "counts/fingerprint.h"
#include "counts/path.h"
#include "counts/trace_class.h"

/* The samples of one event, taken one way. Only counts of one series are on one scale. */
struct series {
    struct event event;
    uint64_t samples, branch_entries; /* as stored */
    uint64_t period_sum;
    uint64_t cpu_time;     /* nanoseconds that the samples cover; 0 if the event does not tell */
    uint64_t marked_exact; /* samples; only until settled, which puts the verdict in event.precision */

    /* These keep series of one event apart. */
    uint64_t setup;          /* equal for all series of recordings that were made alike */
    uint64_t depth;          /* of the CPU's branch buffer, or 0; until settled, of the deepest stack */
    bool accompanies_stacks; /* another event of its recording has the branch stacks for the same time */
    uint8_t trace_class;     /* of software stacks */
};

typedef VECTOR(const struct series *) series_list;

bool series_list_has(const series_list *list, const struct series *series);
/* A guess from its name and config. Counts files store where it is wrong, so it must never change. */
bool event_looks_hybrid(const struct event *event);
/* Whether its PMU is one of a hybrid CPU's: as the header states or, where there is none, as the event looks. */
bool event_is_hybrid(const struct event *event);
bool events_share_pmu(const struct event *a, const struct event *b);
/* Whether they count the same thing, each on a kind of core of a hybrid CPU. */
bool events_are_parts_of_one(const struct event *a, const struct event *b);
/* 0 for a member of a group, whose samples are its leader's over again. */
static inline uint64_t series_own_samples(const struct series *series)
{
    return series->event.is_member ? 0 : series->samples;
}

/* Whether it holds the ticks of a software recording, if it has stacks at all, or of a plain clock. */
bool series_is_clock_ticks(const struct series *series);
/* Whether a sample's address is the instruction that took the time, and not one that came after it. */
bool series_is_exact(const struct series *series);
/* Whether both hold samples of one event of like recordings, and differ at most in their trace class. */
bool series_are_akin(const struct series *a, const struct series *b);

/* The other end of a branch that enters or leaves a module. */
#define PLACE_OUTSIDE UINT64_MAX
/*
 * Many calls share one retpoline, and only a stack shows which went where. So the way from the call to its target is
 * listed among the branches too, with this added to the places of its ends. They then lie in no code.
 */
#define PLACE_RELAYED (UINT64_C(1) << 62)

static inline bool place_is_relayed(uint64_t place)
{
    return place >> 62 == 1;
}

/* Straight-line code that ran: the places of its first and last instructions. */
struct range_count {
    uint64_t first, last, count;
};

struct branch_count {
    uint64_t from, to, count, mispredicted, cycles;
};

struct address_count {
    uint64_t place, unused_key, count, period_sum;
    uint64_t weight_sum; /* latencies; of software stacks, their surplus; of their ticks, the time without a trace */
};

/* Memory samples, by instruction and by perf's data_src. */
struct load_count {
    uint64_t place, data_source, count;
    uint64_t latency_sum, with_latency;
};

enum {
    TALLY_SHELVES = 3
};

/* See shelf.h. At most one of the two holds anything. */
struct shelf {
    struct buffer bytes;
    struct spilled spilled;
};

/* One series' counts in one module, as one program ran it. */
struct tally {
    const struct module *module;
    const struct module *program; /* the process's main executable; NULL if unknown */
    const struct series *series;
    uint64_t samples, period_sum;        /* of those whose IP is here */
    uint64_t range_total;                /* the sum over ranges */
    MAP(struct range_count) ranges;      /* first <= last */
    MAP(struct branch_count) branches;   /* listed in the modules of both ends */
    MAP(struct address_count) addresses; /* sample IPs */
    MAP(struct load_count) loads;
    struct path_set paths; /* only if the counts keep them */
    struct shelf shelves[TALLY_SHELVES];
};

enum drop_reason {
    /* Of samples. */
    DROP_UNMAPPED_SAMPLE,
    /* Of stacks. */
    DROP_EMPTY_STACK,
    DROP_SINGLE_ENTRY,
    /* Of branch entries. */
    DROP_ZERO_ENTRY,
    DROP_WRONG_PATH,
    DROP_NOT_TAKEN,
    /* Of ranges. */
    DROP_UNMAPPED_RANGE,
    DROP_SPLIT_RANGE, /* its ends lie in different modules */
    DROP_BACKWARD_RANGE,
    DROP_OVERSIZED_RANGE,
    DROP_DOUBLED_RANGE, /* between two copies of the newest entry */
    DROP_REASON_COUNT,
};

/* For counts_tally(), which finds a tally by three keys in two steps. */
struct tally_group {
    uint64_t program, series;
};

struct tally_by_key {
    uint64_t module, group;
    struct tally *tally;
};

/* Where else the recorded files may be, for stacks that are still to be unwound. All is borrowed. */
struct file_search {
    string_list binaries;
    const struct binary_options *options; /* or NULL */
};

/* Which samples are to be counted, and what is to be kept of them beside their tallies. Zero is the default. */
struct counts_request {
    bool keeps_off_cpu;                 /* else such samples are only summed in their series */
    bool keeps_data_accesses;           /* for the memory report */
    bool keeps_paths;                   /* for contexts */
    bool keeps_call_stacks;             /* for views */
    bool keeps_times;                   /* of each sample with a call stack; needs a filter, which counts them */
    bool keeps_callers;                 /* only the call chains of timer samples, for the targets of indirect calls */
    bool shelves_places;                /* of counts files, for readers that know shelf.h */
    bool spares_memory;                 /* for samples that come slowly; the counts are the same */
    const struct sample_filter *filter; /* or NULL */
    struct file_search search;
    struct spill *spill; /* for shelves and the paths of long recordings, or NULL; it must outlive the counts */
};

/* All zeros is empty. */
struct counts {
    struct data_accesses data_accesses;
    struct call_stacks call_stacks;
    uint64_t filtered_out; /* samples, which are in no other sum */

    VECTOR(struct module *) modules; /* all that were mapped, sampled or not */
    VECTOR(struct series *) series;  /* those with samples; event.index is the position here */
    VECTOR(struct tally *) tallies;
    uint64_t samples, branch_entries, ranges; /* all that were read, dropped or not */
    uint64_t dropped[DROP_REASON_COUNT];
    struct recording_losses losses;
    double weight_excess; /* the sum, over weighted samples, of by how much a half-life's weight exceeded 1 */
    uint64_t duration;    /* nanoseconds, summed over recordings */
    VECTOR(struct fingerprint) fingerprints; /* one for each recording; usage_add() totals their counters */
    struct arena arena;
    MAP(struct tally_group) tally_groups;
    MAP(struct tally_by_key) tally_index;
};

/* Reads a recording to its end and adds it, or on an error adds nothing. Afterwards every map is sorted by key. */
MUST_USE struct error *counts_add_recording(struct counts *counts, struct recording *recording,
                                            const struct counts_request *request);
/* Adds `other` and leaves it empty. Equal modules and series become one, and every map is sorted by key. */
void counts_absorb(struct counts *counts, struct counts *other);
/* Completes the series of one recording, before they are added to others. */
void counts_settle_series(struct counts *counts, const struct recording_info *info);
/* The sum of a series and all that are akin to it, as if its event had not been split into classes. */
struct series counts_whole_series(const struct counts *counts, const struct series *series);
/* Whether no earlier series is akin to it. */
bool counts_is_first_of_kin(const struct counts *counts, const struct series *series);
/* The first series that this event's samples belong to, or NULL. */
struct series *counts_find_series(const struct counts *counts, const struct event *event);
/* Finds or adds. */
struct tally *counts_tally(struct counts *counts, const struct module *module, const struct module *program,
                           const struct series *series);
/* The orders of a counts file, which do not depend on what was seen first. These take pointers to pointers. */
int counts_compare_modules(const void *left, const void *right);
int counts_compare_series(const void *left, const void *right);
/* By how much a half-life has multiplied the counts, on average; 1 if none has. */
uint64_t counts_window_weight(const struct counts *counts);
void counts_remove_tallies(struct counts *counts);
void counts_deinit(struct counts *counts);

struct drop_description {
    uint64_t count, out_of;
    const char *key;    /* for JSON: "backward_ranges" */
    const char *unit;   /* "samples", "stacks", "branch entries" or "ranges" */
    const char *reason; /* completes "12% of ranges ...": "run backwards" */
};

struct drop_description counts_describe_drop(const struct counts *counts, enum drop_reason reason);
