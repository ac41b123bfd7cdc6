/* The flags of the tools that hotfeed stands in for, and a parser for the spellings that those tools take. */
#pragma once

#include "base/error.h"

/* What a command line asks for, whichever tool's it is. */
struct drop_in_request {
    const char *binary, *debug_binary, *perf_data, *perf_script, *output, *format;
    const char *symbol_order, *gcov_version;
    string_list events, event_lists; /* the latter with commas */
    bool symbol_list, md5, ignores_call_chains, nests_contexts;
    bool wants_help, wants_version;
};

/* A table of these ends with one that has no name. */
struct drop_in_flag {
    const char *name; /* without dashes */
    bool is_switch;   /* true or false, and true without a value */
    bool is_list;     /* it may be repeated */
    bool is_stored;   /* else hotfeed does what it asks anyway */
    size_t field;     /* in the request: a bool for a switch, a string_list for a list, else a string */
    const char *only; /* the one value that is supported, or NULL */
};

struct drop_in_tool {
    const char *name;
    const struct drop_in_flag *flags[2];
    struct drop_in_request defaults;
    const char *const *formats; /* that --format may name; ends with NULL */
    const char *output_flag;    /* for messages */
    bool keeps_raw_counts;      /* so that the profile is the one that the tool itself would write */
    bool chooses_contexts;      /* when the recording has call chains */
    bool takes_input_lists;     /* as @FILE, or with semicolons */
    const char *example;
};

/* Ends with one that has no name. */
extern const struct drop_in_tool drop_in_tools[];

/* The request borrows the arguments. */
MUST_USE struct error *drop_in_parse(const struct drop_in_tool *tool, char *const *arguments,
                                     struct drop_in_request *request);
void drop_in_request_deinit(struct drop_in_request *request);
