#include "load/inputs.h"

#include "base/text.h"
#include "cli/frame/progress.h"
#include "counts/filter.h"
#include "load/counts_input.h"
#include "load/warmup.h"

#include <string.h>
#include <sys/stat.h>

enum {
    BYTES_TO_JUDGE = 64 * 1024
};

/* A stray number passes for a sample, so text must show more than that. */
static bool starts_like_script(struct byte_span start)
{
    struct input *input = NULL;
    struct recording *recording = NULL;
    struct error *error = input_open_memory("", start.bytes, MIN_OF(start.size, BYTES_TO_JUDGE), &input);
    if (!error)
        error = recording_open(input, NULL, &recording);
    bool found = false;
    struct record record;
    while (!found && !error && !(error = recording_next(recording, &record)) && record.kind != RECORD_END)
        found = record.kind != RECORD_SAMPLE || record.sample.branch_count ||
                (record.time && record.sample.pid != PID_UNKNOWN);
    error_destroy(error);
    recording_destroy(recording);
    input_destroy(input);
    return found;
}

/* NULL unless the path is a regular file that holds a recording or a binary. */
static const char *kind_of_input(const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    struct input *input;
    struct byte_span start = {0};
    struct error *error = input_open(path, &input);
    if (!error)
        error = input_peek(input, BYTES_TO_JUDGE, &start);
    const char *kind = NULL;
    if (!error && start.size >= 4 && memcmp(start.bytes, "\177ELF", 4) == 0)
        kind = "an ELF binary";
    else if (!error && !counts_file_starts(start) && (recording_is_perf_data(start) || starts_like_script(start)))
        kind = "a recording";
    error_destroy(error);
    input_destroy(input);
    return kind;
}

struct error *inputs_check_not_output(const char *output)
{
    const char *kind = kind_of_input(output);
    if (!kind)
        return NULL;
    return error_detail(error_new("the output %s is %s, which a profile must not replace", output, kind),
                        "Are the arguments swapped? -o names the profile to write. Else remove the file first.");
}

struct error *inputs_open(const char *path, struct input **input)
{
    AUTO_FREE char *header = string_format("%s/data", path);
    const char *kind = kind_of_input(header);
    if (!kind || strcmp(kind, "a recording") != 0)
        return input_open(path, input);
    *input = NULL;
    return error_detail(error_new("%s is a perf.data directory, which hotfeed cannot read", path),
                        "Record without --threads and --kcore, or pass the output of `perf script --show-mmap-events`, "
                        "adding `-F +brstack` if it has branch stacks.");
}

static struct error *check_whole(const char *name, const struct recording_losses *losses)
{
    uint64_t damaged = add_saturating(losses->damaged_records, losses->broken_lines);
    if (!damaged && !losses->cut_short)
        return NULL;
    struct error *error = error_new("%s is not whole, and --strict is given", name);
    if (damaged)
        error_detail(error, "It has %s damaged record%s.", text_of_count(damaged).text, text_plural(damaged));
    else
        error_detail(error, "It is cut short, or was never finished.");
    return error_detail(error, "Copy it or record it again, or leave out --strict to use its whole records.");
}

/* A counts file remembers what was wrong with its recordings. */
static struct error *add_counts_file(struct input *input, bool strict, const struct counts_request *request,
                                     struct counts *counts)
{
    TRY(counts_input_add(input, request, counts));
    return strict ? check_whole(input_name(input), &counts->losses) : NULL;
}

static struct error *count_input(struct input *input, double warmup, bool strict, const struct counts_request *request,
                                 struct counts *counts, struct warnings *warnings)
{
    bool is_counts;
    TRY(counts_input_detect(input, &is_counts));
    if (is_counts)
        return add_counts_file(input, strict, request, counts);
    struct recording *recording;
    TRY(recording_open(input, warnings, &recording));
    struct error *error = warmup_count_after(counts, recording, request, warmup);
    if (!error && strict)
        error = check_whole(input_name(input), &recording_info(recording)->losses);
    recording_destroy(recording);
    return error;
}

struct error *inputs_count(string_list paths, bool strict, const struct counts_request *request, struct counts *counts,
                           struct warnings *warnings)
{
    VECTOR_EACH(path, &paths) {
        double warmup = 0;
        TRY(request->filter && request->filter->skips_warmup ? warmup_find(*path, &warmup) : NULL);
        struct input *input;
        TRY(inputs_open(*path, &input));
        uint64_t samples_before = counts->samples;
        progress_begin("reading", input_name(input));
        input_watch(input, progress_set_bytes);
        struct error *error = count_input(input, warmup, strict, request, counts, warnings);
        progress_end();
        if (!error && paths.count > 1 && counts->samples == samples_before)
            warnings_add(warnings, error_new("%s holds no samples, and adds nothing", input_name(input)));
        input_destroy(input);
        TRY(error);
    }
    return NULL;
}

void inputs_read_environment(struct conversion_options *options)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    options->binaries.debuginfod = servers && servers[strspn(servers, " ")];
    options->source.home = getenv("HOME");
}

struct error *inputs_read_profile(const char *path, struct profile *profile, enum profile_format *format)
{
    struct input *input;
    TRY(inputs_open(path, &input));
    struct error *error = profile_file_read(input, profile, format);
    input_destroy(input);
    return error;
}
