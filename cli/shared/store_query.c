#include "cli/shared/store_query.h"

#include "base/clock.h"
#include "cli/frame/print.h"
#include "cli/frame/progress.h"
#include "convert/select/ranking.h"
#include "fleet/store/moment.h"
#include "load/counts_input.h"

#include <string.h>

enum {
    MOST_BUILDS_SHOWN = 10,
    LEAST_ID_DIGITS = 4,
};

/* An --until this far ahead is no mere rounding up to the end of the day or the year. */
#define FAR_FUTURE_NS (SECOND_NS * 3600 * 24 * 3653)
#define FIELD(name) offsetof(struct query_settings, name)

const struct command_option query_options[] = {
    OPTION("since", "TIME", OPTION_TEXT, since,
           "Only windows from this time on: an age such as 7d, a UTC date, or a time such as 2026-03-01T12:00Z."),
    OPTION("until", "TIME", OPTION_TEXT, until, "Only windows before this time."),
    OPTION("build-id", "ID", OPTION_LIST, build_ids,
           "Only the program or library whose build ID begins like this; may be repeated."),
    {0},
};

bool query_settings_are_given(const struct query_settings *settings)
{
    return settings->since || settings->until || settings->build_ids.count;
}

static struct error *parse_range(const struct query_settings *settings, struct time_range *range)
{
    uint64_t now = clock_nanoseconds(CLOCK_REALTIME);
    if (settings->since)
        TRY(error_context(moment_parse(settings->since, now, &range->since), "--since"));
    if (!settings->until)
        return NULL;
    TRY(error_context(moment_parse(settings->until, now, &range->until), "--until"));
    if (range->until > range->since)
        return NULL;
    return error_new("--until, %s, must be later than --since, %s", moment_format(range->until).text,
                     moment_format(range->since).text);
}

struct error *store_query_parse(struct store_query *stored, const struct query_settings *settings,
                                string_list selectors)
{
    TRY(store_settings_check(&settings->store));
    if (selectors.count != 1)
        return error_detail(error_new("one selector is needed, but %zu were given", selectors.count),
                            "Put it in single quotes, as in '{service=~\"search|index\", zone=\"west\"}'.");
    VECTOR_EACH(id, &settings->build_ids)
        if (strlen(*id) < LEAST_ID_DIGITS || (*id)[strspn(*id, "0123456789abcdefABCDEF")])
            return error_new("--build-id takes %d or more hex digits, not '%s'", LEAST_ID_DIGITS, *id);
    stored->query =
        (struct query){.text = selectors.items[0], .build_ids = settings->build_ids, .scratch = temporary_folder()};
    TRY(parse_range(settings, &stored->query.range));
    stored->query.takes_any_clock = stored->query.range.until > clock_nanoseconds(CLOCK_REALTIME) + FAR_FUTURE_NS;
    return selector_parse(stored->query.text, &stored->query.selector);
}

struct error *store_query_gather(struct store_query *stored, const struct counts_sum_options *keeps)
{
    struct warnings warnings = {0};
    progress_begin("reading", store_url(stored->store));
    struct error *error = gather(stored->store, &stored->query, keeps, &stored->gathering, &warnings);
    progress_end();
    store_take_warnings(stored->store, &warnings);
    print_warnings(&warnings);
    return error;
}

struct error *store_query_add_to(const struct store_query *stored, const struct counts_request *request,
                                 struct counts *counts)
{
    const struct buffer *bytes = &stored->gathering.bytes;
    return counts_input_add("the sum of the windows", (struct byte_span){bytes->items, bytes->count}, request,
                            &(struct load_result){.counts = counts});
}

static void print_builds(const struct counts *counts)
{
    /* The conversion reports a scale that cannot be found. */
    CLEANUP(conversion_deinit) struct conversion conversion = {0};
    error_destroy(conversion_init(&conversion, counts, &(struct conversion_options){0}, NULL));
    AUTO_VECTOR ranking builds = rank_programs(&conversion);
    for (size_t i = 0; i < MIN_OF(builds.count, MOST_BUILDS_SHOWN); i++) {
        const struct module *program = builds.items[i].module;
        print_detail("build:   %.12s %s (%s)",
                     program->build_id.size ? build_id_format(&program->build_id).text : "unknown",
                     module_name(program), text_of_share(builds.items[i].share).text);
    }
    if (builds.count > MOST_BUILDS_SHOWN)
        print_detail("build:   and %s more", text_of_count(builds.count - MOST_BUILDS_SHOWN).text);
}

void store_query_print(const struct store_query *stored, const struct counts *counts)
{
    static const char *const reasons[WINDOW_FATE_COUNT] = {
        [WINDOW_OTHER_LABELS] = "with other labels",    [WINDOW_OTHER_TIME] = "just outside the time range",
        [WINDOW_OTHER_BUILD] = "of other builds",       [WINDOW_TOO_OLD] = "so old that the half-life leaves no weight",
        [WINDOW_AHEAD] = "from a clock that was ahead", [WINDOW_BEHIND] = "from a clock that was behind",
    };
    const struct intake *intake = &stored->gathering.intake;
    uint64_t taken = intake->windows[WINDOW_TAKEN];
    print_note("%s: %s window%s of %s host%s, from %s to %s", stored->query.text, COUNTED(taken),
               COUNTED(intake->hosts.count), moment_format(intake->start).text, moment_format(intake->end).text);
    print_builds(counts);
    if (stored->query.half_life > 0 && intake->weights.count)
        print_detail("weights: from %s for the newest window down to %s; the numbers of samples include them",
                     text_of_count(VECTOR_LAST(&intake->weights)->weight).text,
                     text_of_count(intake->weights.items[0].weight).text);
    for (size_t fate = 0; fate < WINDOW_FATE_COUNT; fate++)
        if (reasons[fate] && intake->windows[fate])
            print_detail("not in:  %s window%s %s", COUNTED(intake->windows[fate]), reasons[fate]);
    if (intake->damaged.count)
        print_detail("not in:  %s object%s that cannot be read", COUNTED(intake->damaged.count));
}

struct error *store_query_fetch(struct store_query *stored, const struct counts *counts, struct binary_request request)
{
    request.temporary_folder = temporary_folder();
    request.strict = stored->query.strict;
    struct warnings warnings = {0};
    progress_begin("fetching", "the binaries");
    struct error *error = stored_binaries_fetch(&stored->binaries, stored->store, counts, &request, &warnings);
    progress_end();
    store_take_warnings(stored->store, &warnings);
    print_warnings(&warnings);
    return error;
}

void store_query_deinit(struct store_query *stored)
{
    stored_binaries_deinit(&stored->binaries);
    gathering_deinit(&stored->gathering);
    selector_destroy(stored->query.selector);
    store_close(stored->store);
}
