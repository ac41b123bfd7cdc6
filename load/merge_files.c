#include "load/merge_files.h"

#include "base/file.h"
#include "convert/gcc/gcc_profile.h"
#include "load/input_kind.h"
#include "load/load.h"
#include "profile/edits/keepers.h"

#include <string.h>

static struct error *add_input(struct merge *merge, const struct weighted_input *weighted, struct gcc_mix *mix,
                               struct keepers *keepers)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(load_profile(weighted->path, &profile));
    const char *path = strcmp(weighted->path, "-") == 0 ? "standard input" : weighted->path;
    if (profile.had_vtable_counts)
        warnings_add(merge->warnings,
                     error_detail(error_new("the vtable counts of %s are left out", path),
                                  "To keep them, use llvm-profdata merge --extbinary-write-vtable-type-prof."));
    gcc_mix_add(mix, &profile, path, merge->warnings);
    keepers_adapt(keepers, &profile, &merge->sum, NULL);
    return merge_add(merge, &profile, NULL, path, weighted->weight);
}

/* The two compilers number discriminators differently, so neither can use the other's counts. */
static struct error *settle_format(struct merge_request *request, const struct merge *merge)
{
    const struct profile *sum = &merge->sum;
    bool is_for_gcc = consumer_is_gcc(sum->consumer);
    if (!request->format && is_for_gcc)
        request->file.format = FORMAT_GCC;
    if ((request->file.format == FORMAT_GCC) != is_for_gcc)
        return error_detail(error_new("%s is a profile for %s, which --format %s cannot hold", merge->first_path,
                                      is_for_gcc ? "GCC" : "LLVM", request->format),
                            "Convert the recording again, with that format.");
    if (request->file.format == FORMAT_TEXT &&
        (profile_is_flow_sensitive(sum) || sum->is_partial || sum->has_md5_names))
        warnings_add(
            merge->warnings,
            error_detail(error_new("text cannot say that a profile is flow-sensitive, is partial or has MD5 names"),
                         "For the compiler, use --format extbinary."));
    return profile_file_check_options(&request->file);
}

struct error *merge_files(struct merge_request request, const weighted_inputs *inputs, struct merge *merge)
{
    TRY(inputs_check_output(request.output, (string_list){0}));
    merge->can_hash = request.file.format == FORMAT_EXTBINARY;
    struct gcc_mix mix = {0};
    CLEANUP(keepers_deinit) struct keepers keepers = {0};
    VECTOR_EACH(input, inputs)
        TRY(add_input(merge, input, &mix, &keepers));
    if (!merge->first_path)
        return error_new("the profile would be empty: no input holds a function");
    merge_finish(merge);
    keepers_settle(&keepers, &merge->sum);
    if (request.drops_marks)
        merge->sum.source_marks.count = merge->sum.program_marks.count = 0;
    TRY(settle_format(&request, merge));
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    TRY(profile_file_write(&merge->sum, &request.file, &bytes));
    return file_write_atomically(request.output, bytes.items, bytes.count);
}
