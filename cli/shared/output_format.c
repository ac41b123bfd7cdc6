#include "cli/shared/output_format.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/shared/converter.h"
#include "cli/shared/counts_output.h"
#include "cli/shared/post_link.h"
#include "cli/shared/pprof_output.h"
#include "convert/flow/producer.h"
#include "convert/gcc/gcc_profile.h"
#include "convert/llvm/source_marking.h"

#include <string.h>

/* The flags pass through $(...), which no quoting survives. */
static char *compile_step(const char *compiler, const char *path)
{
    bool is_plain = text_is_plain_word(path_base_name(path));
    CLEANUP(buffer_deinit) struct buffer word = {0};
    text_append_shell_word(&word, is_plain && strcmp(path, "-") != 0 ? path : "PROFILE");
    return string_format("%s -O2 $(hotfeed flags --compiler %s --use %s) ...", compiler, compiler,
                         buffer_as_string(&word));
}

static struct error *build_profile(struct output *output, const char *compiler, uint32_t gcov_version)
{
    CLEANUP(profile_deinit) struct profile profile = {.gcov_version = gcov_version};
    TRY(conversion_run(output->conversion, output->selection, &profile));
    if (gcov_version)
        gcc_profile_settle_names(&profile, output->conversion->warnings);
    struct profile_file_options options = output->settings->file;
    options.format = output_format_of(output->settings->format)->stored;
    /* What comes from a store must not depend on the files of this machine. */
    if (options.format == FORMAT_EXTBINARY && !output->conversion->options.is_from_store && !options.md5) {
        AUTO_FREE char *directory = realpath(".", NULL);
        source_marks_make(&profile, output->selection, directory ? directory : "");
    }
    TRY(profile_file_write(&profile, &options, &output->bytes));
    if (options.format == FORMAT_TEXT && profile_is_flow_sensitive(&profile))
        warnings_add(output->conversion->warnings,
                     error_detail(error_new("the profile is flow-sensitive, and text cannot say so"),
                                  "Use --format extbinary, or give clang -mllvm -profile-isfs along with this file."));
    output->functions = profile.functions.count;
    output->next_step = compile_step(compiler, output->path);
    output->needs_renaming = !text_is_plain_word(path_base_name(output->path));
    return NULL;
}

static struct error *build_for_clang(struct output *output)
{
    const struct hot_code *hot = &output->selection->subjects.items[0]->hot;
    unsigned release = gcc_release_of_code(hot), clang_release = clang_release_of_code(hot);
    AUTO_FREE char *compiler = clang_release ? string_format("clang-%u", clang_release) : string_copy("clang");
    TRY(build_profile(output, compiler, 0));
    if (release && output->settings->format == OUTPUT_EXTBINARY)
        output->note = string_format("GCC %u built %s, but only clang reads this profile; for GCC, add --format gcc",
                                     release, binary_path(hot->binary));
    return NULL;
}

static struct error *build_for_gcc(struct output *output)
{
    const struct hot_code *hot = &output->selection->subjects.items[0]->hot;
    unsigned release = gcc_release_of_code(hot);
    uint32_t own = gcov_version_of_release(release), asked = (uint32_t)output->settings->file.gcov_version;
    AUTO_FREE char *compiler =
        release && (!asked || asked == own) ? string_format("gcc-%u", release) : string_copy("gcc");
    TRY(build_profile(output, compiler, asked ? asked : own));
    if (!release && !asked)
        output->note = string_format("the debug info of %s names no GCC, so this is version %u, for GCC 12 to 15; "
                                     "--gcov-version chooses another",
                                     binary_path(hot->binary), own);
    return NULL;
}

const char *const output_format_names[] = {
    [OUTPUT_EXTBINARY] = "extbinary", [OUTPUT_TEXT] = "text",   [OUTPUT_GCC] = "gcc",       [OUTPUT_BOLT] = "bolt",
    [OUTPUT_PROPELLER] = "propeller", [OUTPUT_PPROF] = "pprof", [OUTPUT_COUNTS] = "counts", NULL,
};

static const struct output_format formats[] = {
    [OUTPUT_EXTBINARY] = {.extension = "prof", .stored = FORMAT_EXTBINARY, .build = build_for_clang},
    [OUTPUT_TEXT] = {.extension = "prof", .stored = FORMAT_TEXT, .build = build_for_clang},
    [OUTPUT_GCC] = {.extension = "afdo", .stored = FORMAT_GCC, .build = build_for_gcc},
    [OUTPUT_BOLT] = {.extension = "fdata", .stored = FORMAT_TEXT, .is_post_link = true, .build = post_link_build_bolt},
    [OUTPUT_PROPELLER] = {.extension = "clusters",
                          .stored = FORMAT_TEXT,
                          .is_post_link = true,
                          .build = post_link_build_propeller},
    [OUTPUT_PPROF] = {.extension = "pprof", .stored = FORMAT_TEXT, .run = pprof_output_run},
    [OUTPUT_COUNTS] = {.extension = "counts", .stored = FORMAT_TEXT, .run = counts_output_run},
};

const struct output_format *output_format_of(enum output_kind kind)
{
    return &formats[kind];
}

void output_deinit(struct output *output)
{
    buffer_deinit(&output->bytes);
    buffer_deinit(&output->symbol_order);
    free(output->note);
    free(output->next_step);
}
