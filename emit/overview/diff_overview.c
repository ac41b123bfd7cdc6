#include "emit/overview/diff_overview.h"

#include "base/file.h"
#include "base/text.h"
#include "emit/text/json.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_ROWS = 20
};

static const double NANOSECONDS_PER_SECOND = 1e9;
static const char *const VERDICT_KEYS[] = {
    [VERDICT_ALIKE] = "alike", [VERDICT_DIFFERENT] = "different", [VERDICT_TOO_FEW_SAMPLES] = "too_few_samples"};

static const char *const TIME_NAMES[] = {
    [TIME_CPU] = "CPU time", [TIME_OFF_CPU] = "wait time", [TIME_WALL] = "wall time"};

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

static void set_times(struct json_object *parent, const char *key, const double *time)
{
    if (isnan(time[SIDE_A])) {
        json_set_text(parent, key, NULL);
        return;
    }
    struct json_object *object = json_set_object(parent, key);
    json_set_number(object, "a", time[SIDE_A]);
    json_set_number(object, "b", time[SIDE_B]);
}

/* `cpu_time` never holds another kind of time. */
static void set_time_of_shares(struct json_object *parent, const struct comparison *comparison, const double *share)
{
    double time[] = {comparison_time(comparison, SIDE_A, share[SIDE_A]),
                     comparison_time(comparison, SIDE_B, share[SIDE_B])};
    set_times(parent, "time", time);
    set_times(parent, "cpu_time", comparison->time_kind == TIME_CPU ? time : (double[]){NAN, NAN});
}

static void set_shares(struct json_object *root, const char *key, const struct comparison *comparison,
                       const moved_list *list)
{
    struct json_object *array = json_set_array(root, key);
    VECTOR_EACH(moved, list)
        set_time_of_shares(append_moved(array, moved), comparison, moved->value);
}

static void write_json_times(struct json_object *root, const struct comparison *comparison, const struct diff_run *runs)
{
    json_set_text(root, "time_basis", runs->work > 0 ? "per request" : "in all");
    json_set_text(root, "time_kind", view_time_name(comparison->time_kind));
    set_time_of_shares(root, comparison, (double[]){1, 1});
    struct json_object *array = json_set_array(root, "times");
    VECTOR_EACH(timed, &comparison->moved_times) {
        struct json_object *entry = json_append_object(array);
        json_set_text(entry, "function", timed->function);
        set_times(entry, "self", timed->self);
        set_times(entry, "total", comparison->has_totals ? timed->total : (double[]){NAN, NAN});
    }
}

static double known_or_nan(double amount)
{
    return amount > 0 ? amount : (double)NAN;
}

static void write_json_moves(struct json_object *root, const struct comparison *comparison)
{
    set_shares(root, "functions", comparison, &comparison->moved_functions);
    json_set_flag(root, "totals_compared", comparison->has_totals);
    set_shares(root, "totals", comparison, &comparison->moved_totals);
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
    json_set_text(root, "compared_by", comparison->by_stacks ? "stack" : comparison->by_lines ? "line" : "function");
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++) {
        struct json_object *run = json_set_object(root, side == SIDE_A ? "a" : "b");
        json_set_text(run, "path", runs[side].path);
        json_set_text(run, "kind", runs[side].kind);
        json_set_text(run, "source", runs[side].source);
        json_set_number(run, "samples", round(comparison->sides[side].samples));
        json_set_flag(run, "samples_are_guessed", runs[side].samples_are_guessed);
        json_set_number(run, "cpu_nanoseconds",
                        known_or_nan(comparison->time_kind == TIME_CPU ? comparison->sides[side].time : 0));
        json_set_number(run, "duration_seconds", known_or_nan((double)runs[side].duration / NANOSECONDS_PER_SECOND));
    }
    write_json_moves(root, comparison);
    write_json_times(root, comparison, runs);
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

static struct short_text text_of_time(double nanoseconds, bool is_signed)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct short_text text = {"0"};
    size_t unit = 0;
    double amount = nanoseconds;
    for (; unit + 1 < COUNT_OF(units) && fabs(amount) >= 999.5; unit++)
        amount /= 1000;
    const char *sign = is_signed && amount > 0 ? "+" : "";
    if (fabs(amount) >= 0.005)
        snprintf(text.text, sizeof text.text, "%s%.*f %s", sign, fabs(amount) < 9.995 ? 2 : fabs(amount) < 99.95,
                 amount, units[unit]);
    return text;
}

static void write_rest(size_t count, struct buffer *text)
{
    if (count > MOST_ROWS)
        buffer_format(text, "  and %s more, which --json lists\n", text_of_count(count - MOST_ROWS).text);
}

/* `timed` is the comparison, if the values are shares that stand for times, and else NULL. */
static void write_moves(const moved_list *list, const char *title, const struct comparison *timed, struct buffer *text)
{
    if (!list->count) {
        buffer_format(text, "\nNo %s moved by more than the noise.\n", title);
        return;
    }
    buffer_format(text, "\nEach %s that moved by more than the noise:\n%8s%8s%8s%8s", title, "A", "B", "change",
                  "noise");
    buffer_text(text, timed ? "     time A     time B\n" : "\n");
    for (const struct moved *moved = list->items; moved < list->items + MIN_OF(list->count, MOST_ROWS); moved++) {
        double a = 100 * moved->value[SIDE_A], b = 100 * moved->value[SIDE_B];
        buffer_format(text, "%7.1f%%%7.1f%%%+8.1f%8.1f", a, b, b - a, 100 * moved->noise);
        for (enum side side = SIDE_A; timed && side < SIDE_COUNT; side++)
            buffer_format(text, " %10s", text_of_time(comparison_time(timed, side, moved->value[side]), false).text);
        buffer_text(text, "  ");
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
    write_rest(list->count, text);
}

static void write_time_change(const double *time, struct buffer *text)
{
    buffer_format(text, " %10s %10s %10s", text_of_time(time[SIDE_A], false).text,
                  text_of_time(time[SIDE_B], false).text, text_of_time(time[SIDE_B] - time[SIDE_A], true).text);
}

static void write_moved_times(const struct comparison *comparison, const struct diff_run *runs, struct buffer *text)
{
    size_t count = comparison->moved_times.count;
    buffer_format(text, "\n%s function's %s%s%s moved by more than the noise%s\n", count ? "Each" : "No",
                  TIME_NAMES[comparison->time_kind], runs->work > 0 ? " per request" : "", count ? " that" : "",
                  count ? ":" : ".");
    if (!count)
        return;
    buffer_format(text, "%11s%11s%11s", "self A", "self B", "change");
    buffer_text(text, comparison->has_totals ? "    total A    total B     change\n" : "\n");
    for (size_t i = 0; i < MIN_OF(count, MOST_ROWS); i++) {
        const struct timed_function *timed = &comparison->moved_times.items[i];
        write_time_change(timed->self, text);
        if (comparison->has_totals)
            write_time_change(timed->total, text);
        text_append_line(text, "  %s", timed->function);
    }
    write_rest(count, text);
}

/* A longer recording of a server has more CPU time, and is no slower for that. */
static void write_whole_time(const struct comparison *comparison, const struct diff_run *runs, struct buffer *text)
{
    double a = comparison_time(comparison, SIDE_A, 1), b = comparison_time(comparison, SIDE_B, 1);
    const char *name = TIME_NAMES[comparison->time_kind];
    buffer_format(text, "%s%-*s%s in A and %s in B%s, %+.1f%%\n", name, 13 - (int)strlen(name), ":",
                  text_of_time(a, false).text, text_of_time(b, false).text, runs->work > 0 ? " per request" : "",
                  100 * (b / a - 1));
    double in_a = (double)runs[SIDE_A].duration, in_b = (double)runs[SIDE_B].duration;
    if (runs->work <= 0 && fmin(in_a, in_b) > 0 && fmax(in_a, in_b) > 1.1 * fmin(in_a, in_b))
        buffer_format(text, "%13srecorded over %s and %s; unless both did the same work, give --work\n", "",
                      text_of_time(in_a, false).text, text_of_time(in_b, false).text);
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
                  comparison->by_stacks  ? "call stack"
                  : comparison->by_lines ? "source line"
                                         : "function");
    buffer_format(text, "noise floor: %s; two runs of one workload rarely score less\n",
                  text_of_share(comparison->noise_floor).text);
    write_verdict(comparison, text);
    if (comparison->verdict != VERDICT_DIFFERENT && comparison->moved_totals.count)
        buffer_format(text, "%13sThat goes by functions' own shares; some totals have moved.\n", "");
    const struct comparison *timed = comparison_has_times(comparison) ? comparison : NULL;
    if (timed)
        write_whole_time(comparison, runs, text);
    write_moves(&comparison->moved_functions, "function's share", timed, text);
    if (comparison->has_totals)
        write_moves(&comparison->moved_totals, "function's total share", timed, text);
    if (timed)
        write_moved_times(comparison, runs, text);
    if (comparison->branches_compared)
        write_moves(&comparison->moved_branches, "branch's taken ratio", NULL, text);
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
