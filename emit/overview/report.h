/* What `hotfeed report` prints: tables for people, or JSON. */
#pragma once

#include "views/report/memory_profile.h"
#include "views/report/neighbours.h"
#include "views/stacks/view_inputs.h"

struct report_options {
    string_list events;   /* the names of those that are shown */
    const char *noun;     /* for one of their samples; NULL if there are no events */
    bool weight_is_time;  /* in nanoseconds */
    bool has_call_chains; /* without them, a total holds only what was inlined */
    uint64_t most_rows;   /* 0 for all */
    bool as_json;
};

/* Ends with NULL, in the order of enum top_key. */
extern const char *const top_key_names[];
/* Likewise of enum top_order. */
extern const char *const top_order_names[];

/* `neighbours` are those whose list this is, or NULL for a plain one. */
void report_write(const struct view_inputs *view, const struct top_list *list, const struct neighbours *neighbours,
                  struct report_options *options, struct buffer *text);
MUST_USE struct error *memory_report_write(struct module_files *files, const struct sample_filter *filter,
                                           struct report_options *options, struct buffer *text);

/* For both reports: "1,234 samples of cycles", and the same in JSON. */
void report_write_heading(const struct report_options *options, uint64_t samples, struct buffer *text);
struct json_object *report_start_json(const struct report_options *options, uint64_t samples);
void report_add_event(struct report_options *options, const struct series *series);
size_t report_rows_shown(const struct report_options *options, size_t rows);
void report_write_rest(size_t rows_left, struct buffer *text);
