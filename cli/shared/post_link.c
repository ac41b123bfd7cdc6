#include "cli/shared/post_link.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/shared/converter.h"
#include "emit/post_link/bolt.h"
#include "emit/post_link/propeller.h"

#include <string.h>

char *post_link_order_path(const struct converter_settings *settings, const char *output)
{
    if (settings->format != OUTPUT_PROPELLER)
        return NULL;
    return settings->symbol_order ? string_copy(settings->symbol_order) : string_format("%s.order", output);
}

struct error *post_link_check(const struct converter_settings *settings)
{
    const char *output = settings->output, *order = settings->symbol_order;
    if (output && settings->binaries.count > 1 && output_format_of(settings->format)->is_post_link)
        return error_new("--format %s covers one binary: give one --binary, or use --output-dir",
                         output_format_names[settings->format]);
    if (settings->format != OUTPUT_PROPELLER)
        return order ? error_new("--symbol-order needs --format propeller") : NULL;
    if (!output)
        return order ? error_new("--symbol-order and --output-dir exclude each other") : NULL;
    if (!order && (strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0 || strcmp(output, "/dev/null") == 0))
        return error_new("with -o %s, name the second output with --symbol-order FILE", output);
    AUTO_FREE char *path = post_link_order_path(settings, output);
    return paths_name_one_file(path, output) ? error_new("--symbol-order needs a file of its own") : NULL;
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

struct error *post_link_build_bolt(struct output *output)
{
    struct subject *subject = output->selection->subjects.items[0];
    TRY(bolt_write(&subject->hot, output->conversion, &output->bytes, &output->functions));
    TRY(check_result(output, subject->binary, "a symbol"));
    AUTO_FREE char *rewritten = string_format("%s.bolt", binary_path(subject->binary));
    CLEANUP(buffer_deinit) struct buffer command = {0};
    append_path(&command, "llvm-bolt ", binary_path(subject->binary));
    append_path(&command, " -o ", rewritten);
    append_path(&command, " -data ", output->path);
    buffer_text(&command, " -reorder-blocks=ext-tsp -split-functions");
    /* BOLT refuses to move functions without the relocations. */
    if (binary_has_section(subject->binary, ".rela.text"))
        buffer_text(&command, " -reorder-functions=cdsort");
    output->next_step = string_copy(buffer_as_string(&command));
    return NULL;
}

struct error *post_link_build_propeller(struct output *output)
{
    struct subject *subject = output->selection->subjects.items[0];
    TRY(propeller_write(&subject->hot, output->conversion, &output->bytes, &output->symbol_order, &output->functions));
    TRY(check_result(output, subject->binary, "a block address map"));
    AUTO_FREE char *order = post_link_order_path(output->settings, output->path);
    CLEANUP(buffer_deinit) struct buffer command = {0};
    append_path(&command, "clang ... -ffunction-sections -fbasic-block-sections=list=", output->path);
    append_path(&command, " -fuse-ld=lld -Wl,--no-warn-symbol-ordering,--symbol-ordering-file=", order);
    output->next_step = string_copy(buffer_as_string(&command));
    return NULL;
}
