/* hotfeed pull: one profile from the windows of a store. */
#include "base/file.h"
#include "cli/frame/print.h"
#include "cli/shared/converter.h"
#include "cli/shared/store_query.h"
#include "fleet/pull/manifest.h"
#include "fleet/pull/stored_marks.h"
#include "load/input_kind.h"

#include <string.h>

#define FIELD(name) offsetof(struct pull_settings, name)
#define FORMAT_NOT_GIVEN ((enum output_kind) - 1)

struct pull_settings {
    struct converter_settings converter;
    struct query_settings query;
    double half_life;
    const char *manifest, *replay;
};

struct pull {
    struct pull_settings *settings;
    struct store_query stored;
    struct manifest replayed;
    struct stored_marks marks;
    bool repeats_output; /* a replay, with the manifest's own format and options */
};

static bool fetches_binaries(const struct converter_settings *converter)
{
    return converter->format == OUTPUT_PPROF || (converter->format != OUTPUT_COUNTS && !converter->binaries.count);
}

/* The converter's one input. */
static struct error *read_counts(void *context, const struct counts_request *request, struct counts *counts)
{
    struct pull *pull = context;
    struct pull_settings *settings = pull->settings;
    const struct converter_settings *converter = &settings->converter;
    struct counts_request own = *request;
    own.shelves_places = output_is_for_compiler(converter->format) || converter->format == OUTPUT_COUNTS;
    TRY(store_query_add_to(&pull->stored, &own, counts));
    if (!settings->manifest)
        buffer_deinit(&pull->stored.gathering.bytes);
    if (settings->replay)
        print_note("%s: the counts in %s", pull->replayed.selector, settings->replay);
    else
        store_query_print(&pull->stored, counts);
    struct error *error = settings->replay && converter->format != OUTPUT_COUNTS
                              ? store_settings_open(&settings->query.store, false, &pull->stored.store)
                              : NULL;
    bool is_pinned = pull->repeats_output && pull->replayed.lists_binaries;
    pull->marks = (struct stored_marks){error ? NULL : pull->stored.store, converter->strict,
                                        is_pinned ? &pull->replayed.binaries : NULL, &pull->stored.binaries.list};
    /* Named binaries can be replayed without the store, though not with its marks. */
    if (!fetches_binaries(converter)) {
        error_destroy(error);
        return NULL;
    }
    TRY(error);
    return store_query_fetch(&pull->stored, counts,
                             (struct binary_request){.needs_debug_info = output_is_for_compiler(converter->format),
                                                     .with_system_libraries = converter->format == OUTPUT_PPROF,
                                                     .pinned = pull->marks.pinned});
}

static struct error *write_manifest(const struct pull *pull)
{
    const struct pull_settings *settings = pull->settings;
    struct build_id_text checksum = {0};
    TRY(manifest_checksum_output(settings->converter.output, &checksum));
    AUTO_FREE char *folder = realpath(settings->query.store.url, NULL);
    struct manifest manifest = {.store = folder ? folder : settings->query.store.url,
                                .output_checksum = *checksum.text ? checksum.text : NULL,
                                .converter = settings->converter,
                                .lists_binaries = fetches_binaries(&settings->converter),
                                .binaries = pull->stored.binaries.list};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    manifest_write(&manifest, &pull->stored.query, &pull->stored.gathering, &text);
    return file_write_atomically(settings->manifest, text.items, text.count);
}

static struct error *check_replay(const struct pull *pull)
{
    const struct converter_settings *converter = &pull->settings->converter;
    const char *promised = pull->replayed.output_checksum;
    struct build_id_text checksum = {0};
    TRY(pull->repeats_output && promised ? manifest_checksum_output(converter->output, &checksum) : NULL);
    if (!promised || !*checksum.text || strcmp(checksum.text, promised) == 0)
        return NULL;
    struct error *error = error_detail(
        error_new("%s differs from the output that %s describes", converter->output, pull->settings->replay),
        "Use the same version of hotfeed, the same --binary if one was given, and the same debug info.");
    if (converter->strict)
        return error;
    struct warnings warnings = {0};
    warnings_add(&warnings, error);
    print_warnings(&warnings);
    return NULL;
}

static struct error *convert(struct pull *pull)
{
    struct pull_settings *settings = pull->settings;
    struct converter_settings *converter = &settings->converter;
    TRY(converter_check_output(converter,
                               (string_list){.items = &settings->replay, .count = settings->replay ? 1 : 0}));
    TRY(settings->manifest ? inputs_check_output(settings->manifest, (string_list){0}) : NULL);
    pull->stored.query.half_life = settings->half_life;
    pull->stored.query.strict = converter->strict;
    pull->stored.query.jobs = converter->conversion.jobs;
    if (!settings->replay) {
        bool keeps_all = converter->format == OUTPUT_COUNTS;
        struct counts_sum_options keeps = {.keeps_paths = keeps_all || converter->conversion.contexts,
                                           .keeps_call_stacks =
                                               keeps_all || converter->format == OUTPUT_PPROF || settings->manifest,
                                           .keeps_callers = conversion_request(&converter->conversion).keeps_callers};
        TRY(store_settings_open(&settings->query.store, false, &pull->stored.store));
        TRY(store_query_gather(&pull->stored, &keeps));
    }
    converter->source = (struct counts_source){read_counts, pull};
    converter->conversion.source.debuts =
        settings->replay ? &pull->replayed.debuts : &pull->stored.gathering.intake.debuts;
    converter->conversion.window_weight =
        settings->replay ? pull->replayed.typical_weight : intake_typical_weight(&pull->stored.gathering.intake);
    converter->conversion.source.held = &pull->stored.binaries.held;
    converter->conversion.source.read_marks = stored_marks_read;
    converter->conversion.source.context = &pull->marks;
    TRY(converter_run(converter, (string_list){0}));
    return settings->manifest ? write_manifest(pull) : check_replay(pull);
}

static struct error *read_manifest(struct pull *pull)
{
    struct pull_settings *settings = pull->settings;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    TRY(file_read(strcmp(settings->replay, "-") == 0 ? "/dev/stdin" : settings->replay, &text));
    TRY(error_context(manifest_parse(&pull->replayed, buffer_as_string(&text)), "cannot replay %s", settings->replay));
    pull->stored.gathering.bytes = pull->replayed.counts;
    pull->replayed.counts = (struct buffer){0};
    if (!settings->query.store.url)
        settings->query.store.url = pull->replayed.store;
    struct converter_settings *converter = &settings->converter;
    if (converter->format == FORMAT_NOT_GIVEN && !manifest_options_are_given(converter))
        manifest_apply_options(&pull->replayed, converter);
    converter->format = converter->format == FORMAT_NOT_GIVEN ? pull->replayed.converter.format : converter->format;
    pull->repeats_output = manifest_has_options(&pull->replayed, converter);
    return NULL;
}

static struct error *check_usage(struct pull *pull, string_list selectors)
{
    struct pull_settings *settings = pull->settings;
    const char *output = settings->converter.output;
    if (settings->converter.filter.skips_warmup)
        return error_detail(error_new("--skip-warmup needs a recording"), "Choose windows with --since.");
    if (settings->manifest && output && paths_name_one_file(settings->manifest, output))
        return error_new("--manifest needs a file of its own");
    if (!settings->replay)
        return store_query_parse(&pull->stored, &settings->query, selectors);
    if (selectors.count || query_settings_are_given(&settings->query) || settings->half_life > 0 || settings->manifest)
        return error_new("--replay takes no selector, --since, --until, --build-id, --half-life or --manifest");
    return NULL;
}

static void pull_deinit(struct pull *pull)
{
    store_query_deinit(&pull->stored);
    manifest_deinit(&pull->replayed);
}

static int run_pull(void *settings, string_list selectors)
{
    CLEANUP(pull_deinit) struct pull pull = {.settings = settings};
    struct converter_settings *converter = &pull.settings->converter;
    TRY_USAGE(check_usage(&pull, selectors));
    struct error *error = pull.settings->replay ? read_manifest(&pull) : NULL;
    if (error)
        return print_failure(error, STATUS_FAILURE);
    converter->format = converter->format == FORMAT_NOT_GIVEN ? OUTPUT_EXTBINARY : converter->format;
    TRY_USAGE(converter_check(converter));
    return command_end(convert(&pull), NULL);
}

static const struct command_option pull_options[] = {
    OPTION("half-life", "DURATION", OPTION_DURATION, half_life,
           "Favour recent windows: one that is this much older than the newest counts half.", .least = 1),
    OPTION("manifest", "FILE", OPTION_TEXT, manifest,
           "Also write the times, weights and merged counts that went in, as JSON."),
    OPTION("replay", "FILE", OPTION_TEXT, replay,
           "Write the profile that this manifest describes again. Only binaries are read from the store."),
    {0},
};

const struct command pull_command = {
    .name = "pull",
    .summary = "Make one profile from the windows in a store",
    .usage = "[OPTION]... --store STORE -o OUT SELECTOR\n"
             "[OPTION]... --replay FILE -o OUT",
    .description =
        "Adds up the windows whose labels match a selector, in Prometheus's syntax with =, !=, =~ and !~, and converts "
        "them with the binaries in the store. Builds of one program are moved onto the lines of the newest, and "
        "sources are weighed "
        "by the CPU time that they cover.",
    .examples = "hotfeed pull --store s3://profiles/prod --since 7d -o search.prof '{service=\"search\"}'\n"
                "hotfeed pull --store profiles --half-life 2d --manifest app.json -o app.prof 'app{host=~\"web-.*\"}'\n"
                "hotfeed pull --replay app.json -o app.prof",
    .groups = {{"The store", store_location_options, FIELD(query.store)},
               {"Windows", query_options, FIELD(query)},
               {"Weights and replay", pull_options, 0},
               {"Conversion", converter_options, FIELD(converter)},
               {NULL, converter_event_options, FIELD(converter)},
               {"The file", file_options, FIELD(converter.file)}},
    .settings_size = sizeof(struct pull_settings),
    .defaults = &(const struct pull_settings){.converter.format = FORMAT_NOT_GIVEN},
    .run = run_pull,
};
