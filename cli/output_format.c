#include "cli/output_format.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/converter.h"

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

static struct error *build_profile(struct output *output, const char *compiler)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(conversion_run(output->conversion, output->selection, &profile));
    struct profile_file_options options = output->settings->file;
    options.format = output_format_of(output->settings->format)->stored;
    TRY(profile_file_write(&profile, &options, &output->bytes));
    output->functions = profile.functions.count;
    output->next_step = compile_step(compiler, output->path);
    output->needs_renaming = !text_is_plain_word(path_base_name(output->path));
    return NULL;
}

static struct error *build_for_clang(struct output *output)
{
    return build_profile(output, "clang");
}

const char *const output_format_names[] = {
    [OUTPUT_EXTBINARY] = "extbinary",
    [OUTPUT_TEXT] = "text",
    NULL,
};

static const struct output_format formats[] = {
    [OUTPUT_EXTBINARY] = {.extension = "prof", .stored = FORMAT_EXTBINARY, .build = build_for_clang},
    [OUTPUT_TEXT] = {.extension = "prof", .stored = FORMAT_TEXT, .build = build_for_clang},
};

const struct output_format *output_format_of(enum output_kind kind)
{
    return &formats[kind];
}

void output_deinit(struct output *output)
{
    buffer_deinit(&output->bytes);
    free(output->next_step);
}
