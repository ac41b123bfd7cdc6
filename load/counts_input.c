#include "load/counts_input.h"

#include "counts/filter.h"
#include "counts/leaf_stacks.h"
#include "emit/overview/recording_overview.h"

enum {
    BYTES_TO_DETECT = 16,
    READ_BYTES = 1 << 20,
};

struct error *counts_input_detect(struct input *input, bool *is_counts)
{
    struct byte_span start;
    TRY(input_peek(input, BYTES_TO_DETECT, &start));
    *is_counts = counts_file_starts(start);
    return NULL;
}

/* The input has taken the compression off, and has compared the checksums of the frames that it saw to their end. */
static struct error *read_file(struct input *input, struct buffer *bytes, struct counts_file *file)
{
    for (size_t size = 1; size; bytes->count += size) {
        VECTOR_RESERVE(bytes, READ_BYTES);
        TRY(input_read(input, bytes->items + bytes->count, READ_BYTES, &size));
    }
    if (input_was_cut(input))
        return error_new("%s is damaged: it is cut short", input_name(input));
    return counts_file_open(file, input_name(input), (struct byte_span){bytes->items, bytes->count});
}

static struct error *add_entries(const struct counts_file *file, const struct counts_request *request,
                                 struct counts *counts)
{
    struct counts_sum *sum = counts_sum_create(
        &(struct counts_sum_options){.keeps_paths = request->keeps_paths,
                                     .keeps_call_stacks = request->keeps_call_stacks || request->keeps_callers,
                                     .skips_off_cpu = !request->keeps_off_cpu});
    struct error *error = NULL;
    for (size_t i = 0; i < file->entries.count && !error; i++)
        error = counts_sum_add(sum, file, &file->entries.items[i], 1);
    if (!error)
        counts_sum_finish(sum, counts);
    counts_sum_destroy(sum);
    leaf_stacks_add(counts, request);
    return error;
}

static const char *option_that_needs_samples(const struct sample_filter *filter)
{
    if (!filter)
        return NULL;
    if (filter->skips_warmup)
        return "--skip-warmup";
    if (filter->from > 0 || filter->to > 0)
        return filter->from > 0 ? "--from" : "--to";
    if (filter->processes.count || filter->threads.count)
        return filter->processes.count ? "--pid" : "--thread";
    return filter->binaries.count ? "--in" : NULL;
}

struct error *counts_input_add(struct input *input, const struct counts_request *request, struct counts *counts)
{
    const char *option = option_that_needs_samples(request->filter);
    if (option)
        return error_detail(
            error_new("%s chooses samples one by one, and %s holds only their sums", option, input_name(input)),
            "Give the recording in place of the counts file, or leave out %s.", option);
    if (request->keeps_data_accesses)
        return error_detail(error_new("%s is a counts file, which holds no data addresses", input_name(input)),
                            "Give --memory the recording in its place.");
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    TRY(read_file(input, &bytes, &file));
    return add_entries(&file, request, counts);
}

struct error *counts_input_describe(struct input *input, bool as_json, struct buffer *text)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    CLEANUP(counts_deinit) struct counts counts = {0};
    TRY(read_file(input, &bytes, &file));
    TRY(add_entries(&file, &(struct counts_request){0}, &counts));
    counts_overview_write(&file, &counts, as_json, text);
    return NULL;
}
