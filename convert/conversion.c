#include "convert/conversion.h"

#include "base/file.h"
#include "base/text.h"
#include "convert/builds.h"
#include "convert/context/context_profile.h"
#include "convert/counting.h"
#include "convert/llvm/cold_functions.h"
#include "convert/select/binary_kind.h"
#include "convert/select/coverage.h"
#include "convert/select/ranking.h"
#include "convert/select/selection.h"
#include "convert/sufficiency.h"

/* Contexts leave out the timer samples that have a use for callers. */
struct counts_request conversion_request(const struct conversion_options *options)
{
    return (struct counts_request){.keeps_paths = options->contexts,
                                   .keeps_callers = !options->raw_counts && !options->contexts};
}

struct error *conversion_init(struct conversion *conversion, const struct counts *counts,
                              const struct conversion_options *options, struct warnings *warnings)
{
    *conversion = (struct conversion){.counts = counts, .options = *options, .warnings = warnings};
    conversion->options.binaries.warnings = warnings;
    conversion->options.window_weight = options->window_weight ? options->window_weight : counts_window_weight(counts);
    conversion->options.uses_callers = conversion_request(options).keeps_callers;
    TRY(scale_choose(&conversion->scale, counts, options->raw_counts ? USE_RAW_STACKS : USE_WEIGHED_STACKS,
                     options->events, warnings));
    return options->contexts ? context_check_recording(conversion) : NULL;
}

void conversion_deinit(struct conversion *conversion)
{
    scale_deinit(&conversion->scale);
}

static struct error *explain_idle(const struct conversion *conversion)
{
    return error_detail(ranking_detail(error_new("each binary that was named was idle, or not recorded"), conversion),
                        "Give the program a few seconds of real work, or pass a hot file with --binary.");
}

struct error *conversion_select(const struct conversion *conversion, string_list binaries, struct selection *selection)
{
    selection->named = binaries;
    VECTOR_EACH(path, &binaries)
        TRY(select_binary(selection, conversion, *path));
    if (!binaries.count)
        TRY(select_hottest_program(selection, conversion));
    TRY(count_settle(conversion, selection));
    return selection->subjects.count ? NULL : explain_idle(conversion);
}

static struct error *explain_empty(const struct conversion *conversion, const struct selection *selection)
{
    VECTOR_EACH(subject, &selection->subjects)
        TRY(context_check_losses(*subject));
    CLEANUP(coverage_deinit) struct coverage coverage = {0};
    coverage_measure(&coverage, conversion, selection);
    struct error *error = error_new("the profile would be empty: no sample fell in code with debug info");
    VECTOR_EACH(gap, &coverage.gaps)
        error_detail(error, "%s of %s %s", text_of_share(gap->share).text, gap->unit, gap->reason);
    return error_detail(
        error, "Build the hot code with the flags from 'hotfeed flags', and give it a few seconds of real work.");
}

static struct error *list_cold_functions(struct profile *profile, const struct conversion *conversion,
                                         const struct selection *selection, const struct sufficiency *sufficiency)
{
    const struct conversion_options *options = &conversion->options;
    if (options->symbol_list)
        return cold_functions_list_all(profile, conversion, selection);
    if (!options->no_symbol_list && !options->raw_counts && sufficiency->tells_cold_code)
        cold_functions_list_unsampled(profile, selection);
    return NULL;
}

static void note_facts(struct profile *profile, const struct conversion *conversion, uint64_t samples)
{
    profile->facts = (struct profile_facts){.samples = samples, .from_stacks = conversion->scale.from_stacks};
    if (consumer_is_gcc(profile->consumer))
        profile->facts.correction = conversion->options.raw_counts ? CORRECTION_NONE : CORRECTION_MADE;
}

struct error *conversion_run(const struct conversion *conversion, struct selection *selection, enum consumer consumer,
                             struct profile *profile)
{
    profile->consumer = consumer;
    TRY(selection_keep_kind_of(selection, selection->subjects.items[0]->binary, conversion));
    TRY(builds_need_aligning(conversion, selection) ? builds_add_up(conversion, selection, profile)
                                                    : count_selection(conversion, selection, profile));
    if (!profile_total(profile))
        return explain_empty(conversion, selection);
    struct sufficiency sufficiency = sufficiency_of_selection(conversion, selection);
    note_facts(profile, conversion, sufficiency.samples);
    return consumer_is_gcc(consumer) ? NULL : list_cold_functions(profile, conversion, selection, &sufficiency);
}

struct driver {
    const struct conversion *conversion;
    const struct conversion_plan *plan;
    size_t written;
};

static struct error *write_selection(struct driver *driver, struct selection *selection, const char *program)
{
    TRY(driver->plan->write(driver->plan->context, selection, program));
    driver->written++;
    return NULL;
}

static struct error *write_one(struct driver *driver)
{
    CLEANUP(selection_deinit) struct selection selection = {0};
    TELL(driver->plan->listener, begin, "decoding", "the hot code");
    TRY(conversion_select(driver->conversion, driver->plan->binaries, &selection));
    return write_selection(driver, &selection, NULL);
}

static struct error *write_each_binary(struct driver *driver)
{
    VECTOR_EACH(path, &driver->plan->binaries) {
        CLEANUP(selection_deinit)
        struct selection selection = {.named = driver->plan->binaries, .is_one_of_many = true};
        TELL(driver->plan->listener, begin, "decoding", *path);
        TRY(select_binary(&selection, driver->conversion, *path));
        TRY(count_settle(driver->conversion, &selection));
        TRY(selection.subjects.count ? write_selection(driver, &selection, *path) : NULL);
    }
    return driver->written ? NULL : explain_idle(driver->conversion);
}

static struct error *write_each_program(struct driver *driver)
{
    const struct conversion *conversion = driver->conversion;
    AUTO_VECTOR ranking programs = rank_programs(conversion);
    VECTOR_EACH(program, &programs) {
        const char *path = program->module->path;
        CLEANUP(selection_deinit) struct selection selection = {.is_one_of_many = true};
        TELL(driver->plan->listener, begin, "decoding", path);
        struct error *error = select_program(&selection, conversion, program->module);
        if (!error)
            error = count_settle(conversion, &selection);
        if (!error)
            error = write_selection(driver, &selection, path);
        if (error && error->system_code && selection.subjects.count)
            return error;
        if (error && module_is_system_program(program->module))
            string_vector_deinit(&error->details);
        warnings_add(conversion->warnings, error_context(error, "no profile for %s (%s)", path_base_name(path),
                                                         text_of_share(program->share).text));
    }
    if (driver->written)
        return NULL;
    return error_detail(error_new("no recorded program could be given a profile"),
                        "Build with the flags from 'hotfeed flags', or pass the binaries with --binary.");
}

static struct error *write_all(struct driver *driver)
{
    if (!driver->plan->is_one_for_each)
        return write_one(driver);
    return driver->plan->binaries.count ? write_each_binary(driver) : write_each_program(driver);
}

/* A few stacks of a shell or a driver must not hide a program that has only timer samples. */
static struct error *fall_back_on_ticks(struct conversion *conversion)
{
    if (conversion->warnings) {
        warnings_deinit(conversion->warnings);
        *conversion->warnings = (struct warnings){0};
    }
    warnings_add(
        conversion->warnings,
        error_new("the branch stacks give no profile, so timer samples are used; %s of CPU time was not traced",
                  text_of_share(conversion->scale.omitted).text));
    return scale_choose(&conversion->scale, conversion->counts, USE_TICKS, conversion->options.events,
                        conversion->warnings);
}

struct error *conversion_write(struct conversion *conversion, const struct conversion_plan *plan)
{
    struct driver driver = {conversion, plan, 0};
    struct error *error = write_all(&driver);
    if (!error || error->system_code || driver.written || conversion->scale.omitted <= 0 ||
        conversion->options.contexts)
        return error;
    error_destroy(error);
    TRY(fall_back_on_ticks(conversion));
    return write_all(&driver);
}
