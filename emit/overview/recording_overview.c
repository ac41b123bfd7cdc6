#include "emit/overview/recording_overview.h"

#include "base/text.h"
#include "emit/overview/trust_overview.h"
#include "emit/text/json.h"

#include <string.h>

enum {
    MOST_BINARIES_SHOWN = 20,
    MOST_ENTRIES_SHOWN = 20,
};

struct binary_total {
    uint64_t key, unused_key;
    const struct module *module;
    uint64_t samples, ranges;
};

struct overview {
    const struct input_outline *outline;
    const struct counts *counts;
    struct fingerprint common; /* what all recordings agree on */
    uint64_t samples, branch_entries;
    VECTOR(struct series) events;         /* those without samples last */
    VECTOR(struct binary_total) binaries; /* hottest first */
    enum sample_source source;
    struct sufficiency sufficiency;
    double seconds;
};

static void add_format(struct input_outline *outline, const char *format)
{
    outline->format = !outline->format || strcmp(outline->format, format) == 0 ? format : "joined";
}

void input_outline_add(struct input_outline *outline, const struct recording_info *info, struct trust trust)
{
    add_format(outline, info->format);
    VECTOR_PUSH(&outline->recordings, trust);
    VECTOR_EACH(event, &info->events) {
        VECTOR_PUSH(&outline->events, **event);
        VECTOR_LAST(&outline->events)->name =
            (*event)->name ? arena_string(&outline->stored.arena, (*event)->name) : NULL;
    }
}

void input_outline_add_file(struct input_outline *outline, const struct counts_file *file)
{
    add_format(outline, "counts");
    VECTOR_EACH(entry, &file->entries) {
        struct counts_entry bare = *entry;
        bare.frame.size = 0;
        bare.is_unpacked = false;
        counts_file_copy(&outline->stored, &bare);
    }
}

void input_outline_deinit(struct input_outline *outline)
{
    VECTOR_EACH(trust, &outline->recordings)
        trust_deinit(trust);
    VECTOR_DEINIT(&outline->recordings);
    VECTOR_DEINIT(&outline->events);
    counts_file_deinit(&outline->stored);
}

static int compare_hottest_first(const void *left, const void *right)
{
    const struct binary_total *a = left, *b = right;
    ORDER_BY(b->samples, a->samples);
    ORDER_BY(b->ranges, a->ranges);
    int order = strcmp(a->module->path, b->module->path);
    return order ? order : memcmp(&a->module->build_id, &b->module->build_id, sizeof a->module->build_id);
}

static void gather_binaries(struct overview *overview)
{
    AUTO_MAP MAP(struct binary_total) totals = {0};
    VECTOR_EACH(tally, &overview->counts->tallies) {
        struct binary_total *total = MAP_PUT(&totals, (uintptr_t)(*tally)->module, 0);
        total->module = (*tally)->module;
        add_to_count(&total->samples, (*tally)->series->event.is_member ? 0 : (*tally)->samples);
        add_to_count(&total->ranges, (*tally)->range_total);
    }
    VECTOR_APPEND(&overview->binaries, &totals);
    VECTOR_SORT(&overview->binaries, compare_hottest_first);
}

static void gather_events(struct overview *overview)
{
    VECTOR_EACH(series, &overview->counts->series)
        if (counts_is_first_of_kin(overview->counts, *series))
            VECTOR_PUSH(&overview->events, counts_whole_series(overview->counts, *series));
    VECTOR_EACH(series, &overview->events) {
        add_to_count(&overview->samples, series_own_samples(series));
        add_to_count(&overview->branch_entries, series->branch_entries);
    }
    VECTOR_EACH(event, &overview->outline->events)
        if (!counts_find_series(overview->counts, event))
            VECTOR_PUSH(&overview->events, (struct series){.event = *event});
    /* Branch stacks decide the source, though events without them are often recorded alongside. */
    VECTOR_EACH(series, &overview->events)
        if (overview->source == SOURCE_TIMER && (series->samples || !overview->counts->samples))
            overview->source = series->event.source;
}

static void put_events(const struct overview *overview, struct json_object *array)
{
    VECTOR_EACH(series, &overview->events) {
        struct json_object *event = json_append_object(array);
        json_set_text(event, "name", series->event.name);
        json_set_text(event, "source", sample_source_name(series->event.source));
        json_set_count(event, "samples", series_own_samples(series));
        if (series->event.is_member)
            json_set_count(event, "group_readings", series->samples);
        json_set_count(event, "branch_entries", series->branch_entries);
        json_set_count(event, "period", series->event.period);
        json_set_count(event, "frequency", series->event.frequency);
        json_set_count(event, "period_sum", series->period_sum);
        json_set_flag(event, "call_chains", series->event.has_call_chains);
    }
}

static void put_binaries(const struct overview *overview, struct json_object *array)
{
    static const char *const kinds[] = {
        [MODULE_FILE] = "file", [MODULE_UNMAPPED] = "unmapped", [MODULE_KERNEL] = "kernel", [MODULE_OTHER] = "other"};
    VECTOR_EACH(total, &overview->binaries) {
        const struct module *module = total->module;
        struct build_id_text id = build_id_format(&module->build_id);
        struct json_object *binary = json_append_object(array);
        json_set_text(binary, "path", module_shown_path(module));
        json_set_text(binary, "kind", kinds[module->kind]);
        json_set_text(binary, "build_id", module->build_id.size ? id.text : NULL);
        json_set_count(binary, "samples", total->samples);
        json_set_number(binary, "share", share_of(total->samples, overview->counts->samples));
        json_set_count(binary, "ranges", total->ranges);
    }
}

static void put_losses(const struct counts *counts, struct json_object *losses)
{
    json_set_count(losses, "lost_samples", counts->losses.lost_samples);
    json_set_count(losses, "throttles", counts->losses.throttles);
    json_set_count(losses, "skipped_lines", counts->losses.skipped_lines);
    json_set_count(losses, "damaged_records", counts->losses.damaged_records);
    json_set_flag(losses, "cut_short", counts->losses.cut_short);
    for (enum drop_reason reason = 0; reason < DROP_REASON_COUNT; reason++) {
        struct drop_description drop = counts_describe_drop(counts, reason);
        json_set_count(losses, drop.key, drop.count);
    }
}

static void put_entries(const struct counts_file *file, struct json_object *array)
{
    VECTOR_EACH(entry, &file->entries) {
        struct json_object *object = json_append_object(array), *labels = json_set_array(object, "labels");
        VECTOR_EACH(label, &entry->labels) {
            struct json_object *pair = json_append_object(labels);
            json_set_text(pair, "name", label->name);
            json_set_text(pair, "value", label->value);
        }
        json_set_count(object, "start_nanoseconds", entry->start);
        json_set_count(object, "end_nanoseconds", entry->end);
        json_set_count(object, "windows", entry->windows);
    }
}

/* Several recordings have no one time line, so each has its own counters and phases. */
static void put_parts(const struct input_outline *outline, struct json_object *root)
{
    size_t count = outline->recordings.count;
    if (outline->stored.entries.count || !count)
        put_entries(&outline->stored, json_set_array(root, "entries"));
    if (count)
        trust_overview_put(count == 1 ? outline->recordings.items : &(struct trust){0}, root);
    struct json_object *array = count > 1 ? json_set_array(root, "recordings") : NULL;
    for (size_t i = 0; array && i < count; i++)
        trust_overview_put(&outline->recordings.items[i], json_append_object(array));
}

static void write_json(const struct overview *overview, struct buffer *text)
{
    const struct fingerprint *common = &overview->common;
    struct json_object *root = json_new_object();
    json_set_text(root, "kind", overview->outline->recordings.count ? "recording" : "counts");
    json_set_text(root, "format", overview->outline->format);
    json_set_text(root, "source", sample_source_name(overview->source));
    json_set_count(root, "samples", overview->samples);
    json_set_count(root, "branch_entries", overview->branch_entries);
    json_set_count(root, "ranges", overview->counts->ranges);
    json_set_number(root, "duration_seconds", overview->seconds);
    json_set_text(root, "command", common->command_line);
    struct json_object *machine = json_set_object(root, "machine");
    json_set_text(machine, "host", common->host);
    json_set_text(machine, "architecture", common->architecture);
    json_set_text(machine, "cpu", common->cpu);
    json_set_text(machine, "kernel", common->kernel);
    put_events(overview, json_set_array(root, "events"));
    put_binaries(overview, json_set_array(root, "binaries"));
    put_losses(overview->counts, json_set_object(root, "losses"));
    put_parts(overview->outline, root);
    sufficiency_put(&overview->sufficiency, root);
    json_finish(root, text);
}

static void write_fact(struct buffer *text, const char *label, const char *value)
{
    if (value && *value)
        text_append_line(text, "%-16s%s", label, value);
}

static void write_samples(const struct overview *overview, struct buffer *text)
{
    uint64_t traces = 0;
    VECTOR_EACH(series, &overview->events)
        add_to_count(&traces, series->event.source == SOURCE_SOFTWARE ? series->samples : 0);
    buffer_format(text, "%-16s%s", "Samples:", text_of_count(overview->samples).text);
    if (traces)
        buffer_format(text, ", with %s trace%s among them", COUNTED(traces));
    buffer_u8(text, '\n');
}

static void write_facts(const struct overview *overview, struct buffer *text)
{
    static const char *const sources[] = {
        [SOURCE_TIMER] = "timer (addresses without branch stacks)",
        [SOURCE_HARDWARE] = "hardware (branch stacks from the CPU)",
        [SOURCE_SOFTWARE] = "software (computed branch stacks)",
    };
    const struct fingerprint *common = &overview->common;
    write_fact(text, "Recording:", overview->outline->format);
    write_fact(text, "Source:", sources[overview->source]);
    write_samples(overview, text);
    if (overview->branch_entries)
        write_fact(text, "Branch entries:", text_of_count(overview->branch_entries).text);
    if (overview->counts->duration)
        buffer_format(text, "%-16s%.*f s\n", "Duration:", overview->seconds < 0.01 ? 6 : 3, overview->seconds);
    write_fact(text, "Command:", common->command_line);
    write_fact(text, "Host:", common->host);
    write_fact(text, "Architecture:", common->architecture);
    write_fact(text, "CPU:", common->cpu);
    write_fact(text, "Kernel:", common->kernel);
}

static void write_events(const struct overview *overview, struct buffer *text)
{
    buffer_format(text, "\n%12s  Event\n", "Samples");
    VECTOR_EACH(series, &overview->events) {
        const struct event *event = &series->event;
        buffer_format(text, "%12s  ", text_of_count(series_own_samples(series)).text);
        text_append_printable(text, event->name && *event->name ? event->name : "(unnamed)");
        if (event->is_member)
            buffer_format(text, ", read at %s of its leader's samples", text_of_count(series->samples).text);
        else if (event->frequency)
            buffer_format(text, ", %s Hz", text_of_count(event->frequency).text);
        else if (event->period)
            buffer_format(text, ", period %s", text_of_count(event->period).text);
        buffer_format(text, "%s%s\n", series->branch_entries ? ", branch stacks" : "",
                      event->has_call_chains ? ", call chains" : "");
    }
}

static void write_binaries(const struct overview *overview, struct buffer *text)
{
    size_t shown = MIN_OF(overview->binaries.count, MOST_BINARIES_SHOWN);
    if (shown)
        buffer_format(text, "\n%12s  %6s  Binary\n", "Samples", "Share");
    for (size_t i = 0; i < shown; i++) {
        const struct binary_total *total = &overview->binaries.items[i];
        const struct module *module = total->module;
        buffer_format(text, "%12s  %6s  ", text_of_count(total->samples).text,
                      text_of_share(share_of(total->samples, overview->counts->samples)).text);
        text_append_printable(text, module->kind == MODULE_UNMAPPED ? "(unknown: the recording lists no mappings)"
                                                                    : module_shown_path(module));
        if (module->build_id.size)
            buffer_format(text, "  (build ID %s)", build_id_format(&module->build_id).text);
        buffer_u8(text, '\n');
    }
    if (shown < overview->binaries.count)
        buffer_format(text, "%22sand %s more, which --json lists\n", "",
                      text_of_count(overview->binaries.count - shown).text);
}

static void write_loss(struct buffer *text, uint64_t count, const char *noun, const char *rest)
{
    if (count)
        buffer_format(text, "%12s  %s%s %s\n", text_of_count(count).text, noun, text_plural(count), rest);
}

static void write_losses(const struct counts *counts, struct buffer *text)
{
    CLEANUP(buffer_deinit) struct buffer lines = {0};
    write_loss(&lines, counts->losses.lost_samples, "sample", "lost by the kernel");
    write_loss(&lines, counts->losses.throttles, "time", "throttled by the kernel");
    write_loss(&lines, counts->losses.skipped_lines, "line", "skipped as no record");
    write_loss(&lines, counts->losses.damaged_records, "record", "skipped as damaged");
    for (enum drop_reason reason = 0; reason < DROP_REASON_COUNT; reason++) {
        struct drop_description drop = counts_describe_drop(counts, reason);
        if (drop.count)
            buffer_format(&lines, "%12s  dropped: %s of %s %s\n", text_of_count(drop.count).text,
                          text_of_share(share_of(drop.count, drop.out_of)).text, drop.unit, drop.reason);
    }
    if (counts->losses.cut_short)
        buffer_format(&lines, "%14sthe recording is cut short\n", "");
    buffer_format(text, "\nLosses:%s\n%s", lines.count ? "" : " none", buffer_as_string(&lines));
}

static void write_entries(const struct counts_file *file, struct buffer *text)
{
    size_t shown = MIN_OF(file->entries.count, MOST_ENTRIES_SHOWN);
    if (!shown || (shown == 1 && !file->entries.items->labels.count))
        return;
    buffer_format(text, "\n%12s  Labels\n", "Windows");
    for (size_t i = 0; i < shown; i++) {
        buffer_format(text, "%12s ", text_of_count(file->entries.items[i].windows).text);
        VECTOR_EACH(label, &file->entries.items[i].labels) {
            AUTO_FREE char *pair = string_format(" %s=%s", label->name, label->value);
            text_append_printable(text, pair);
        }
        buffer_u8(text, '\n');
    }
    if (shown < file->entries.count)
        buffer_format(text, "%14sand %s more, which --json lists\n", "",
                      text_of_count(file->entries.count - shown).text);
}

static void write_parts(const struct input_outline *outline, struct buffer *text)
{
    write_entries(&outline->stored, text);
    size_t count = outline->recordings.count;
    for (size_t i = 0; i < count; i++) {
        if (count > 1)
            buffer_format(text, "\nRecording %zu of %zu:\n", i + 1, count);
        trust_overview_write(&outline->recordings.items[i], text);
    }
    buffer_text(text, count == 1 ? "" : "\n");
}

static void keep_if_same(const char **common, const char *text, bool is_first)
{
    *common = is_first || (*common && text && strcmp(*common, text) == 0) ? text : NULL;
}

void recording_overview_write(const struct input_outline *outline, const struct counts *counts, bool as_json,
                              struct buffer *text)
{
    struct overview overview = {.outline = outline,
                                .counts = counts,
                                .sufficiency = sufficiency_of_counts(counts),
                                .seconds = (double)counts->duration / 1e9};
    VECTOR_EACH(fingerprint, &counts->fingerprints) {
        bool is_first = fingerprint == counts->fingerprints.items;
        keep_if_same(&overview.common.architecture, fingerprint->architecture, is_first);
        keep_if_same(&overview.common.cpu, fingerprint->cpu, is_first);
        keep_if_same(&overview.common.kernel, fingerprint->kernel, is_first);
        keep_if_same(&overview.common.host, fingerprint->host, is_first);
        keep_if_same(&overview.common.command_line, fingerprint->command_line, is_first);
    }
    gather_events(&overview);
    gather_binaries(&overview);
    if (as_json) {
        write_json(&overview, text);
    } else {
        write_facts(&overview, text);
        write_events(&overview, text);
        write_binaries(&overview, text);
        write_parts(outline, text);
        sufficiency_write(&overview.sufficiency, text);
        write_losses(counts, text);
    }
    VECTOR_DEINIT(&overview.events);
    VECTOR_DEINIT(&overview.binaries);
}
