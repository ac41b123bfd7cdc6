#include "emit/output.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/bolt_map.h"
#include "convert/builds.h"
#include "convert/flow/producer.h"
#include "convert/llvm/source_marking.h"
#include "convert/select/bolt_original.h"
#include "emit/post_link/bolt.h"
#include "emit/post_link/propeller.h"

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

static struct error *build_profile(struct output *output, const char *compiler, enum consumer consumer)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(bolt_original_check(output->selection));
    TRY(conversion_run(output->conversion, output->selection, consumer, &profile));
    struct profile_file_options options = output->file;
    options.format = output_format_of(output->kind)->stored;
    bool needs_marks = !builds_need_aligning(output->conversion, output->selection) && !options.md5;
    if (needs_marks && options.format != FORMAT_TEXT) {
        program_marks_make(&profile, output->selection);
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
    TRY(build_profile(output, compiler, CONSUMER_LLVM));
    if (release && output->kind == OUTPUT_EXTBINARY)
        output->note = string_format("GCC %u built %s, but only clang reads this profile; for GCC, add --format gcc",
                                     release, binary_path(hot->binary));
    return NULL;
}

static struct error *build_for_gcc(struct output *output)
{
    const struct hot_code *hot = &output->selection->subjects.items[0]->hot;
    unsigned release = gcc_release_of_code(hot);
    enum consumer own = consumer_of_gcc(release), asked = (enum consumer)output->file.gcov_version;
    AUTO_FREE char *compiler =
        release && (!asked || asked == own) ? string_format("gcc-%u", release) : string_copy("gcc");
    TRY(build_profile(output, compiler, asked ? asked : own));
    if (!release && !asked)
        output->note = string_format("the debug info of %s names no GCC, so this is version %u, for GCC 12 to 15; "
                                     "--gcov-version chooses another",
                                     binary_path(hot->binary), own);
    return NULL;
}

static struct error *check_result(const struct output *output, const struct binary *binary, const char *missing)
{
    const struct scale *scale = &output->conversion->scale;
    if (!output->functions)
        return error_detail(error_new("the profile would be empty: no sample fell in a function of %s that has %s",
                                      binary_path(binary), missing),
                            "Give the program a few seconds of real work, or name the hot library with --binary.");
    if (scale->from_stacks && scale->samples_by_source[SOURCE_TIMER])
        warnings_add(output->conversion->warnings,
                     error_new("the timer samples (%s) are left out, since this format cannot join them with branches",
                               text_of_count(scale->samples_by_source[SOURCE_TIMER]).text));
    return NULL;
}

static void append_path(struct buffer *command, const char *before, const char *path)
{
    buffer_text(command, before);
    text_append_shell_word(command, strcmp(path, "-") == 0 ? "FILE" : path);
}

static struct error *build_for_bolt(struct output *output)
{
    struct subject *subject = output->selection->subjects.items[0];
    TRY(bolt_write(&subject->hot, output->conversion, &output->bytes, &output->functions));
    TRY(check_result(output, subject->binary, "a symbol"));
    warnings_add(output->conversion->warnings, bolt_original_lost_calls(subject));
    bool lacks_original = binary_is_from_bolt(subject->binary);
    const char *original = lacks_original ? "ORIGINAL" : binary_path(subject->binary);
    if (lacks_original)
        output->note = string_format("the profile is for the file from which BOLT made %s, which was not found",
                                     binary_path(subject->binary));
    AUTO_FREE char *rewritten = string_format("%s.bolt", original);
    CLEANUP(buffer_deinit) struct buffer command = {0};
    append_path(&command, "llvm-bolt ", original);
    append_path(&command, " -o ", rewritten);
    append_path(&command, " -data ", output->path);
    buffer_text(&command, " -enable-bat -reorder-blocks=ext-tsp -split-functions");
    /* BOLT refuses to move functions without the relocations. */
    if (binary_has_section(subject->binary, lacks_original ? ".bolt.org.text" : ".rela.text"))
        buffer_text(&command, " -reorder-functions=cdsort");
    output->next_step = string_copy(buffer_as_string(&command));
    return NULL;
}

static struct error *build_for_propeller(struct output *output)
{
    struct subject *subject = output->selection->subjects.items[0];
    TRY(bolt_original_check(output->selection));
    TRY(propeller_write(&subject->hot, output->conversion, &output->bytes, &output->symbol_order, &output->functions));
    TRY(check_result(output, subject->binary, "a block address map"));
    CLEANUP(buffer_deinit) struct buffer command = {0};
    append_path(&command, "clang ... -ffunction-sections -fbasic-block-sections=list=", output->path);
    append_path(&command, " -fuse-ld=lld -Wl,--no-warn-symbol-ordering,--symbol-ordering-file=", output->order_path);
    output->next_step = string_copy(buffer_as_string(&command));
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
    [OUTPUT_BOLT] = {.extension = "fdata", .stored = FORMAT_TEXT, .is_post_link = true, .build = build_for_bolt},
    [OUTPUT_PROPELLER] = {.extension = "clusters",
                          .stored = FORMAT_TEXT,
                          .is_post_link = true,
                          .build = build_for_propeller},
    [OUTPUT_PPROF] = {.extension = "pprof", .stored = FORMAT_TEXT},
    [OUTPUT_COUNTS] = {.extension = "counts", .stored = FORMAT_TEXT},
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

bool output_is_for_compiler(enum output_kind format)
{
    return format == OUTPUT_EXTBINARY || format == OUTPUT_TEXT || format == OUTPUT_GCC;
}
