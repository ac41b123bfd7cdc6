#include "cli/shared/post_link.h"

#include "base/file.h"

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
