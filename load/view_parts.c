#include "load/view_parts.h"

#include "cli/frame/progress.h"
#include "counts/filter.h"
#include "emit/stacks/folded.h"
#include "load/counts_input.h"
#include "load/inputs.h"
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
};

struct destination {
    struct cuts *cuts; /* or NULL */
    const struct counts_request *request;
    struct counts *counts;
    struct stack_table *stacks;
    struct warnings *warnings;
    bool found_any;        /* in this input */
    struct error *refusal; /* of its first part that is of no known kind */
    uint64_t refused_line;
};

static bool is_in_use(const struct sample_filter *filter)
{
    return filter && (filter->processes.count || filter->threads.count || filter->binaries.count ||
                      filter->events.count || filter->from > 0 || filter->to > 0 || filter->skips_warmup);
}

static struct error *read_folded(struct destination *to, const struct joined_input *joined, struct input *part)
{
    if (!to->stacks)
        return error_detail(
            error_new("%s is not a recording: it holds folded stacks, which have no addresses", input_name(part)),
            "Give a perf.data file, or draw these stacks with 'hotfeed flame'.");
    if (is_in_use(to->request->filter))
        return error_detail(error_new("%s holds folded stacks, which the filters cannot tell apart", input_name(part)),
                            "They have no processes, binaries, events or times. Choose lines with grep instead.");
    to->found_any = true;
    return folded_read(part, joined->lines_before, to->stacks, to->warnings);
}

static struct error *take_recording(struct destination *to, struct recording *recording, const char *name)
{
    struct cuts *cuts = to->cuts;
    if (!cuts)
        return counts_add_recording(to->counts, recording, to->request);
    if (!cuts->is_filled) {
        VECTOR_PUSH(&cuts->seconds, 0);
        return warmup_read(recording, name, VECTOR_LAST(&cuts->seconds));
    }
    double warmup = cuts->next < cuts->seconds.count ? cuts->seconds.items[cuts->next++] : 0;
    return warmup_count_after(to->counts, recording, to->request, warmup);
}

/* Text without any sample may be a title or a message beside other parts, so its error waits. */
static struct error *read_recording(struct destination *to, const struct joined_input *joined, struct input *part)
{
    struct recording *recording = NULL;
    struct error *error = recording_open(part, to->warnings, &recording);
    if (!error)
        error = take_recording(to, recording, input_name(part));
    bool is_stray =
        error && !error->system_code && recording && joined->kind == PART_OTHER && !recording_info(recording)->samples;
    recording_destroy(recording);
    to->found_any |= !error;
    if (!is_stray)
        return error;
    if (to->refusal) {
        error_destroy(error);
    } else {
        to->refusal = error;
        to->refused_line = joined->lines_before + 1;
    }
    return NULL;
}

static struct error *read_parts(struct destination *to, struct input *input, unsigned nesting)
{
    if (nesting > MOST_NESTED_COMPRESSION)
        return error_detail(error_new("%s is compressed too many times over", input_name(input)),
                            "Decompress it first.");
    bool is_counts;
    TRY(counts_input_detect(input, &is_counts));
    if (is_counts) {
        to->found_any = true;
        return counts_input_add(input, to->request, to->counts);
    }
    struct joined_input joined = {.whole = input};
    for (;;) {
        struct input *part;
        TRY(joined_input_next(&joined, &part));
        if (!part)
            return NULL;
        struct error *error = joined.kind == PART_COMPRESSED ? read_parts(to, part, nesting + 1)
                              : joined.kind == PART_FOLDED   ? read_folded(to, &joined, part)
                                                             : read_recording(to, &joined, part);
        if (error) {
            input_destroy(part);
            return error;
        }
        TRY(joined_input_finish(part));
    }
}

static struct error *read_input(struct destination to, struct input *input)
{
    struct error *error = read_parts(&to, input, 0);
    if (!error && !to.found_any)
        return to.stacks ? error_detail(to.refusal, "Folded stacks, with lines like 'main;work 12', will also do.")
                         : to.refusal;
    if (!error && to.refusal)
        warnings_add(to.warnings,
                     error_new("%s has text that is neither samples nor folded stacks, first at line %" PRIu64
                               "; it was skipped",
                               input_name(input), to.refused_line));
    error_destroy(to.refusal);
    return error;
}

static uint64_t amount_in(const struct destination *to)
{
    return to->counts->samples + to->counts->filtered_out + (to->stacks ? to->stacks->stacks.count : 0);
}

static struct error *find_cuts(struct destination to, const char *path)
{
    TRY(warmup_check_path(path));
    struct input *input;
    TRY(inputs_open(path, &input));
    to.warnings = NULL; /* they are left to the second pass */
    struct error *error = read_input(to, input);
    input_destroy(input);
    to.cuts->is_filled = true;
    return error;
}

static void cuts_deinit(struct cuts *cuts)
{
    VECTOR_DEINIT(&cuts->seconds);
}

struct error *view_parts_read(string_list paths, const struct counts_request *request, struct counts *counts,
                              struct stack_table *stacks, struct warnings *warnings)
{
    struct destination to = {.request = request, .counts = counts, .stacks = stacks, .warnings = warnings};
    VECTOR_EACH(path, &paths) {
        CLEANUP(cuts_deinit) struct cuts cuts = {0};
        to.cuts = request->filter && request->filter->skips_warmup ? &cuts : NULL;
        TRY(to.cuts ? find_cuts(to, *path) : NULL);
        struct input *input;
        TRY(inputs_open(*path, &input));
        uint64_t before = amount_in(&to);
        progress_begin("reading", input_name(input));
        input_watch(input, progress_set_bytes);
        struct error *error = read_input(to, input);
        progress_end();
        if (!error && paths.count > 1 && amount_in(&to) == before)
            warnings_add(warnings, error_new("%s holds no samples, and adds nothing", input_name(input)));
        input_destroy(input);
        TRY(error);
    }
    return NULL;
}
