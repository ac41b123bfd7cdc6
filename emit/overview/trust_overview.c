#include "emit/overview/trust_overview.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>

enum {
    MOST_ROWS = 20
};

static double seconds_of(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

static const char *role_of(const struct phases *phases, size_t index)
{
    if (phases->steadiness == STEADY_NEVER)
        return "passing";
    return index < phases->first_steady ? "warm-up" : index == phases->first_steady ? "steady" : "later";
}

static void put_usage(const struct usage *usage, struct json_object *object)
{
    json_set_number(object, "seconds", seconds_of(usage->duration));
    for (enum usage_counter counter = 0; counter < USAGE_COUNTER_COUNT; counter++) {
        if (usage_has(usage, counter))
            json_set_count(object, usage_key(counter), usage->values[counter]);
        else
            json_set_text(object, usage_key(counter), NULL);
    }
}

static void put_counters(const struct trust *trust, struct json_object *root)
{
    const struct usage_series *series = &trust->usage;
    if (!series->intervals.count) {
        json_set_text(root, "counters", NULL);
        return;
    }
    struct json_object *counters = json_set_object(root, "counters"), *array = json_set_array(counters, "series");
    struct usage total = {0};
    VECTOR_EACH(interval, &series->intervals) {
        struct json_object *object = json_append_object(array);
        json_set_number(object, "start_seconds", trust_counter_seconds(trust, total.duration));
        usage_add(&total, interval);
        json_set_number(object, "end_seconds", trust_counter_seconds(trust, total.duration));
        put_usage(interval, object);
    }
    put_usage(&total, json_set_object(counters, "total"));
}

static void put_phases(const struct phases *phases, struct json_object *root)
{
    static const char *const evidences[] = {
        [EVIDENCE_CODE] = "code", [EVIDENCE_PAGE_FAULTS] = "page_faults", [EVIDENCE_CYCLES] = "cycles_per_instruction"};
    static const char *const verdicts[] = {[STEADY_NO_TIMES] = "no_times",
                                           [STEADY_FEW_SAMPLES] = "few_samples",
                                           [STEADY_THROUGHOUT] = "throughout",
                                           [STEADY_AFTER_WARMUP] = "after_warmup",
                                           [STEADY_NEVER] = "never"};
    struct json_object *array = json_set_array(root, "phases");
    for (size_t i = 0; i < phases->list.count; i++) {
        const struct phase *phase = &phases->list.items[i];
        struct json_object *object = json_append_object(array);
        json_set_number(object, "start_seconds", phase->start);
        json_set_number(object, "end_seconds", phase->end);
        json_set_count(object, "samples", phase->samples);
        json_set_text(object, "role", role_of(phases, i));
        json_set_text(object, "evidence", evidences[phase->evidence]);
        json_set_number(object, "change", phase->change);
    }
    bool is_reached = phases->steadiness == STEADY_THROUGHOUT || phases->steadiness == STEADY_AFTER_WARMUP;
    struct json_object *steady = json_set_object(root, "steady_state");
    json_set_text(steady, "verdict", verdicts[phases->steadiness]);
    json_set_number(steady, "start_seconds", is_reached ? phases_warmup(phases) : (double)NAN);
}

void trust_overview_put(const struct trust *trust, struct json_object *root)
{
    put_counters(trust, root);
    put_phases(&trust->phases, root);
}

void sufficiency_put(const struct sufficiency *sufficiency, struct json_object *root)
{
    struct json_object *object = json_set_object(root, "sufficiency");
    json_set_flag(object, "enough", sufficiency->is_enough);
    json_set_count(object, "samples", sufficiency->samples);
    json_set_number(object, "agreement", sufficiency->agreement);
    json_set_number(object, "factor", sufficiency->factor);
    json_set_number(object, "more_seconds", sufficiency->more_seconds);
    json_set_flag(object, "lower_bound", sufficiency->is_lower_bound);
}

static struct short_text text_of_value(const struct usage *usage, enum usage_counter counter)
{
    struct short_text text = {"-"};
    uint64_t value = usage->values[counter];
    if (!usage_has(usage, counter))
        return text;
    if (counter == USAGE_CPU_TIME)
        snprintf(text.text, sizeof text.text, "%.2f s", seconds_of(value));
    else if (counter == USAGE_RESIDENT_BYTES)
        snprintf(text.text, sizeof text.text, "%.1f MiB", (double)value / (1 << 20));
    else if (value >= 10000000000)
        snprintf(text.text, sizeof text.text, "%.1f G", (double)value / 1e9);
    else if (value >= 10000000)
        snprintf(text.text, sizeof text.text, "%.1f M", (double)value / 1e6);
    else
        text = text_of_count(value);
    return text;
}

static void write_row(const struct usage *usage, uint64_t columns, struct buffer *text)
{
    for (enum usage_counter counter = 0; counter < USAGE_COUNTER_COUNT; counter++)
        if (columns >> counter & 1)
            buffer_format(text, " %12s", text_of_value(usage, counter).text);
    buffer_u8(text, '\n');
}

static void write_times(double start, double end, struct buffer *text)
{
    /* Adding zero takes the sign off a time that rounds to nothing. */
    buffer_format(text, "%10.2f s %10.2f s", round(100 * start) / 100 + 0.0, round(100 * end) / 100 + 0.0);
}

static void write_counters(const struct trust *trust, struct buffer *text)
{
    const struct usage_series *series = &trust->usage;
    static const char *const titles[USAGE_COUNTER_COUNT] = {"CPU time",     "Switches", "Page faults", "Resident",
                                                            "Instructions", "Cycles",   "Cache misses"};
    size_t count = series->intervals.count, per_row = (count + MOST_ROWS - 1) / MOST_ROWS;
    if (!count)
        return;
    uint64_t columns = 0;
    VECTOR_EACH(interval, &series->intervals)
        columns |= interval->measured;
    buffer_format(text, "\n%12s %12s", "From", "Until");
    for (enum usage_counter counter = 0; counter < USAGE_COUNTER_COUNT; counter++)
        if (columns >> counter & 1)
            buffer_format(text, " %12s", titles[counter]);
    buffer_u8(text, '\n');
    struct usage total = {0};
    for (size_t first = 0; first < count; first += per_row) {
        struct usage row = {0};
        for (size_t i = first; i < MIN_OF(first + per_row, count); i++)
            usage_add(&row, &series->intervals.items[i]);
        double start = trust_counter_seconds(trust, total.duration);
        usage_add(&total, &row);
        write_times(start, trust_counter_seconds(trust, total.duration), text);
        write_row(&row, columns, text);
    }
    if (count > 1) {
        buffer_format(text, "%25s", "in all");
        write_row(&total, columns, text);
    }
    if (trust_counter_seconds(trust, 0) <= -0.005)
        buffer_format(text, "%4sTimes count from the first sample, as --from and --to do.\n", "");
}

static void write_phases(const struct phases *phases, struct buffer *text)
{
    if (phases->list.count < 2)
        return;
    buffer_format(text, "\n%12s %12s %12s  Phase\n", "From", "Until", "Samples");
    for (size_t i = 0; i < phases->list.count; i++) {
        const struct phase *phase = &phases->list.items[i];
        write_times(phase->start, phase->end, text);
        buffer_format(text, " %12s  %s", text_of_count(phase->samples).text, role_of(phases, i));
        if (phase->evidence == EVIDENCE_CODE)
            buffer_format(text, ": %.0f%% of samples move to other code", 100 * phase->change);
        else if (phase->evidence != EVIDENCE_NONE)
            buffer_format(text, ": %s", phase_evidence_text(phase->evidence));
        buffer_u8(text, '\n');
    }
}

static void write_steadiness(const struct phases *phases, struct buffer *text)
{
    static const char *const verdicts[] = {
        [STEADY_NO_TIMES] = "unknown: the samples have no times",
        [STEADY_FEW_SAMPLES] = "unknown: too few samples",
        [STEADY_THROUGHOUT] = "from the start",
        [STEADY_NEVER] = "not reached: the sampled code keeps changing",
    };
    buffer_format(text, "\n%-16s", "Steady state:");
    if (phases->steadiness == STEADY_AFTER_WARMUP)
        buffer_format(text, "from %.2f s; --skip-warmup drops what comes before\n", phases_warmup(phases));
    else
        buffer_format(text, "%s\n", verdicts[phases->steadiness]);
}

char *sufficiency_reason(const struct sufficiency *sufficiency)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_format(&text, "two halves of %s %s%s would agree to %.0f%%", text_of_count(sufficiency->samples).text,
                  sufficiency->noun, text_plural(sufficiency->samples), floor(100 * sufficiency->agreement));
    if (100 * sufficiency->agreement < (double)SUFFICIENT_AGREEMENT_PERCENT)
        buffer_format(&text, ", and %d%% is wanted", SUFFICIENT_AGREEMENT_PERCENT);
    else if (!sufficiency->is_enough)
        buffer_text(&text, ", but so few can agree by chance");
    return string_copy(buffer_as_string(&text));
}

char *sufficiency_advice(const struct sufficiency *sufficiency)
{
    const char *bound = sufficiency->is_lower_bound ? "at least" : "about";
    double seconds = ceil(sufficiency->more_seconds), factor = sufficiency->factor;
    AUTO_FREE char *times =
        factor < 10 ? string_format("%.1f", ceil(10 * factor) / 10) : string_format("%.0f", ceil(factor));
    if (isnan(seconds))
        return string_format("Record %s %s times as long.", bound, times);
    return string_format("Record %s %.0f %s longer: %s times as long.", bound, seconds < 120 ? seconds : seconds / 60,
                         seconds < 120 ? "s" : "minutes", times);
}

void sufficiency_write(const struct sufficiency *sufficiency, struct buffer *text)
{
    buffer_format(text, "%-16s%s; ", "Enough samples:", sufficiency->is_enough ? "yes" : "no");
    if (!sufficiency->samples) {
        buffer_text(text, "give the program a few seconds of real work\n");
        return;
    }
    AUTO_FREE char *reason = sufficiency_reason(sufficiency), *advice = sufficiency_advice(sufficiency);
    buffer_format(text, "%s\n", reason);
    if (!sufficiency->is_enough)
        buffer_format(text, "%16s%s\n", "", advice);
}

void trust_overview_write(const struct trust *trust, struct buffer *text)
{
    write_counters(trust, text);
    write_phases(&trust->phases, text);
    write_steadiness(&trust->phases, text);
}
