#include "cli/shared/counts_output.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/frame/print.h"
#include "cli/shared/conversion_summary.h"
#include "counts/file/counts_file.h"
#include "load/load.h"

#include <inttypes.h>
#include <string.h>

static void print_summary(const struct counts *counts, size_t size, const char *path)
{
    bool is_piped = strcmp(path, "-") == 0;
    print_note("wrote %s: the counts of %s sample%s, in %s bytes", is_piped ? "standard output" : path,
               COUNTED(counts->samples), text_of_count(size).text);
    summary_tell_skipped(counts, NULL);
    CLEANUP(buffer_deinit) struct buffer word = {0};
    text_append_shell_word(&word, is_piped ? "FILE" : path);
    print_detail("next:    hotfeed convert -o PROFILE %s", buffer_as_string(&word));
}

struct error *counts_output_run(const struct converter_settings *settings, string_list inputs)
{
    CLEANUP(counts_deinit) struct counts counts = {0};
    struct counts_request request = {
        .keeps_off_cpu = true, .keeps_paths = true, .keeps_call_stacks = true, .keeps_callers = true};
    struct warnings warnings = {0};
    struct error *error = converter_read(settings, inputs, request, &counts, &warnings);
    print_warnings(&warnings);
    TRY(error);
    TRY(load_check_not_empty(&counts));
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    uint64_t weight = settings->conversion.window_weight;
    weight = weight ? weight : counts_window_weight(&counts);
    AUTO_FREE char *value = string_format("%" PRIu64, weight);
    struct label label = {WINDOW_WEIGHT_LABEL, value};
    counts_file_add(&file, &(struct counts_entry){.labels = {&label, weight > 1 ? 1 : 0, 1}, .windows = 1}, &counts);
    counts_file_write(&file, &bytes);
    TRY(file_write_atomically(settings->output, bytes.items, bytes.count));
    print_summary(&counts, bytes.count, settings->output);
    return NULL;
}
