#include "emit/overview/report.h"

#include "base/file.h"
#include "base/text.h"
#include "counts/series_noun.h"
#include "emit/text/json.h"

#include <inttypes.h>
#include <string.h>

const char *const top_key_names[] = {"function", "line", "binary", "thread", NULL};
const char *const top_order_names[] = {"self", "total", NULL};

enum {
    MOST_NAMESAKES_SHOWN = 5
};

size_t report_rows_shown(const struct report_options *options, size_t rows)
{
    return options->most_rows ? MIN_OF(options->most_rows, rows) : rows;
}

static const char *noun_of(const struct report_options *options)
{
    return options->noun ? options->noun : "sample";
}

void report_write_heading(const struct report_options *options, uint64_t samples, struct buffer *text)
{
    buffer_format(text, "%s %s%s", text_of_count(samples).text, noun_of(options), text_plural(samples));
    VECTOR_EACH(event, &options->events) {
        buffer_text(text, event == options->events.items ? " of " : ", ");
        text_append_printable(text, *event);
    }
}

void report_write_rest(size_t rows_left, struct buffer *text)
{
    if (rows_left)
        buffer_format(text, "and %s more; --top 0 shows all\n", text_of_count(rows_left).text);
}

struct json_object *report_start_json(const struct report_options *options, uint64_t samples)
{
    struct json_object *root = json_new_object(), *events = json_set_array(root, "events");
    VECTOR_EACH(event, &options->events)
        json_set_text(json_append_object(events), "name", *event);
    json_set_count(root, "samples", samples);
    return root;
}

static const char *known(const char *text)
{
    return text && *text ? text : NULL;
}

static void set_id(struct json_object *object, const char *key, int32_t id)
{
    if (id >= 0)
        json_set_count(object, key, (uint64_t)id);
    else
        json_set_text(object, key, NULL);
}

static void set_subject(struct json_object *row, enum top_key key, const struct top_subject *subject)
{
    if (key == TOP_THREAD) {
        json_set_text(row, "thread", known(subject->thread));
        json_set_text(row, "process", known(subject->process));
        set_id(row, "tid", subject->tid);
        set_id(row, "pid", subject->pid);
        return;
    }
    if (key != TOP_BINARY) {
        json_set_text(row, "function", subject->function);
        json_set_text(row, "symbol", known(subject->symbol));
    }
    json_set_text(row, "binary", known(subject->binary));
    if (key == TOP_LINE) {
        json_set_text(row, "file", known(subject->file));
        json_set_count(row, "line", subject->line);
    }
}

static void set_sum(struct json_object *parent, const char *key, struct top_sum sum, const struct top_list *list)
{
    struct json_object *object = json_set_object(parent, key);
    json_set_count(object, "samples", sum.samples);
    json_set_count(object, "weight", sum.weight);
    json_set_number(object, "share", share_of(sum.weight, list->all.weight));
}

static struct json_object *append_row(struct json_object *rows, enum top_key key, const struct top_row *row,
                                      const struct top_list *list)
{
    struct json_object *object = json_append_object(rows);
    set_subject(object, key, &row->subject);
    set_sum(object, "self", row->self, list);
    set_sum(object, "total", row->total, list);
    return object;
}

static void set_focus(struct json_object *root, const struct neighbours *neighbours)
{
    struct json_object *focus = json_set_object(root, "focus");
    json_set_text(focus, "name", neighbours->name);
    json_set_text(focus, "rows_are", neighbours->kind == NEIGHBOUR_CALLERS ? "callers" : "callees");
    set_sum(focus, "self", neighbours->self, &neighbours->list);
    set_sum(focus, "total", neighbours->total, &neighbours->list);
    set_sum(focus, "recursive", neighbours->recursive, &neighbours->list);
    struct json_object *functions = json_set_array(focus, "functions");
    VECTOR_EACH(row, &neighbours->functions)
        append_row(functions, TOP_FUNCTION, row, &neighbours->list);
}

static void write_json(const struct top_list *list, const struct neighbours *neighbours,
                       const struct report_options *options, struct buffer *text)
{
    struct json_object *root = report_start_json(options, list->all.samples);
    json_set_count(root, "weight", list->all.weight);
    json_set_text(root, "unit", options->weight_is_time ? "nanoseconds" : "events");
    json_set_text(root, "by", top_key_names[list->key]);
    json_set_text(root, "sort", top_order_names[list->order]);
    set_sum(root, "broken", list->broken, list);
    if (neighbours)
        set_focus(root, neighbours);
    struct json_object *rows = json_set_array(root, "rows");
    for (size_t i = 0; i < report_rows_shown(options, list->rows.count); i++) {
        const struct top_row *row = &list->rows.items[i];
        struct json_object *object = append_row(rows, list->key, row, list);
        if (neighbours) {
            json_set_number(object, "part", share_of(row->total.weight, neighbours->total.weight));
            json_set_flag(object, "inlined", !row->has_real_call);
        }
    }
    json_finish(root, text);
}

static void describe_subject(enum top_key key, const struct top_subject *subject, struct buffer *name)
{
    if (key == TOP_THREAD) {
        buffer_text(name, known(subject->thread) ? subject->thread : "[unknown]");
        if (subject->tid > 0)
            buffer_format(name, "  (thread %" PRId32 " of process %" PRId32 ")", subject->tid, subject->pid);
    } else if (key == TOP_BINARY) {
        buffer_text(name, known(subject->binary) ? subject->binary : "[unknown]");
    } else {
        if (known(subject->file))
            buffer_format(name, "%s:%" PRIu64 "  ", path_base_name(subject->file), subject->line);
        buffer_text(name, subject->function);
        if (known(subject->binary) && (known(subject->symbol) || *subject->function != '['))
            buffer_format(name, "  (%s)", path_base_name(subject->binary));
    }
}

static struct short_text text_of_sum(struct top_sum sum, struct top_sum whole)
{
    return text_of_share(share_of(sum.weight, whole.weight));
}

/* The samples are those of the column that the rows are sorted by. */
static void write_row(const struct top_list *list, const struct neighbours *neighbours, const struct top_row *row,
                      struct buffer *text)
{
    buffer_format(text, "%7s %7s", text_of_sum(row->self, list->all).text, text_of_sum(row->total, list->all).text);
    if (neighbours)
        buffer_format(text, " %7s", text_of_sum(row->total, neighbours->total).text);
    buffer_format(text, " %11s  ", text_of_count((list->order == TOP_BY_TOTAL ? row->total : row->self).samples).text);
    CLEANUP(buffer_deinit) struct buffer name = {0};
    describe_subject(list->key, &row->subject, &name);
    text_append_line(text, "%s%s", buffer_as_string(&name), neighbours && !row->has_real_call ? "  inlined" : "");
}

static void write_namesakes(const struct neighbours *neighbours, struct buffer *text)
{
    size_t count = neighbours->functions.count, shown = MIN_OF(count, MOST_NAMESAKES_SHOWN);
    for (const struct top_row *row = neighbours->functions.items; row < neighbours->functions.items + shown; row++) {
        CLEANUP(buffer_deinit) struct buffer name = {0};
        describe_subject(TOP_FUNCTION, &row->subject, &name);
        if (known(row->subject.symbol) && strcmp(row->subject.symbol, row->subject.function) != 0)
            buffer_format(&name, "  %s", row->subject.symbol);
        text_append_line(text, "%7s %7s  %s", text_of_sum(row->self, neighbours->list.all).text,
                         text_of_sum(row->total, neighbours->list.all).text, buffer_as_string(&name));
    }
    if (shown < count)
        buffer_format(text, "%17sand %s more, which --json lists\n", "", text_of_count(count - shown).text);
}

static void write_focus(const struct neighbours *neighbours, struct buffer *text)
{
    struct top_sum all = neighbours->list.all;
    size_t count = neighbours->functions.count;
    CLEANUP(buffer_deinit) struct buffer line = {0};
    if (count > 1)
        buffer_format(&line, "%s functions named %s", text_of_count(count).text, neighbours->name);
    else
        describe_subject(TOP_FUNCTION, &neighbours->functions.items->subject, &line);
    buffer_format(&line, ": self %s, total %s", text_of_sum(neighbours->self, all).text,
                  text_of_sum(neighbours->total, all).text);
    if (neighbours->recursive.samples)
        buffer_format(&line, "; %s of that is in %s, counted once",
                      text_of_sum(neighbours->recursive, neighbours->total).text,
                      count > 1 ? "calls among them" : "recursion");
    text_append_line(text, "%s", buffer_as_string(&line));
    if (count > 1)
        write_namesakes(neighbours, text);
    buffer_u8(text, '\n');
}

static void write_titles(const struct top_list *list, const struct neighbours *neighbours,
                         const struct report_options *options, struct buffer *text)
{
    const char *role = !neighbours ? "" : neighbours->kind == NEIGHBOUR_CALLERS ? "calling " : "called ";
    buffer_format(text, "%7s %7s%s %10ss  %s%s\n", "self", "total", neighbours ? "    part" : "", noun_of(options),
                  role, top_key_names[list->key]);
}

static void write_text(const struct top_list *list, const struct neighbours *neighbours,
                       const struct report_options *options, struct buffer *text)
{
    report_write_heading(options, list->all.samples, text);
    if (options->weight_is_time)
        buffer_format(text, ", %.3f s", (double)list->all.weight / 1e9);
    if (options->has_call_chains)
        buffer_format(text, "\nbroken stacks: %s%s",
                      text_of_share(share_of(list->broken.weight, list->all.weight)).text,
                      list->broken.samples ? ", which the totals of their outer callers lack" : "");
    else
        buffer_text(text, "\nno call chains, so totals lack what a function calls; record with -g");
    buffer_text(text, "\n\n");
    if (neighbours)
        write_focus(neighbours, text);
    if (neighbours && !list->rows.count) {
        buffer_text(text, "No sample lies in anything that it calls.\n");
        return;
    }
    write_titles(list, neighbours, options, text);
    size_t shown = report_rows_shown(options, list->rows.count);
    for (size_t i = 0; i < shown; i++)
        write_row(list, neighbours, &list->rows.items[i], text);
    report_write_rest(list->rows.count - shown, text);
}

void report_add_event(struct report_options *options, const struct series *series)
{
    options->noun = series_noun_with(options->noun, series);
    VECTOR_EACH(name, &options->events)
        if (strcmp(*name, series->event.name) == 0)
            return;
    VECTOR_PUSH(&options->events, series->event.name);
}

void report_write(const struct view_inputs *view, const struct top_list *list, const struct neighbours *neighbours,
                  struct report_options *options, struct buffer *text)
{
    options->weight_is_time = view->weighing.unit == UNIT_NANOSECONDS;
    options->has_call_chains = stack_table_has_callers(&view->stacks);
    VECTOR_EACH(stack, &view->stacks.stacks)
        if (stack->series)
            report_add_event(options, stack->series);
    (options->as_json ? write_json : write_text)(list, neighbours, options, text);
}
