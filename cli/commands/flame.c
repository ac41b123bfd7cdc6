/* hotfeed flame: call stacks as a flame graph, or as folded text. */
#include "base/file.h"
#include "base/text.h"
#include "cli/frame/print.h"
#include "cli/shared/view_inputs.h"
#include "emit/stacks/flame_svg.h"
#include "emit/stacks/folded.h"
#include "load/input_kind.h"

#include <string.h>

#define FIELD(name) offsetof(struct flame_settings, name)

enum flame_format {
    FLAME_SVG,
    FLAME_FOLDED
};

struct flame_settings {
    const char *output, *title, *least_width;
    enum flame_format format;
    bool reverse, invert, marks;
    string_list base;
    struct view_settings view;
};

static struct error *add_inputs(struct flame_graph *graph, const struct flame_settings *settings, string_list paths,
                                enum flame_side side, const char **unit, char **measure)
{
    CLEANUP(view_inputs_deinit) struct view_inputs view = {0};
    struct error *error =
        view_inputs_load(&view, &settings->view, paths, (struct view_request){.load.counts.keeps_call_stacks = true});
    print_warnings(&view.warnings);
    TRY(error);
    VECTOR_EACH(series, &view.weighing.shown) {
        double factor = weighing_factor(&view.weighing, *series);
        if (factor > 1)
            print_note("each of %s samples counts %.3g times, since another input was sampled that much more often",
                       text_of_count((*series)->samples).text, factor);
    }
    flame_graph_add(graph, &view.stacks, &view.weighing, side);
    *unit = weighing_unit_name(&view.weighing);
    *measure = weighing_measure(&view.weighing);
    return NULL;
}

static struct error *draw(const struct flame_settings *settings, string_list paths, struct flame_svg_options *picture)
{
    TRY(inputs_check_output(settings->output, paths));
    CLEANUP(flame_graph_deinit)
    struct flame_graph graph = {.is_reversed = settings->reverse,
                                .has_base = settings->base.count > 0,
                                .merges_kinds =
                                    settings->format == FLAME_FOLDED ? !settings->marks : settings->base.count > 0};
    AUTO_FREE char *base_measure = NULL, *measure = NULL;
    if (graph.has_base)
        TRY(add_inputs(&graph, settings, settings->base, FLAME_BASE, &picture->unit, &base_measure));
    TRY(add_inputs(&graph, settings, paths, FLAME_SHOWN, &picture->unit, &measure));
    flame_graph_finish(&graph);
    struct warnings warnings = {0};
    if (graph.has_base)
        flame_graph_judge_base(&graph, base_measure, measure, &warnings);
    print_warnings(&warnings);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    if (settings->format == FLAME_FOLDED)
        folded_write(&graph, &bytes);
    else
        flame_svg_write(&graph, picture, &bytes);
    TRY(file_write_atomically(settings->output, bytes.items, bytes.count));
    if (strcmp(settings->output, "-") != 0)
        print_note("wrote %s: %s %s", settings->output,
                   text_of_weight(graph.nodes.items[0].total[FLAME_SHOWN], true).text, picture->unit);
    return NULL;
}

static struct error *parse_least_width(const char *text, double *share)
{
    char *end;
    *share = strtod(text, &end);
    *share /= *end == '%' ? 100 : FLAME_WIDTH;
    if (end == text || end[*end == '%'] || !(*share >= 0 && *share <= 1))
        return error_new("--minwidth takes pixels from 0 to %d, or a percentage such as 0.5%%, not '%s'", FLAME_WIDTH,
                         text);
    return NULL;
}

static struct error *check_not_among(const char *output, string_list paths)
{
    VECTOR_EACH(path, &paths)
        if (strcmp(output, "-") != 0 && file_is_same(output, *path))
            return error_new("the output %s is also an input", output);
    return NULL;
}

static struct error *check_arguments(const struct flame_settings *settings, string_list paths,
                                     struct flame_svg_options *picture)
{
    if (!paths.count)
        return error_new("no input is named");
    if (!settings->output)
        return error_new("no output is named: give -o FILE, or -o - for standard output");
    TRY(view_inputs_check(&settings->view, paths));
    TRY(settings->base.count ? view_inputs_check(&settings->view, settings->base) : NULL);
    TRY(check_not_among(settings->output, paths));
    TRY(check_not_among(settings->output, settings->base));
    return settings->least_width ? parse_least_width(settings->least_width, &picture->least_share) : NULL;
}

static int run_flame(void *given, string_list paths)
{
    struct flame_settings *settings = given;
    settings->view.layout = settings->format == FLAME_SVG ? EVENTS_EVENED : EVENTS_SIDE_BY_SIDE;
    const char *title = settings->base.count ? "Differential Flame Graph"
                        : settings->invert   ? "Icicle Graph"
                                             : "Flame Graph";
    struct flame_svg_options picture = {
        .title = settings->title ? settings->title : title, .is_inverted = settings->invert, .least_share = -1};
    TRY_USAGE(check_arguments(settings, paths, &picture));
    return command_end(draw(settings, paths, &picture), NULL);
}

static const struct command_option flame_options[] = {
    OPTION("output", "FILE", OPTION_TEXT, output, "Where to write the graph; - is standard output.", .letter = 'o'),
    OPTION("format", "FORMAT", OPTION_CHOICE, format, "An interactive svg (default), or folded text.",
           .choices = (const char *const[]){"svg", "folded", NULL}),
    OPTION("weight", "WEIGHT", OPTION_CHOICE, view.weight,
           "Add up each sample's period, as report and stackcollapse-perf do, or count samples. The default, auto, "
           "adds periods unless all are equal.",
           .choices = (const char *const[]){"period", "samples", "auto", NULL}),
    OPTION("diff", "BASE", OPTION_LIST, base,
           "Colour by the change since this input: red grew, blue shrank; may be repeated."),
    FLAG("reverse", reverse, "Merge stacks from their leaves, to see who calls the hot functions."),
    FLAG("invert", invert, "Draw the root at the top, as an icicle graph."),
    OPTION("minwidth", "WIDTH", OPTION_TEXT, least_width,
           "Leave frames out of the SVG that are narrower than so many pixels, or N%."),
    OPTION("title", "TEXT", OPTION_TEXT, title, "The heading of the SVG."),
    FLAG("marks", marks, "In folded text, end kernel frames in _[k] and inlined ones in _[i]."),
    {0},
};

const struct command flame_command = {
    .name = "flame",
    .summary = "Draw a flame graph, or write folded stacks",
    .usage = "[OPTION]... -o OUT INPUT...\n"
             "[OPTION]... -o OUT --store STORE [--diff SELECTOR] SELECTOR",
    .description =
        "Inputs are perf.data, perf script text or folded stacks, also compressed or joined with cat. "
        "Record with -g to get whole stacks. Open the SVG in a browser: click to zoom, and Ctrl-F to search.",
    .examples = "hotfeed flame -o app.svg perf.data\n"
                "hotfeed flame --diff before.data -o change.svg after.data\n"
                "hotfeed flame --format folded -o - perf.data",
    .groups = {{"Options", flame_options, 0}, VIEW_GROUPS(FIELD(view))},
    .settings_size = sizeof(struct flame_settings),
    .defaults = &(const struct flame_settings){.view.weight = WEIGH_AUTO},
    .run = run_flame,
};
