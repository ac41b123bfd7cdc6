/* hotfeed store: look after a store. */
#include "cli/frame/options.h"
#include "cli/frame/print.h"
#include "cli/shared/store_options.h"
#include "fleet/store/keys.h"
#include "fleet/store/moment.h"
#include "fleet/upkeep/add_binaries.h"
#include "fleet/upkeep/store_overview.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define FIELD(name) offsetof(struct settings, name)

enum action {
    LIST,
    ADD_BINARY,
    COMPACT,
    VERIFY
};

extern const struct command store_command;

struct settings {
    struct store_settings store;
    const char *service, *since, *older_than, *retention, *shard;
    uint64_t jobs;
    bool json;

    /* What the texts above say. */
    struct time_range range;
    struct compact_options compaction;
};

/* NULL if the user has none. */
static char *cache_folder(void)
{
    const char *cache = text_or_empty(getenv("XDG_CACHE_HOME")), *home = text_or_empty(getenv("HOME"));
    if (*cache == '/')
        return string_format("%s/hotfeed/builds", cache);
    return *home == '/' ? string_format("%s/.cache/hotfeed/builds", home) : NULL;
}

static struct error *list(const struct settings *settings, struct store *store, struct buffer *text,
                          struct warnings *warnings)
{
    CLEANUP(survey_deinit) struct survey survey = {0};
    AUTO_FREE char *cache = cache_folder();
    TRY(survey_store(store, settings->service, settings->range, settings->jobs, temporary_folder(), cache, &survey,
                     warnings));
    store_write_survey(&survey, settings->json, text);
    return NULL;
}

static struct error *compact(const struct settings *settings, struct store *store, struct buffer *text,
                             struct warnings *warnings)
{
    struct compact_totals totals = {0};
    struct error *error = compact_store(store, &settings->compaction, &totals, warnings);
    store_write_compaction(&totals, settings->json, text);
    return error;
}

static struct error *verify(const struct settings *settings, struct store *store, struct buffer *text,
                            struct warnings *warnings)
{
    CLEANUP(verification_deinit) struct verification result = {0};
    TRY(verify_store(store, settings->service, settings->jobs, temporary_folder(), &result));
    store_write_verification(&result, settings->json, text);
    return verification_judge(&result, warnings);
}

static const struct command_action actions[] = {
    [LIST] = {"ls", "Show the services, with their builds and the periods that have windows."},
    [ADD_BINARY] = {"add-binary",
                    "Store programs, libraries and debug files, so that the hosts can run stripped copies."},
    [COMPACT] = {"compact", "Merge old windows into fewer objects. It is safe beside agents, readers and other "
                            "compactions, and may be killed at any time."},
    [VERIFY] = {"verify", "Read every object, and fail if one is damaged or a sampled binary is missing."},
    {0},
};

/* Each option that only some actions take is a count or a text. */
static bool is_given(const struct command_option *option, const struct settings *settings)
{
    const void *field = (const char *)settings + option->field;
    return option->type == OPTION_COUNT ? *(const uint64_t *)field != 0 : *(const char *const *)field != NULL;
}

static struct error *check_usage(const struct settings *settings, enum action action, string_list files)
{
    if (action == ADD_BINARY && !files.count)
        return error_new("store add-binary needs a file");
    if (action != ADD_BINARY && files.count)
        return error_new("store %s takes no operand, but '%s' was given", actions[action].name, files.items[0]);
    for (const struct option_group *group = store_command.groups; group->options; group++)
        for (const struct command_option *option = group->options; option->help; option++)
            if (!command_option_fits(option, action) && is_given(option, settings))
                return error_new("--%s is not an option of store %s", option->name, actions[action].name);
    if (settings->service)
        TRY(service_check_name(settings->service));
    return store_settings_check(&settings->store);
}

/* The time so long ago, or the start of 1970. */
static struct error *parse_age(const char *option, const char *text, double *seconds, uint64_t *moment)
{
    TRY(error_context(options_parse_duration(text, seconds), "%s", option));
    double then = (double)time(NULL) - *seconds;
    *moment = then > 0 ? (uint64_t)then * SECOND_NS : 0;
    return NULL;
}

static struct error *parse_shard(const char *text, struct compact_options *options)
{
    char *slash, *end = NULL;
    errno = 0;
    options->shard = strtoull(text, &slash, 10);
    if (isdigit((unsigned char)*text) && *slash == '/' && isdigit((unsigned char)slash[1]))
        options->shards = strtoull(slash + 1, &end, 10);
    if (!end || *end || errno || options->shard >= options->shards)
        return error_new("--shard: takes I/N with I from 0 to N-1, such as 0/4, not '%s'", text);
    return NULL;
}

static struct error *parse_settings(struct settings *settings)
{
    struct compact_options *options = &settings->compaction;
    *options = (struct compact_options){.service = settings->service,
                                        .now = (uint64_t)time(NULL) * SECOND_NS,
                                        .jobs = settings->jobs,
                                        .scratch = temporary_folder()};
    TRY(parse_shard(settings->shard ? settings->shard : "0/1", options));
    double seconds;
    if (settings->since)
        TRY(error_context(moment_parse(settings->since, (uint64_t)time(NULL) * SECOND_NS, &settings->range.since),
                          "--since"));
    TRY(parse_age("--older-than", settings->older_than ? settings->older_than : "1h", &seconds,
                  &options->merge_before));
    if (seconds == 0)
        options->merge_before = UINT64_MAX;
    if (!settings->retention)
        return NULL;
    TRY(parse_age("--retention", settings->retention, &seconds, &options->expire_before));
    /* Deleting cannot be undone, and whoever writes 30 does not mean seconds. */
    if (seconds == 0 || !isalpha((unsigned char)settings->retention[strlen(settings->retention) - 1]))
        return error_detail(
            error_new("--retention: takes a time above 0 with its unit, such as 30d, not '%s'", settings->retention),
            "Without --retention, everything is kept.");
    if (strchr(settings->retention, 'm'))
        return error_detail(error_new("--retention: the m in '%s' would mean minutes, not months", settings->retention),
                            "Give days or hours, such as 180d or 1.5h.");
    return NULL;
}

/* A build may fill a store before any agent has run. But a new store may also be a mistyped path, so say it. */
static struct error *open_or_create(const struct settings *settings, string_list files, struct store **store)
{
    *store = NULL;
    TRY(add_binaries_check(files));
    struct error *error = store_settings_open(&settings->store, false, store);
    if (!error || error->system_code != ENXIO)
        return error;
    error_destroy(error);
    print_note("there is no store at %s, so a new one is made", settings->store.url);
    return store_settings_open(&settings->store, true, store);
}

static int run_store(void *given, string_list operands)
{
    struct settings *settings = given;
    if (!operands.count)
        return command_usage_error(error_new("store needs an action: ls, add-binary, compact or verify"));
    enum action action = LIST;
    while (strcmp(actions[action].name, operands.items[0]) != 0)
        if (!actions[++action].name)
            return command_usage_error(
                error_new("store takes ls, add-binary, compact or verify, not '%s'", operands.items[0]));
    string_list files = {.items = operands.items + 1, .count = operands.count - 1};
    TRY_USAGE(check_usage(settings, action, files));
    TRY_USAGE(parse_settings(settings));
    struct store *store;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct warnings warnings = {0};
    struct error *error = action == ADD_BINARY ? open_or_create(settings, files, &store)
                                               : store_settings_open(&settings->store, false, &store);
    if (!error && action == ADD_BINARY)
        error = add_binaries(store, files, temporary_folder(), settings->json, &text, &warnings);
    else if (!error)
        error = (action == LIST ? list : action == COMPACT ? compact : verify)(settings, store, &text, &warnings);
    store_take_warnings(store, &warnings);
    store_close(store);
    fputs(buffer_as_string(&text), stdout);
    return command_end(error, &warnings);
}

static const struct command_option common_options[] = {
    OPTION("service", "NAME", OPTION_TEXT, service, "List, compact or verify only this service.",
           .actions = ~(1u << ADD_BINARY)),
    OPTION("since", "TIME", OPTION_TEXT, since,
           "List only from this time on: an age such as 7d, a UTC date, or a time such as 2026-03-01T12:00Z.",
           .actions = 1u << LIST),
    OPTION("jobs", "N", OPTION_COUNT, jobs, "Read N parts of the store at once. The default is one for each CPU.",
           .actions = ~(1u << ADD_BINARY), .least = 1, .most = 1024),
    FLAG("json", json, "Print one JSON document."),
    {0},
};

static const struct command_option compact_options[] = {
    OPTION("older-than", "AGE", OPTION_TEXT, older_than,
           "Merge the windows that began longer ago than this (default: 1h). 0 takes all.", .actions = 1u << COMPACT),
    OPTION("retention", "AGE", OPTION_TEXT, retention,
           "Delete the counts of each whole hour that ended longer ago than this, such as 30d. Binaries stay.",
           .actions = 1u << COMPACT),
    OPTION("shard", "I/N", OPTION_TEXT, shard,
           "Do only part I of N, counted from 0, as one pod of a Kubernetes Indexed Job does.",
           .actions = 1u << COMPACT),
    {0},
};

const struct command store_command = {
    .name = "store",
    .summary = "List, compact or verify a store, or add binaries to it",
    .usage = "ls --store STORE [--service NAME] [--since AGE]\n"
             "add-binary --store STORE FILE...\n"
             "compact --store STORE [--older-than AGE] [--retention AGE] [--shard I/N]\n"
             "verify --store STORE [--service NAME]",
    .description = "Looks after a store: the directory or bucket that agents write to.",
    .actions = actions,
    .examples = "hotfeed store ls --store s3://profiles/prod --since 1d\n"
                "hotfeed store add-binary --store s3://profiles/prod build/search\n"
                "hotfeed store compact --store s3://profiles/prod --retention 30d\n"
                "hotfeed store verify --store /var/lib/profiles",
    .groups = {{"The store", store_location_options, FIELD(store)},
               {"Options", common_options, 0},
               {"For compact", compact_options, 0}},
    .settings_size = sizeof(struct settings),
    .run = run_store,
};
