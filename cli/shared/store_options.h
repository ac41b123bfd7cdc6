/* --store, for every command that takes it. */
#pragma once

#include "cli/frame/command.h"
#include "fleet/store/store.h"

struct store_settings {
    const char *url, *endpoint;
};

/* Fills a struct store_settings. */
extern const struct command_option store_location_options[];

/* Finds wrong usage, such as a missing --store. */
MUST_USE struct error *store_settings_check(const struct store_settings *settings);
/* Opens the store with what the AWS_* variables say. */
MUST_USE struct error *store_settings_open(const struct store_settings *settings, bool creates, struct store **store);
