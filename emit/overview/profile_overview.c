#include "emit/overview/profile_overview.h"

#include "base/text.h"
#include "emit/profile/llvm_order.h"
#include "emit/profile/llvm_text.h"
#include "emit/text/json.h"
#include "profile/edits/source_marks.h"

enum {
    MOST_FUNCTIONS_SHOWN = 20
};

static const char *const kind_names[] = {
    [PROFILE_LINES] = "lines", [PROFILE_PROBES] = "probes", [PROFILE_FLOW_SENSITIVE] = "flow-sensitive"};

static const char *const context_names[] = {
    [CONTEXTS_NONE] = "none", [CONTEXTS_FLAT] = "flat", [CONTEXTS_PREINLINED] = "pre-inlined"};

struct overview {
    const struct profile *profile;
    enum profile_format format;
    uint64_t total;
    function_list top;
};

static void write_json(const struct overview *overview, struct buffer *text)
{
    struct json_object *root = json_new_object();
    json_set_text(root, "kind", "profile");
    json_set_text(root, "format", profile_format_names[overview->format]);
    if (consumer_is_gcc(overview->profile->consumer))
        json_set_count(root, "gcov_version", overview->profile->consumer);
    json_set_text(root, "profile_kind", kind_names[overview->profile->kind]);
    json_set_text(root, "contexts", context_names[overview->profile->contexts]);
    json_set_flag(root, "partial", overview->profile->is_partial);
    json_set_flag(root, "md5_names", overview->profile->has_md5_names);
    json_set_count(root, "samples", overview->total);
    struct profile_facts facts = overview->profile->facts;
    if (facts.samples)
        json_set_count(root, "recorded_samples", facts.samples);
    if (facts.correction)
        json_set_flag(root, "corrected", facts.correction == CORRECTION_MADE);
    json_set_count(root, "branch_entries", 0);
    json_set_count(root, "function_count", overview->profile->functions.count);
    json_set_count(root, "symbol_count", overview->profile->symbols.count);
    json_set_count(root, "source_mark_count", source_marks_count(overview->profile));
    struct json_object *array = json_set_array(root, "top_functions");
    VECTOR_EACH(function, &overview->top) {
        struct json_object *entry = json_append_object(array);
        json_set_text(entry, "name", (*function)->name);
        if (overview->profile->contexts == CONTEXTS_FLAT) {
            CLEANUP(buffer_deinit) struct buffer context = {0};
            llvm_text_context(*function, &context);
            json_set_text(entry, "context", buffer_as_string(&context));
        }
        json_set_count(entry, "samples", (*function)->total);
        json_set_count(entry, "head_samples", (*function)->head);
        json_set_number(entry, "share", share_of((*function)->total, overview->total));
    }
    json_finish(root, text);
}

static void write_lines(const struct overview *overview, struct buffer *text)
{
    const struct profile *profile = overview->profile;
    buffer_format(text, "Profile:        %s\n", profile_format_names[overview->format]);
    if (consumer_is_gcc(profile->consumer))
        buffer_format(text, "Version:        %u\n", profile->consumer);
    buffer_format(text, "Kind:           %s%s%s\n", kind_names[profile->kind], profile->is_partial ? ", partial" : "",
                  profile->has_md5_names ? ", MD5 names" : "");
    if (profile->contexts != CONTEXTS_NONE)
        buffer_format(text, "Contexts:       %s\n", context_names[profile->contexts]);
    buffer_format(text, "Samples:        %s\n", text_of_count(overview->total).text);
    if (profile->facts.samples)
        buffer_format(text, "Made from:      %s %s%s\n", text_of_count(profile->facts.samples).text,
                      profile->facts.from_stacks ? "branch stack" : "timer sample",
                      text_plural(profile->facts.samples));
    if (profile->facts.correction)
        buffer_format(text, "Counts:         %s\n", profile->facts.correction == CORRECTION_MADE ? "corrected" : "raw");
    buffer_format(text, "Functions:      %s\n", text_of_count(profile->functions.count).text);
    if (profile->symbols.count)
        buffer_format(text, "Listed symbols: %s\n", text_of_count(profile->symbols.count).text);
    size_t marks = source_marks_count(profile);
    if (marks)
        buffer_format(text, "Source marks:   %s, by which it follows edits\n", text_of_count(marks).text);
    else if (profile->kind != PROFILE_PROBES)
        buffer_text(text, "Source marks:   none, so it cannot follow edits\n");
    if (overview->top.count)
        buffer_format(text, "\n%15s  %6s  %12s  Function\n", "Samples", "Share", "Head");
    VECTOR_EACH(function, &overview->top) {
        buffer_format(text, "%15s  %6s  %12s  ", text_of_count((*function)->total).text,
                      text_of_share(share_of((*function)->total, overview->total)).text,
                      text_of_count((*function)->head).text);
        CLEANUP(buffer_deinit) struct buffer name = {0};
        llvm_text_context(*function, &name);
        text_append_line(text, "%s", buffer_as_string(&name));
    }
    if (overview->top.count < profile->functions.count)
        buffer_format(text, "%39sand %s more\n", "",
                      text_of_count(profile->functions.count - overview->top.count).text);
}

void profile_overview_write(const struct profile *profile, enum profile_format format, bool as_json,
                            struct buffer *text)
{
    struct overview overview = {.profile = profile, .format = format, .total = profile_total(profile)};
    llvm_order_functions(profile, &overview.top);
    overview.top.count = MIN_OF(overview.top.count, MOST_FUNCTIONS_SHOWN);
    if (as_json)
        write_json(&overview, text);
    else
        write_lines(&overview, text);
    VECTOR_DEINIT(&overview.top);
}
