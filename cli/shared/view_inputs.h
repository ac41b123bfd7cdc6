/* What annotate, report, flame and diff share: their options, and reading their inputs. */
#pragma once

#include "cli/shared/store_query.h"
#include "counts/filter.h"
#include "load/view.h"
#include "views/annotate/annotate.h"

struct view_settings {
    enum view_time time;
    enum event_layout layout;
    enum weight_choice weight;
    string_list binaries;
    struct conversion_options conversion;
    struct sample_filter filter;
    struct query_settings query; /* with a store, an input is a selector */
};

/* Both tables fill a struct view_settings. */
extern const struct command_option view_filter_options[], view_binary_options[];

/* The groups of options of a command whose struct view_settings is at this offset. */
// clang-format off
#define VIEW_GROUPS(view)                                                                                              \
    {"Filters", view_filter_options, (view)},                                                                          \
    {"Binaries", view_binary_options, (view)},                                                                         \
    {"The store", store_location_options, (view) + offsetof(struct view_settings, query.store)},                       \
    {"Windows of the store", query_options, (view) + offsetof(struct view_settings, query)}
// clang-format on

/* Finds wrong usage of the options for a store, for one call of view_inputs_load(). */
MUST_USE struct error *view_inputs_check(const struct view_settings *settings, string_list paths);
/* As load_view(), with the request completed from the settings. The caller prints the warnings. */
MUST_USE struct error *view_inputs_load(struct view_inputs *view, const struct view_settings *settings,
                                        string_list paths, struct view_request request);
/* As annotation_build(), with the view's weighing and scale. */
MUST_USE struct error *view_inputs_annotate(struct view_inputs *view, struct annotate_options options,
                                            struct annotation *annotation);
