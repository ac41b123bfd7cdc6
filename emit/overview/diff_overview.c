#include "emit/overview/diff_overview.h"

#include "base/file.h"
#include "base/text.h"
#include "emit/text/json.h"

#include <math.h>

enum {
    MOST_ROWS = 20
};

static const double NANOSECONDS_PER_SECOND = 1e9;
static const char *const VERDICT_KEYS[] = {
    [VERDICT_ALIKE] = "alike", [VERDICT_DIFFERENT] = "different", [VERDICT_TOO_FEW_SAMPLES] = "too_few_samples"};

static bool has_counter(const struct diff_run *runs, enum usage_counter counter)
{
    return usage_has(&runs[SIDE_A].usage, counter) && usage_has(&runs[SIDE_B].usage, counter);
}

/* Without the amount of work, only rates can be compared: runs differ in length. */
static const char *divisor_name(const struct diff_run *runs, enum usage_counter counter)
{
    if (counter == USAGE_RESIDENT_BYTES)
        return "peak";
    return runs->work > 0 ? "per request" : counter == USAGE_CPU_TIME ? "per second" : "per CPU second";
}

static double counter_value(const struct diff_run *run, enum usage_counter counter)
{
    double value = (double)run->usage.values[counter];
    if (counter == USAGE_RESIDENT_BYTES)
        return value;
    uint64_t time = counter == USAGE_CPU_TIME ? run->usage.duration : run->usage.values[USAGE_CPU_TIME];
    return run->work > 0 ? value / run->work : time ? value * NANOSECONDS_PER_SECOND / (double)time : 0;
}

static struct json_object *append_moved(struct json_object *list, const struct moved *moved)
{
    struct json_object *entry = json_append_object(list);
    json_set_text(entry, "function", moved->function);
    json_set_number(entry, "a", moved->value[SIDE_A]);
    json_set_number(entry, "b", moved->value[SIDE_B]);
    json_set_number(entry, "noise", moved->noise);
    return entry;
}

static void write_json_moves(struct json_object *root, const struct comparison *comparison)
{
    struct json_object *functions = json_set_array(root, "functions");
    VECTOR_EACH(moved, &comparison->moved_functions)
        append_moved(functions, moved);
    json_set_count(root, "branches_compared", comparison->branches_compared);
    struct json_object *branches = json_set_array(root, "branches");
    VECTOR_EACH(moved, &comparison->moved_branches) {
        struct json_object *entry = append_moved(branches, moved);
        json_set_text(entry, "file", *moved->file ? moved->file : NULL);
        json_set_count(entry, "line", moved->line);
        json_set_count(entry, "target_line", moved->target_line);
    }
}

static void write_json(const struct comparison *comparison, const struct diff_run *runs,
                       const struct warnings *warnings, struct buffer *text)
{
    struct json_object *root = json_new_object();
    json_set_number(root, "similarity", comparison->similarity);
    json_set_number(root, "noise_floor", comparison->noise_floor);
    json_set_text(root, "verdict", VERDICT_KEYS[comparison->verdict]);
    json_set_number(root, "resolution", comparison->resolution);
    json_set_flag(root, "paths_differ", comparison->paths_differ);
    json_set_text(root, "compared_by", comparison->by_lines ? "line" : "function");
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++) {
        struct json_object *run = json_set_object(root, side == SIDE_A ? "a" : "b");
        json_set_text(run, "path", runs[side].path);
        json_set_text(run, "kind", runs[side].kind);
        json_set_text(run, "source", runs[side].source);
        json_set_number(run, "samples", round(comparison->sides[side].samples));
        json_set_flag(run, "samples_are_guessed", runs[side].samples_are_guessed);
    }
    write_json_moves(root, comparison);
    struct json_object *counters = json_set_array(root, "counters");
    for (enum usage_counter counter = 0; counter < USAGE_COUNTER_COUNT; counter++) {
        if (!has_counter(runs, counter))
            continue;
        struct json_object *entry = json_append_object(counters);
        json_set_text(entry, "name", usage_key(counter));
        json_set_text(entry, "basis", divisor_name(runs, counter));
        json_set_number(entry, "a", counter_value(&runs[SIDE_A], counter));
        json_set_number(entry, "b", counter_value(&runs[SIDE_B], counter));
    }
    struct json_object *list = json_set_array(root, "warnings");
    VECTOR_EACH(warning, &warnings->list)
        json_set_text(json_append_object(list), "message", (*warning)->message);
    json_finish(root, text);
}

static void write_moves(const moved_list *list, const char *title, struct buffer *text)
{
    if (!list->count) {
        buffer_format(text, "\nNo %s moved by more than the noise.\n", title);
        return;
    }
    buffer_format(text, "\nEach %s that moved by more than the noise:\n%8s%8s%8s%8s\n", title, "A", "B", "change",
                  "noise");
    for (const struct moved *moved = list->items; moved < list->items + MIN_OF(list->count, MOST_ROWS); moved++) {
        double a = 100 * moved->value[SIDE_A], b = 100 * moved->value[SIDE_B];
        buffer_format(text, "%7.1f%%%7.1f%%%+8.1f%8.1f  ", a, b, b - a, 100 * moved->noise);
        text_append_printable(text, moved->function);
        if (moved->line) {
            buffer_text(text, " at ");
            text_append_printable(text, path_base_name(moved->file));
            buffer_format(text, ":%u", moved->line);
        }
        if (moved->target_line)
            buffer_format(text, ", to line %u", moved->target_line);
        buffer_text(text, "\n");
    }
    if (list->count > MOST_ROWS)
        buffer_format(text, "  and %s more, which --json lists\n", text_of_count(list->count - MOST_ROWS).text);
}

static void write_counters(const struct diff_run *runs, struct buffer *text)
{
    if (runs[SIDE_A].usage.measured & runs[SIDE_B].usage.measured)
        buffer_format(text, "\nCounters:\n%16s%16s%8s\n", "A", "B", "change");
    for (enum usage_counter counter = 0; counter < USAGE_COUNTER_COUNT; counter++) {
        if (!has_counter(runs, counter))
            continue;
        double values[] = {counter_value(&runs[SIDE_A], counter), counter_value(&runs[SIDE_B], counter)};
        for (enum side side = SIDE_A; side < SIDE_COUNT; side++)
            if (values[side] >= 1000 && values[side] < 1e18)
                buffer_format(text, " %15s", text_of_count((uint64_t)round(values[side])).text);
            else
                buffer_format(text, " %15.3g", values[side]);
        if (values[SIDE_A] > 0)
            buffer_format(text, " %+6.0f%%", 100 * (values[SIDE_B] / values[SIDE_A] - 1));
        else
            buffer_format(text, "%8s", "");
        buffer_format(text, "  %s, %s\n", usage_key(counter), divisor_name(runs, counter));
    }
}

static void write_verdict(const struct comparison *comparison, struct buffer *text)
{
    buffer_text(text, "verdict:     ");
    if (comparison->verdict == VERDICT_TOO_FEW_SAMPLES)
        buffer_text(text, "too few samples to tell\n");
    else if (comparison->verdict == VERDICT_ALIKE)
        buffer_format(text, "alike; a move of %.0f%% between functions would have shown\n",
                      ceil(100 * comparison->resolution));
    else if (comparison->similarity < comparison->noise_floor)
        buffer_text(text, "different\n");
    else
        buffer_format(text, "different, going by %s\n",
                      comparison->paths_differ ? "the paths in the branch stacks" : "whole functions or by branches");
}

static void write_text(const struct comparison *comparison, const struct diff_run *runs, struct buffer *text)
{
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++) {
        const struct diff_run *run = &runs[side];
        uint64_t samples = (uint64_t)fmin(round(comparison->sides[side].samples), 1e18);
        buffer_format(text, "%-13s", side == SIDE_A ? "A:" : "B:");
        text_append_printable(text, run->path);
        buffer_format(text, " (%s%s%s, %s%s %s%s)\n", run->source ? run->source : "", run->source ? " " : "", run->kind,
                      run->samples_are_guessed ? "perhaps " : "", text_of_count(samples).text,
                      run->noun ? run->noun : "sample", text_plural(samples));
    }
    buffer_format(text, "similarity:  %s, by %s\n", text_of_share(comparison->similarity).text,
                  comparison->by_lines ? "source line" : "function");
    buffer_format(text, "noise floor: %s; two runs of one workload rarely score less\n",
                  text_of_share(comparison->noise_floor).text);
    write_verdict(comparison, text);
    write_moves(&comparison->moved_functions, "function's share", text);
    if (comparison->branches_compared)
        write_moves(&comparison->moved_branches, "branch's taken ratio", text);
    write_counters(runs, text);
}

void diff_overview_write(const struct comparison *comparison, const struct diff_run *runs,
                         const struct warnings *warnings, bool as_json, struct buffer *text)
{
    if (as_json)
        write_json(comparison, runs, warnings, text);
    else
        write_text(comparison, runs, text);
}
