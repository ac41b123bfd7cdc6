#include "load/load.h"

#include "base/text.h"
#include "counts/filter.h"
#include "emit/stacks/folded.h"
#include "load/counts_input.h"
#include "load/input_kind.h"
#include "load/joined_input.h"
#include "load/warmup.h"

#include <inttypes.h>

enum {
    MOST_NESTED_COMPRESSION = 8
};

/* For --skip-warmup: the seconds to drop from each recording of one input. A first pass fills it. */
struct cuts {
    VECTOR(double) seconds;
    size_t next;
    bool is_filled;
    struct warnings *notes;
};

/* One pass over one input. */
struct pass {
    const struct load_request *request;
    struct load_result *result;
    struct warnings *warnings;
    struct cuts *cuts; /* or NULL */
    bool found_any;
    struct error *refusal; /* of the first part that is of no wanted kind */
    uint64_t refused_line;
};

/* Such a part may be a title or a message beside other parts, so its error waits. */
static struct error *set_aside(struct pass *pass, const struct joined_input *joined, struct error *error)
{
    if (pass->refusal) {
        error_destroy(error);
    } else {
        pass->refusal = error;
        pass->refused_line = joined->lines_before + 1;
    }
    return NULL;
}

static struct error *read_folded(struct pass *pass, const struct joined_input *joined, struct input *part)
{
    const char *name = input_name(part);
    if (!pass->result->stacks)
        return set_aside(
            pass, joined,
            error_detail(error_new("%s is not a recording: it holds folded stacks, which have no addresses", name),
                         "Give a perf.data file, or draw these stacks with 'hotfeed flame'."));
    const struct sample_filter *filter = pass->request->counts.filter;
    if (filter && (filter->events.count || filter_needs_samples(filter)))
        return error_detail(error_new("%s holds folded stacks, which the filters cannot tell apart", name),
                            "They have no processes, binaries, events or times. Choose lines with grep instead.");
    pass->found_any = true;
    return folded_read(part, joined->lines_before, pass->result->stacks, pass->warnings);
}

static struct error *check_whole(const char *name, const struct recording_losses *losses)
{
    uint64_t damaged = add_saturating(losses->damaged_records, losses->broken_lines);
    if (!damaged && !losses->cut_short)
        return NULL;
    struct error *error = error_new("%s is not whole, and --strict is given", name);
    if (damaged)
        error_detail(error, "It has %s damaged record%s.", COUNTED(damaged));
    else
        error_detail(error, "It is cut short, or was never finished.");
    return error_detail(error, "Copy it or record it again, or leave out --strict to use its whole records.");
}

static struct error *take_recording(struct pass *pass, struct recording *recording, const char *name)
{
    struct cuts *cuts = pass->cuts;
    if (cuts && !cuts->is_filled) {
        VECTOR_PUSH(&cuts->seconds, 0);
        return warmup_find(recording, name, pass->request->listener, cuts->notes, VECTOR_LAST(&cuts->seconds));
    }
    struct counts_request request = pass->request->counts;
    struct sample_filter later;
    if (cuts && cuts->next < cuts->seconds.count) {
        double warmup = cuts->seconds.items[cuts->next++];
        later = *request.filter;
        later.from = MAX_OF(later.from, warmup);
        request.filter = &later;
    }
    if (!pass->result->outline)
        return counts_add_recording(pass->result->counts, recording, &request);
    if (request.keeps_times)
        recording_go_by_names(recording);
    struct trust trust = {0};
    TRY(trust_assess(&trust, recording, &request, pass->result->counts));
    input_outline_add(pass->result->outline, recording_info(recording), trust);
    return NULL;
}

/* A reader that gives up early has met a limit, and what is left may have no end. */
static bool is_at_end(struct input *part)
{
    struct byte_span rest;
    struct error *error = input_peek(part, 1, &rest);
    bool has_ended = !error && !rest.size;
    error_destroy(error);
    return has_ended;
}

static struct error *read_recording(struct pass *pass, const struct joined_input *joined, struct input *part)
{
    struct recording *recording = NULL;
    struct error *error = recording_open(part, pass->warnings, &recording);
    if (!error)
        error = take_recording(pass, recording, input_name(part));
    bool is_stray = error && !error->system_code && recording && joined->kind == PART_OTHER &&
                    !recording_info(recording)->samples && is_at_end(part);
    recording_destroy(recording);
    pass->found_any |= !error;
    return is_stray ? set_aside(pass, joined, error) : error;
}

static struct error *read_parts(struct pass *pass, struct input *input, unsigned nesting)
{
    if (nesting > MOST_NESTED_COMPRESSION)
        return error_detail(error_new("%s is compressed too many times over", input_name(input)),
                            "Decompress it first.");
    struct joined_input joined = {.whole = input, .seeks_folded = pass->result->stacks};
    for (;;) {
        struct input *part;
        TRY(joined_input_next(&joined, &part));
        if (!part)
            return NULL;
        struct error *error;
        if (joined.kind == PART_COMPRESSED) {
            error = read_parts(pass, part, nesting + 1);
        } else if (joined.kind == PART_COUNTS) {
            pass->found_any = true;
            error = counts_input_read(part, &pass->request->counts, pass->result);
        } else {
            error = (joined.kind == PART_FOLDED ? read_folded : read_recording)(pass, &joined, part);
        }
        if (error) {
            input_destroy(part);
            return error;
        }
        TRY(joined_input_finish(part));
    }
}

static struct error *read_input(struct pass pass, struct input *input)
{
    struct load_result *result = pass.result;
    TRY(result->profile ? profile_file_detect(input, &result->is_profile) : NULL);
    if (result->is_profile)
        return profile_file_read(input, result->profile, &result->profile_format);
    struct error *error = read_parts(&pass, input, 0);
    if (!error && !pass.found_any)
        return result->stacks
                   ? error_detail(pass.refusal, "Folded stacks, with lines like 'main;work 12', will also do.")
                   : pass.refusal;
    if (!error && pass.refusal) {
        error = error_new("%s has text that is %s, first at line %" PRIu64 "%s", input_name(input),
                          result->stacks ? "neither samples nor folded stacks" : "not of a recording",
                          pass.refused_line, pass.request->strict ? ", and --strict is given" : "; it was skipped");
        if (!pass.request->strict) {
            warnings_add(pass.warnings, error);
            error = NULL;
        }
    }
    error_destroy(pass.refusal);
    return error;
}

static uint64_t amount_in(const struct load_result *result)
{
    return result->counts->samples + result->counts->filtered_out + (result->stacks ? result->stacks->stacks.count : 0);
}

static struct error *read_path(struct pass pass, const char *path, bool is_one_of_many)
{
    struct input *input;
    TRY(input_open_named(path, &input));
    const struct listener *listener = pass.request->listener;
    uint64_t before = amount_in(pass.result);
    TELL(listener, begin, "reading", input_name(input));
    input_watch(input, listener ? listener->set_bytes : NULL);
    struct error *error = read_input(pass, input);
    TELL(listener, end);
    /* Earlier inputs were whole, so any fault is this one's. A counts file remembers those of its recordings. */
    if (!error && pass.request->strict)
        error = check_whole(input_name(input), &pass.result->counts->losses);
    if (!error && is_one_of_many && amount_in(pass.result) == before)
        warnings_add(pass.warnings, error_new("%s holds no samples, and adds nothing", input_name(input)));
    input_destroy(input);
    return error;
}

static void cuts_deinit(struct cuts *cuts)
{
    VECTOR_DEINIT(&cuts->seconds);
}

struct error *load_inputs(string_list paths, const struct load_request *request, struct load_result *result,
                          struct warnings *warnings)
{
    VECTOR_EACH(path, &paths) {
        CLEANUP(cuts_deinit) struct cuts cuts = {.notes = warnings};
        struct pass pass = {.request = request, .result = result};
        if (request->counts.filter && request->counts.filter->skips_warmup) {
            TRY(warmup_check_path(*path));
            pass.cuts = &cuts;
            /* Its warnings are left to the second pass. */
            TRY(read_path(pass, *path, false));
            cuts.is_filled = true;
        }
        pass.warnings = warnings;
        TRY(result->is_profile ? NULL : read_path(pass, *path, paths.count > 1));
    }
    return NULL;
}

struct error *load_check_not_empty(const struct counts *counts)
{
    if (counts->samples)
        return NULL;
    if (counts->filtered_out)
        return error_detail(error_new("no sample passes the filters"),
                            "'hotfeed inspect' shows what the recording holds.");
    return error_detail(error_new("the recording holds no samples"), "Give the program a few seconds of real work.");
}

struct error *load_profile(const char *path, struct profile *profile)
{
    struct input *input;
    TRY(input_open_named(path, &input));
    struct error *error = profile_file_read(input, profile, NULL);
    input_destroy(input);
    return error;
}
