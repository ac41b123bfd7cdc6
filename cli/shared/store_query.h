/* What pull and the views share: the options that choose windows, and the way from a selector to counts. */
#pragma once

#include "cli/shared/store_options.h"
#include "fleet/pull/gather.h"
#include "fleet/pull/stored_binaries.h"

struct query_settings {
    struct store_settings store;
    const char *since, *until;
    string_list build_ids;
};

/* Fills a struct query_settings, but for its store. */
extern const struct command_option query_options[];

/* All zeros is empty. */
struct store_query {
    struct query query;
    struct store *store;
    struct gathering gathering;
    struct stored_binaries binaries;
};

/* Whether any of query_options was given. */
bool query_settings_are_given(const struct query_settings *settings);
/* Finds wrong usage. */
MUST_USE struct error *store_query_parse(struct store_query *stored, const struct query_settings *settings,
                                         string_list selectors);
/* Needs the store to be open. Prints warnings. No match is an error, which lists what there is. */
MUST_USE struct error *store_query_gather(struct store_query *stored, const struct counts_sum_options *keeps);
/* Adds what was gathered. */
MUST_USE struct error *store_query_add_to(const struct store_query *stored, const struct counts_request *request,
                                          struct counts *counts);
/* Prints what went in, and what was left out. */
void store_query_print(const struct store_query *stored, const struct counts *counts);
/* Fills in the request's folder and strictness. Prints warnings. */
MUST_USE struct error *store_query_fetch(struct store_query *stored, const struct counts *counts,
                                         struct binary_request request);
void store_query_deinit(struct store_query *stored);
