#include "load/counts_input.h"

#include "counts/filter.h"
#include "counts/leaf_stacks.h"

enum {
    READ_BYTES = 1 << 20
};

static struct error *add_next_file(const char *name, struct byte_span *bytes, struct counts_sum *sum,
                                   struct input_outline *outline)
{
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    TRY(counts_file_open_first(&file, name, *bytes, bytes));
    VECTOR_EACH(entry, &file.entries)
        TRY(counts_sum_add(sum, &file, entry, 1));
    if (outline)
        input_outline_add_file(outline, &file);
    return NULL;
}

struct error *counts_input_add(const char *name, struct byte_span bytes, const struct counts_request *request,
                               struct load_result *result)
{
    struct counts_sum *sum =
        counts_sum_create(&(struct counts_sum_options){.keeps_paths = request->keeps_paths,
                                                       .keeps_call_stacks = request->keeps_call_stacks,
                                                       .keeps_callers = request->keeps_callers,
                                                       .skips_call_pairs = !request->keeps_callers,
                                                       .shelves_places = request->shelves_places,
                                                       .spill = request->spill,
                                                       .skips_off_cpu = !request->keeps_off_cpu});
    struct error *error;
    while (!(error = add_next_file(name, &bytes, sum, result->outline)) && bytes.size)
        continue;
    if (!error)
        counts_sum_finish(sum, result->counts);
    counts_sum_destroy(sum);
    leaf_stacks_add(result->counts, request);
    return error;
}

struct error *counts_input_read(struct input *input, const struct counts_request *request, struct load_result *result)
{
    const char *name = input_name(input), *option = filter_needs_samples(request->filter);
    if (option)
        return error_detail(error_new("%s chooses samples one by one, and %s holds only their sums", option, name),
                            "Give the recording in place of the counts file, or leave out %s.", option);
    if (request->keeps_data_accesses)
        return error_detail(error_new("%s is a counts file, which holds no data addresses", name),
                            "Give --memory the recording in its place.");
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    for (size_t size = 1; size; bytes.count += size) {
        VECTOR_RESERVE(&bytes, READ_BYTES);
        TRY(input_read(input, bytes.items + bytes.count, READ_BYTES, &size));
    }
    /* The input has taken the compression off, and has compared the checksums of the frames that it saw to their end.
     */
    if (input_was_cut(input))
        return error_new("%s is damaged: it is cut short", name);
    return counts_input_add(name, (struct byte_span){bytes.items, bytes.count}, request, result);
}
