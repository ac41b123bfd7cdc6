/* hotfeed annotate: source and instructions, with where the time went and how often each ran. */
#include "views/annotate/annotate.h"

#include "base/file.h"
#include "cli/frame/pager.h"
#include "cli/frame/print.h"
#include "cli/shared/page_output.h"
#include "emit/annotate/annotate_json.h"
#include "emit/annotate/annotate_text.h"
#include "load/input_kind.h"
#include "toolchain/edits.h"

#include <string.h>

#define FIELD(name) offsetof(struct annotate_settings, name)
/* Without --top, the terminal shows no function that is colder than this. */
#define LEAST_SHARE 0.005

enum {
    FUNCTIONS_IN_TERMINAL = 10,
};

enum colour_choice {
    CHOICE_AUTO,
    CHOICE_ALWAYS,
    CHOICE_NEVER,
};

struct annotate_settings {
    struct view_settings view;
    const char *output;
    string_list symbols, source_maps;
    uint64_t top, width;
    enum colour_choice colour;
    bool json, html, intel, no_fold, no_pager;
};

/* --in chooses code here, not samples: a stack that ends in another binary also tells what ran in this one. */
static struct view_settings without_binary_filter(const struct annotate_settings *settings)
{
    struct view_settings unfiltered = settings->view;
    unfiltered.filter.binaries = (string_list){0};
    return unfiltered;
}

static struct error *check_arguments(const struct annotate_settings *settings, string_list operands)
{
    if (!operands.count)
        return error_new("no recording is named");
    if (settings->json && settings->html)
        return error_new("--json and --html exclude each other");
    if (settings->top && settings->symbols.count)
        return error_new("--top and --symbol exclude each other");
    TRY(source_maps_check(settings->source_maps));
    struct view_settings unfiltered = without_binary_filter(settings);
    return view_inputs_check(&unfiltered, operands);
}

static struct annotate_options options_of(const struct annotate_settings *settings)
{
    struct annotate_options options = {.binaries = settings->view.filter.binaries,
                                       .symbols = settings->symbols,
                                       .most_functions = settings->top,
                                       .folds = !settings->symbols.count && !settings->no_fold,
                                       .intel_syntax = settings->intel,
                                       .source_maps = settings->source_maps};
    if (!settings->top && !settings->json && !settings->html) {
        options.most_functions = FUNCTIONS_IN_TERMINAL;
        options.least_share = LEAST_SHARE;
    }
    return options;
}

static struct error *show(const struct annotate_settings *settings, const struct annotation *annotation)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    bool is_standard_output = strcmp(settings->output, "-") == 0;
    if (settings->json) {
        annotate_json_write(annotation, &text);
    } else {
        struct terminal_style style = pager_style(is_standard_output);
        style.width = settings->width ? settings->width : style.width;
        style.has_colour = settings->colour == CHOICE_AUTO ? style.has_colour : settings->colour == CHOICE_ALWAYS;
        annotate_text_write(annotation, style, &text);
        if (is_standard_output && !settings->no_pager)
            return pager_show(&text);
    }
    return file_write_atomically(settings->output, text.items, text.count);
}

static struct error *annotate(const struct annotate_settings *settings, string_list operands)
{
    TRY(inputs_check_output(settings->output, operands));
    struct view_settings unfiltered = without_binary_filter(settings);
    if (settings->html)
        return page_output_write(&(struct page_request){.output = settings->output,
                                                        .view = &unfiltered,
                                                        .inputs = operands,
                                                        .listings = options_of(settings),
                                                        .opens_at_listing = true});
    CLEANUP(view_inputs_deinit) struct view_inputs view = {0};
    CLEANUP(annotation_deinit) struct annotation annotation = {0};
    struct error *error = view_inputs_load(&view, &unfiltered, operands, (struct view_request){0});
    if (!error)
        error = view_inputs_annotate(&view, options_of(settings), &annotation);
    print_warnings(&view.warnings);
    return error ? error : show(settings, &annotation);
}

static int run_annotate(void *given, string_list operands)
{
    struct annotate_settings *settings = given;
    TRY_USAGE(check_arguments(settings, operands));
    settings->output = settings->output ? settings->output : "-";
    return command_end(annotate(settings, operands), NULL);
}

static const char *const colour_choices[] = {
    [CHOICE_AUTO] = "auto", [CHOICE_ALWAYS] = "always", [CHOICE_NEVER] = "never", NULL};

static const struct command_option annotate_options[] = {
    OPTION("output", "FILE", OPTION_TEXT, output, "Where to write, in place of standard output.", .letter = 'o'),
    OPTION("symbol", "NAME", OPTION_LIST, symbols, "Show this function, whole; mangled or not, and may be repeated.",
           .letter = 's'),
    OPTION("top", "N", OPTION_COUNT, top,
           "Show the N hottest functions (default: up to 10; all in JSON, and in HTML all that fit).", .least = 1),
    FLAG("no-fold", no_fold, "Show cold stretches too."),
    FLAG("raw-counts", view.conversion.raw_counts,
         "Show the executions of software stacks as they were traced, without corrections."),
    OPTION("source-map", "OLD=NEW", OPTION_LIST, source_maps,
           "Look in the folder NEW for source that was built in OLD; may be repeated."),
    FLAG("intel", intel, "Write x86 instructions in Intel's syntax, not AT&T's."),
    FLAG("json", json, "Write JSON."),
    FLAG("html", html, "Write the page of 'hotfeed view', opened at the hottest of these functions."),
    OPTION("color", "WHEN", OPTION_CHOICE, colour,
           "Use colour: auto (in a terminal, unless NO_COLOR is set), always or never.", .choices = colour_choices),
    OPTION("width", "COLUMNS", OPTION_COUNT, width, "Fit lines to this width, not the terminal's.", .least = 20),
    FLAG("no-pager", no_pager, "Do not start a pager."),
    {0},
};

const struct command annotate_command = {
    .name = "annotate",
    .summary = "Show hot instructions beside their source",
    .usage = "[OPTION]... [--binary ELF] [--symbol NAME] [--json | --html] INPUT...\n"
             "[OPTION]... --store STORE SELECTOR",
    .description = "Lists the hottest functions of recordings, instruction by instruction. Each has its share of every "
                   "sampled event and, from branch stacks, how often it ran, so that slow code stands apart from "
                   "frequent code. Branches show where they went, and sampled loads their latency and cache level. "
                   "With --in, only that binary's functions are listed, but shares stay those of the whole recording.",
    .examples = "hotfeed annotate perf.data\n"
                "hotfeed annotate --symbol Parser::next --source-map /build=. perf.data\n"
                "hotfeed annotate --html -o hot.html perf.data",
    .groups = {{"Options", annotate_options, 0}, VIEW_GROUPS(FIELD(view))},
    .settings_size = sizeof(struct annotate_settings),
    .run = run_annotate,
};
