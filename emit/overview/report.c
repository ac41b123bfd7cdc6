#include "emit/overview/report.h"

#include "base/file.h"
#include "base/text.h"
#include "counts/series_noun.h"
#include "emit/text/json.h"

#include <inttypes.h>
#include <string.h>

const char *const top_key_names[] = {"function", "line", "binary", "thread", NULL};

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

static void write_json(const struct top_list *list, const struct report_options *options, struct buffer *text)
{
    struct json_object *root = report_start_json(options, list->all.samples);
    json_set_count(root, "weight", list->all.weight);
    json_set_text(root, "unit", options->weight_is_time ? "nanoseconds" : "events");
    json_set_text(root, "by", top_key_names[list->key]);
    set_sum(root, "broken", list->broken, list);
    struct json_object *rows = json_set_array(root, "rows");
    for (size_t i = 0; i < report_rows_shown(options, list->rows.count); i++) {
        struct json_object *row = json_append_object(rows);
        set_subject(row, list->key, &list->rows.items[i].subject);
        set_sum(row, "self", list->rows.items[i].self, list);
        set_sum(row, "total", list->rows.items[i].total, list);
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

static void write_row(const struct top_list *list, const struct top_row *row, struct buffer *text)
{
    buffer_format(text, "%7s %7s %11s  ", text_of_share(share_of(row->self.weight, list->all.weight)).text,
                  text_of_share(share_of(row->total.weight, list->all.weight)).text,
                  text_of_count(row->self.samples).text);
    CLEANUP(buffer_deinit) struct buffer name = {0};
    describe_subject(list->key, &row->subject, &name);
    text_append_line(text, "%s", buffer_as_string(&name));
}

static void write_text(const struct top_list *list, const struct report_options *options, struct buffer *text)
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
    buffer_format(text, "\n\n%7s %7s %10ss  %s\n", "self", "total", noun_of(options), top_key_names[list->key]);
    size_t shown = report_rows_shown(options, list->rows.count);
    for (size_t i = 0; i < shown; i++)
        write_row(list, &list->rows.items[i], text);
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

void report_write(const struct view_inputs *view, enum top_key key, struct report_options *options, struct buffer *text)
{
    CLEANUP(top_list_deinit) struct top_list list = {.key = key};
    top_list_build(&list, &view->stacks);
    options->weight_is_time = view->weighing.unit == UNIT_NANOSECONDS;
    VECTOR_EACH(stack, &view->stacks.stacks) {
        options->has_call_chains |= !stack->series || stack->series->event.has_call_chains;
        if (stack->series)
            report_add_event(options, stack->series);
    }
    (options->as_json ? write_json : write_text)(&list, options, text);
}
