#include "verify/check_text.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define ROW "  %-15s"

static void append_message(struct buffer *text, const char *title, const char *message, const char *folder)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    const char *hidden = strlen(folder) > 1 ? strstr(message, folder) : NULL;
    for (; hidden; message = hidden + strlen(folder), hidden = strstr(message, folder))
        buffer_format(&line, "%.*s$TMPDIR", (int)(hidden - message), message);
    text_append_line(text, ROW "%s%s", title, buffer_as_string(&line), message);
}

static void append_event(struct buffer *text, const struct planned_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    text_append_line(text,
                     ROW "%s: type %" PRIu32 ", config 0x%" PRIx64 ", %s %s, precise %d, fields 0x%" PRIx64
                         ", branches 0x%" PRIx64,
                     "event", event->name, attr->type, (uint64_t)attr->config, attr->freq ? "frequency" : "period",
                     text_of_count(attr->sample_period).text, (int)attr->precise_ip, (uint64_t)attr->sample_type,
                     (uint64_t)attr->branch_sample_type);
}

static void append_samples(struct buffer *text, const struct source_check *check)
{
    const struct judgement *judgement = &check->judgement;
    buffer_format(text, ROW "%s", "samples", text_of_count(judgement->samples).text);
    if (judgement->branch_entries)
        buffer_format(text, ", of %.1f branches each", share_of(judgement->branch_entries, judgement->samples));
    text_append_line(text, "; lost %s, throttled %s time%s",
                     text_of_count(check->tally.lost_in_rings + check->tally.lost_in_hardware).text,
                     COUNTED(check->tally.throttles));
}

static struct short_text text_of_error(enum measure measure, double error)
{
    struct short_text result = {"missing"};
    if (measure != MEASURE_WORST_LINE)
        snprintf(result.text, sizeof result.text, "%.1f%%", 100 * error);
    else if (isfinite(error))
        snprintf(result.text, sizeof result.text, "%.2fx", error);
    return result;
}

static void append_errors(struct buffer *text, const struct judgement *judgement)
{
    static const char *const titles[] = {[MEASURE_LINES] = "line counts",
                                         [MEASURE_WORST_LINE] = "worst line",
                                         [MEASURE_CALLS] = "call counts",
                                         [MEASURE_UNFIT] = "impossible"};
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        buffer_format(text, ROW "%-8s %s %s", titles[measure], text_of_error(measure, judgement->errors[measure]).text,
                      judgement_exceeds(judgement, measure) ? "OVER the limit of" : "limit",
                      text_of_error(measure, judgement->limits[measure]).text);
        if (measure == MEASURE_WORST_LINE)
            buffer_format(text, ", at %s", judgement->worst_line);
        buffer_text(text, "\n");
    }
}

void check_text_append(struct buffer *text, const char *title, const struct source_check *check, const char *folder)
{
    static const char *const outcomes[] = {[CHECK_ABSENT] = "absent",
                                           [CHECK_FAILED] = "FAILED",
                                           [CHECK_WRONG] = "WRONG",
                                           [CHECK_RIGHT] = "right",
                                           [CHECK_INTERRUPTED] = "interrupted"};
    text_append_line(text, "%-17s%s", title, outcomes[check->outcome]);
    if (check->reason)
        append_message(text, "reason", check->reason->message, folder);
    if (*check->plan.description)
        text_append_line(text, ROW "%s", "source", check->plan.description);
    VECTOR_EACH(event, &check->plan.events)
        append_event(text, event);
    if (check->judgement.limits)
        append_samples(text, check);
    if (check->judgement.limits && !check->reason)
        append_errors(text, &check->judgement);
    VECTOR_EACH(warning, &check->warnings.list)
        append_message(text, "warning", (*warning)->message, folder);
}
