/* What annotate, report, flame and diff share: their options, and reading their inputs. */
#pragma once

#include "cli/shared/store_query.h"
#include "counts/filter.h"
#include "views/stacks/stack_table.h"

enum view_time {
    TIME_CPU,
    TIME_OFF_CPU,
    TIME_WALL, /* both, with all weights of stacks in nanoseconds */
};

struct view_settings {
    enum view_time time;
    string_list binaries;
    struct conversion_options conversion;
    struct sample_filter filter;
    struct query_settings query; /* with a store, an input is a selector */
};

/* Both tables fill a struct view_settings. */
extern const struct command_option view_filter_options[], view_binary_options[];

/* The groups of options for a store, in a command whose struct view_settings is at this offset. */
#define VIEW_STORE_GROUPS(view)                                                                                        \
    {"The store", store_location_options, (view) + offsetof(struct view_settings, query.store)},                       \
    {                                                                                                                  \
        "Windows of the store", query_options, (view) + offsetof(struct view_settings, query)                          \
    }

enum weight_unit {
    WEIGHTS_AS_READ,
    WEIGHTS_ARE_TIME,
    WEIGHTS_ARE_SAMPLES
};

/* All zeros is empty. It must not move once it is loaded. */
struct view_inputs {
    const struct view_settings *settings;
    struct store_query stored;
    struct counts_request request; /* loading completes it */
    struct counts counts;
    struct conversion conversion;
    struct module_files files;
    struct stack_table stacks; /* of all events */
    struct warnings warnings;
    enum weight_unit weights;
    bool allows_other_binaries; /* set before loading: a --binary need not be one that these inputs recorded */
};

/* Finds wrong usage of the options for a store, for one call of view_inputs_load(). */
MUST_USE struct error *view_inputs_check(const struct view_settings *settings, string_list paths);
/* Reads and filters the inputs. An empty result is an error. The caller prints the warnings. */
MUST_USE struct error *view_inputs_load(struct view_inputs *view, const struct view_settings *settings,
                                        string_list paths, bool with_stacks);
/*
 * Whether a view that shows one event shows this series, or folded text if it is NULL: those that --event names, else
 * those that tell best where time went.
 */
bool view_inputs_shows(const struct view_inputs *view, const struct series *series);
/* Adds a warning for each input none of whose events is shown, and for each event of --event that is not. */
void view_inputs_warn_of_hidden(struct view_inputs *view);
/* Cycles and the like become nanoseconds, to be added to the waits. */
void view_inputs_weigh_by_time(struct view_inputs *view);
/* Where the shown inputs differ in their units: time if all tell it, else samples, with a warning. */
enum weight_unit view_inputs_choose_unit(struct view_inputs *view);
/* Gives the shown stacks' weights that unit. */
void view_inputs_unify_weights(struct view_inputs *view);
/* Whether the weights of this series' stacks are nanoseconds. */
bool view_inputs_weighs_time(const struct view_inputs *view, const struct series *series);
void view_inputs_deinit(struct view_inputs *view);
