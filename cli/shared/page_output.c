#include "cli/shared/page_output.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/frame/print.h"
#include "emit/page/page_html.h"

#include <string.h>

enum {
    INSTRUCTIONS_IN_PAGE = 250000
};

/* All that the model borrows. */
struct page_inputs {
    struct view_inputs views[PAGE_SIDES];
    struct input_outline outlines[PAGE_SIDES];
    struct buffer titles[PAGE_SIDES];
    struct annotation annotations[PAGE_SIDES];
    string_list labels, notes;
    struct interner texts;
};

static void page_inputs_deinit(struct page_inputs *inputs)
{
    for (size_t side = 0; side < PAGE_SIDES; side++) {
        annotation_deinit(&inputs->annotations[side]);
        view_inputs_deinit(&inputs->views[side]);
        input_outline_deinit(&inputs->outlines[side]);
        buffer_deinit(&inputs->titles[side]);
    }
    VECTOR_DEINIT(&inputs->labels);
    VECTOR_DEINIT(&inputs->notes);
    interner_deinit(&inputs->texts);
}

static void add_note(struct page_inputs *inputs, const struct error *note)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_text(&text, note->message);
    VECTOR_EACH(line, &note->details)
        buffer_format(&text, "%s %s", line == note->details.items ? "." : "", *line);
    VECTOR_PUSH(&inputs->notes, interner_string(&inputs->texts, buffer_as_string(&text)));
}

/* Whoever gets the page has not seen the terminal. */
static void pass_on_warnings(struct page_inputs *inputs, struct warnings *warnings)
{
    VECTOR_EACH(warning, &warnings->list)
        add_note(inputs, *warning);
    VECTOR_EACH(note, &warnings->notes)
        add_note(inputs, *note);
    print_warnings(warnings);
}

static void describe_list(struct buffer *title, const char *option, string_list words)
{
    VECTOR_EACH(word, &words)
        buffer_format(title, "%s%s%s", title->count ? " " : "", option, *word);
}

static const char *describe_inputs(struct buffer *title, const struct sample_filter *filter, string_list paths)
{
    describe_list(title, "", paths);
    describe_list(title, "--pid ", filter->processes);
    describe_list(title, "--thread ", filter->threads);
    describe_list(title, "--in ", filter->binaries);
    if (filter->from > 0)
        buffer_format(title, " --from %g", filter->from);
    if (filter->to > 0)
        buffer_format(title, " --to %g", filter->to);
    if (filter->skips_warmup)
        buffer_text(title, " --skip-warmup");
    return buffer_as_string(title);
}

static struct error *load_side(const struct page_request *request, enum page_side_number side,
                               struct page_inputs *inputs, struct page_model *model)
{
    string_list paths = side == PAGE_SHOWN ? request->inputs : request->base;
    struct view_settings settings = *request->view;
    settings.layout = EVENTS_IN_COLUMNS;
    struct view_request wanted = {
        .load.counts = {.keeps_call_stacks = true, .keeps_times = true, .keeps_off_cpu = true},
        .outline = &inputs->outlines[side],
        .store_labels = &inputs->labels,
        .is_side_of_diff = request->base.count > 0};
    struct view_inputs *view = &inputs->views[side];
    struct error *error = view_inputs_load(view, &settings, paths, wanted);
    for (size_t i = 0; side == PAGE_BASE && i < view->warnings.notes.count; i++)
        error_context(view->warnings.notes.items[i], "baseline");
    pass_on_warnings(inputs, &view->warnings);
    TRY(error);
    if (view->is_profile)
        return error_detail(error_new("%s is a profile, which has no samples to explore", paths.items[0]),
                            "Give a recording, or compare profiles with 'hotfeed diff'.");
    model->sides[side] = (struct page_side){.view = view,
                                            .annotation = &inputs->annotations[side],
                                            .title = describe_inputs(&inputs->titles[side], &settings.filter, paths)};
    return NULL;
}

static struct error *list_functions(const struct page_request *request, enum page_side_number side,
                                    struct page_inputs *inputs)
{
    struct annotate_options options = request->listings;
    if (!options.most_functions)
        options.most_instructions = request->base.count ? INSTRUCTIONS_IN_PAGE / PAGE_SIDES : INSTRUCTIONS_IN_PAGE;
    struct annotation *annotation = &inputs->annotations[side];
    struct error *error = view_inputs_annotate(&inputs->views[side], options, annotation);
    pass_on_warnings(inputs, &inputs->views[side].warnings);
    if (!error || request->opens_at_listing)
        return error;
    /* Stacks are worth seeing without their binaries. */
    annotation_deinit(annotation);
    *annotation = (struct annotation){0};
    VECTOR_PUSH(&annotation->notes, interner_string(&inputs->texts, error->message));
    error_destroy(error);
    return NULL;
}

struct error *page_output_write(const struct page_request *request)
{
    CLEANUP(page_inputs_deinit) struct page_inputs inputs = {0};
    VECTOR_EACH(label, &request->labels)
        if (strcmp(*label, "service") != 0)
            VECTOR_PUSH(&inputs.labels, *label);
    VECTOR_PUSH(&inputs.labels, "service");
    CLEANUP(page_model_deinit)
    struct page_model model = {.store_labels = request->view->query.store.url ? &inputs.labels : NULL,
                               .opens_at_listing = request->opens_at_listing};
    TRY(load_side(request, PAGE_SHOWN, &inputs, &model));
    TRY(request->base.count ? load_side(request, PAGE_BASE, &inputs, &model) : NULL);
    TRY(list_functions(request, PAGE_SHOWN, &inputs));
    TRY(request->base.count ? list_functions(request, PAGE_BASE, &inputs) : NULL);
    model.recordings = inputs.outlines[PAGE_SHOWN].recordings.items;
    model.recording_count = inputs.outlines[PAGE_SHOWN].recordings.count;
    model.time = inputs.views[PAGE_SHOWN].weighing.request.time;
    model.notes = inputs.notes;
    TRY(page_model_build(&model));
    CLEANUP(buffer_deinit) struct buffer page = {0};
    page_html_write(&model, &page);
    TRY(file_write_atomically(request->output, page.items, page.count));
    if (model.thinning > 1)
        print_note("the page is thinned to one sample in %s; filters keep more of what they choose",
                   text_of_count(model.thinning).text);
    if (!request->opens_at_listing && strcmp(request->output, "-") != 0)
        print_note("wrote %s: %s kB", request->output, text_of_count(page.count / 1000).text);
    return NULL;
}
