#include "load/input_kind.h"

#include "base/text.h"
#include "counts/file/counts_file.h"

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

struct error *input_open_named(const char *path, struct input **input)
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
