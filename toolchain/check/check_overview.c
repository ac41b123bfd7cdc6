#include "toolchain/check/check_overview.h"

#include "base/text.h"
#include "emit/text/json.h"

enum {
    MOST_LISTED = 10
};

static const struct {
    const char *key, *samples_key, *title;
} problems[CHECK_PROBLEM_COUNT] = {
    [CHECK_MISSING] = {"missing", "missing_samples", "Missing"},
    [CHECK_STALE] = {"stale", "stale_samples", "Stale"},
    [CHECK_NO_DEBUG_INFO] = {"no_debug_info", "no_debug_info_samples", "Without debug info"},
    [CHECK_IGNORED] = {"ignored", "ignored_samples", "Ignored by the compiler"},
};

static void write_json(const struct check_report *report, struct buffer *text)
{
    struct json_object *root = json_new_object(), *lists[CHECK_PROBLEM_COUNT];
    json_set_number(root, "applied", share_of(report->applied, report->samples));
    json_set_count(root, "samples", report->samples);
    json_set_count(root, "applied_samples", report->applied);
    for (size_t i = 0; i < CHECK_PROBLEM_COUNT; i++)
        json_set_count(root, problems[i].samples_key, report->lost[i]);
    json_set_count(root, "needs_flags_samples", report->needs_flags);
    json_set_count(root, "line_zero_samples", report->without_line);
    json_set_text(root, "other_program", report->other_program);
    for (size_t i = 0; i < CHECK_PROBLEM_COUNT; i++)
        lists[i] = json_set_array(root, problems[i].key);
    VECTOR_EACH(finding, &report->findings) {
        struct json_object *entry = json_append_object(lists[finding->problem]);
        json_set_text(entry, "name", finding->name);
        json_set_count(entry, "samples", finding->samples);
        json_set_number(entry, "share", share_of(finding->samples, report->samples));
        json_set_text(entry, "reason", finding->reason);
    }
    json_finish(root, text);
}

static void write_problem(const struct check_report *report, enum check_problem problem, struct buffer *text)
{
    buffer_format(text, "\n%s: %s\n", problems[problem].title,
                  text_of_share(share_of(report->lost[problem], report->samples)).text);
    size_t count = 0;
    VECTOR_EACH(finding, &report->findings) {
        if (finding->problem != problem || count++ >= MOST_LISTED)
            continue;
        struct short_text share = text_of_share(share_of(finding->samples, report->samples));
        if (problem == CHECK_STALE || problem == CHECK_IGNORED)
            text_append_line(text, "  %6s  %s (%s)", share.text, finding->name, finding->reason);
        else
            text_append_line(text, "  %6s  %s", share.text, finding->name);
    }
    if (count > MOST_LISTED)
        buffer_format(text, "  and %s more, which --json lists\n", text_of_count(count - MOST_LISTED).text);
}

void check_overview_write(const struct check_report *report, bool as_json, struct buffer *text)
{
    if (as_json) {
        write_json(report, text);
        return;
    }
    buffer_format(text, "Applied: %s (%s of %s samples)\n",
                  text_of_share(share_of(report->applied, report->samples)).text, text_of_count(report->applied).text,
                  text_of_count(report->samples).text);
    if (report->other_program)
        text_append_line(text, "Made from another program: %s", report->other_program);
    if (report->needs_flags)
        buffer_format(text, "Only with 'hotfeed flags --use': %s, in code that the compiler makes itself\n",
                      text_of_share(share_of(report->needs_flags, report->samples)).text);
    if (report->without_line)
        buffer_format(text, "Not counted: %s sample%s on line 0, which no build can use\n",
                      COUNTED(report->without_line));
    for (enum check_problem problem = 0; problem < CHECK_PROBLEM_COUNT; problem++)
        if (report->lost[problem])
            write_problem(report, problem, text);
}
