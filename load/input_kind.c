#include "load/input_kind.h"

#include "base/file.h"
#include "counts/file/counts_file.h"

#include <string.h>
#include <sys/stat.h>

enum {
    BYTES_TO_JUDGE = 64 * 1024,
    SAMPLES_TO_JUDGE = 10000,
};

/* A pipe would lose what is read of it. */
static bool can_be_read_again(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Takes the input over, which is NULL if it did not open. Of the record, only what is not pointed to stays valid. */
static bool find_record(struct input *input, bool (*is_wanted)(const struct record *), struct record *record)
{
    struct recording *recording = NULL;
    struct error *error = input ? recording_open(input, NULL, &recording) : NULL;
    bool found = false;
    while (!found && recording && !(error = recording_next(recording, record)) && record->kind != RECORD_END &&
           recording_info(recording)->samples < SAMPLES_TO_JUDGE)
        found = is_wanted(record);
    error_destroy(error);
    recording_destroy(recording);
    input_destroy(input);
    return found;
}

static bool has_branches(const struct record *record)
{
    return record->kind == RECORD_SAMPLE && record->sample.branch_count;
}

bool input_has_call_chains(const char *path)
{
    struct input *input = NULL;
    error_destroy(can_be_read_again(path) ? input_open(path, &input) : NULL);
    struct record record;
    return find_record(input, has_branches, &record) && record.sample.chain_count;
}

/* A stray number passes for a sample, so text must show more than that. */
static bool is_surely_of_perf(const struct record *record)
{
    return record->kind != RECORD_SAMPLE || has_branches(record) || (record->time && record->sample.pid != PID_UNKNOWN);
}

static bool starts_like_script(struct byte_span start)
{
    struct input *input;
    error_destroy(input_open_memory("", start.bytes, MIN_OF(start.size, BYTES_TO_JUDGE), &input));
    return find_record(input, is_surely_of_perf, &(struct record){0});
}

/* NULL unless the path is a regular file that holds a recording or a binary. */
static const char *kind_of_input(const char *path)
{
    if (!can_be_read_again(path))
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

struct error *inputs_check_output(const char *output, string_list inputs)
{
    VECTOR_EACH(path, &inputs)
        if (file_is_same(output, *path))
            return error_detail(error_new("the output %s is also an input", output), "Give -o another name.");
    const char *kind = kind_of_input(output);
    if (!kind)
        return file_check_writable(output);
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
