#include "fleet/upkeep/store_overview.h"

#include "base/text.h"
#include "emit/text/json.h"
#include "fleet/store/keys.h"
#include "fleet/store/moment.h"

#include <errno.h>
#include <stdio.h>

static const struct {
    const char *key, *words;
} STATES[] = {
    [BINARY_MISSING] = {"missing", "missing"},
    [BINARY_WITHOUT_DEBUG_INFO] = {"no_debug_info", "no debug info"},
    [BINARY_WITH_DEBUG_INFO] = {"complete", "complete"},
};

static struct short_text text_of_size(uint64_t bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    double size = (double)bytes / 1000;
    size_t unit = 0;
    for (; size >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1000;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.1f %s", size, units[unit]);
    return result;
}

void store_describe_binary(struct json_object *object, const struct binary_key *key)
{
    json_set_text(object, "build_id", build_id_format(&key->id).text);
    json_set_text(object, "kind", copy_kind_name(key->kind));
}

static void describe_times(struct json_object *object, struct time_range range)
{
    json_set_text(object, "start", moment_format(range.since).text);
    json_set_text(object, "end", moment_format(range.until).text);
}

static void describe_build(struct json_object *object, const struct survey_build *build)
{
    json_set_text(object, "path", build->path);
    json_set_text(object, "build_id", build->id.size ? build_id_format(&build->id).text : NULL);
    json_set_flag(object, "is_program", build->is_program);
    if (build->reason)
        json_set_text(object, "reason", build->reason);
    describe_times(object, build->seen);
}

static void describe_service(struct json_object *object, const struct survey_service *service)
{
    json_set_text(object, "name", service->name);
    json_set_count(object, "windows", service->windows);
    json_set_count(object, "samples", service->samples);
    json_set_count(object, "hosts", service->hosts.entries.count);
    json_set_count(object, "objects", service->objects);
    json_set_count(object, "bytes", service->bytes);
    struct json_object *sources = json_set_array(object, "sources");
    VECTOR_EACH(source, &service->sources.entries)
        json_set_text(json_append_object(sources), "name", source->bytes);
    struct json_object *periods = json_set_array(object, "periods");
    VECTOR_EACH(period, &service->periods)
        describe_times(json_append_object(periods), *period);
    struct json_object *builds = json_set_array(object, "builds");
    VECTOR_EACH(build, &service->builds) {
        struct json_object *item = json_append_object(builds);
        describe_build(item, build);
        json_set_count(item, "samples", build->samples);
        json_set_text(item, "binary", STATES[build->binary].key);
    }
}

static struct build_id_text text_of_build(const struct survey_build *build)
{
    return build->id.size ? build_id_format(&build->id) : (struct build_id_text){"no build ID"};
}

static void write_service(const struct survey_service *service, struct buffer *text)
{
    enum {
        MOST_PERIODS = 10
    };
    text_append_line(text, "%s: %s sample%s in %s window%s from %s host%s; %s object%s, %s", service->name,
                     COUNTED(service->samples), COUNTED(service->windows), COUNTED(service->hosts.entries.count),
                     COUNTED(service->objects), text_of_size(service->bytes).text);
    VECTOR_EACH(source, &service->sources.entries)
        text_append_line(text, "  source  %s", (const char *)source->bytes);
    size_t hidden = service->periods.count - MIN_OF(service->periods.count, MOST_PERIODS);
    if (hidden)
        text_append_line(text, "  period  %s earlier, which --json lists", text_of_count(hidden).text);
    for (size_t i = hidden; i < service->periods.count; i++)
        text_append_line(text, "  period  %s to %s", moment_format(service->periods.items[i].since).text,
                         moment_format(service->periods.items[i].until).text);
    VECTOR_EACH(build, &service->builds) {
        text_append_line(text, "  build   %s  %s", text_of_build(build).text, build->path);
        text_append_line(text, "          %s to %s, %s sample%s, binary: %s", moment_format(build->seen.since).text,
                         moment_format(build->seen.until).text, COUNTED(build->samples), STATES[build->binary].words);
        if (build->reason)
            text_append_line(text, "          %s", build->reason);
    }
}

void store_write_survey(const struct survey *survey, bool as_json, struct buffer *text)
{
    if (!as_json) {
        uint64_t bytes = 0;
        VECTOR_EACH(service, &survey->services)
            write_service(service, text);
        VECTOR_EACH(binary, &survey->binaries)
            bytes += binary->size;
        text_append_line(text, "%s service%s; binaries: %s file%s, %s", COUNTED(survey->services.count),
                         COUNTED(survey->binaries.count), text_of_size(bytes).text);
        return;
    }
    struct json_object *root = json_new_object();
    struct json_object *services = json_set_array(root, "services");
    VECTOR_EACH(service, &survey->services)
        describe_service(json_append_object(services), service);
    struct json_object *binaries = json_set_array(root, "binaries");
    VECTOR_EACH(binary, &survey->binaries) {
        struct json_object *item = json_append_object(binaries);
        store_describe_binary(item, &binary->key);
        json_set_count(item, "bytes", binary->size);
    }
    json_finish(root, text);
}

void store_write_compaction(const struct compact_totals *totals, bool as_json, struct buffer *text)
{
    if (!as_json) {
        text_append_line(text, "merged %s window%s into %s pack%s, and deleted %s replaced object%s",
                         COUNTED(totals->windows_merged), COUNTED(totals->packs_written),
                         COUNTED(totals->objects_replaced));
        if (totals->objects_expired)
            text_append_line(text, "deleted %s object%s past the retention", COUNTED(totals->objects_expired));
        if (totals->objects_damaged)
            text_append_line(text, "left %s unreadable object%s alone", COUNTED(totals->objects_damaged));
        return;
    }
    struct json_object *root = json_new_object();
    json_set_count(root, "windows_merged", totals->windows_merged);
    json_set_count(root, "packs_written", totals->packs_written);
    json_set_count(root, "objects_replaced", totals->objects_replaced);
    json_set_count(root, "objects_expired", totals->objects_expired);
    json_set_count(root, "objects_damaged", totals->objects_damaged);
    json_set_count(root, "partitions_failed", totals->partitions_failed);
    json_finish(root, text);
}

static void describe_builds(struct json_object *array, const struct survey *survey, enum binary_state state)
{
    VECTOR_EACH(service, &survey->services) {
        VECTOR_EACH(build, &service->builds) {
            if (build->binary != state)
                continue;
            struct json_object *item = json_append_object(array);
            json_set_text(item, "service", service->name);
            describe_build(item, build);
        }
    }
}

static void describe_verification(const struct verification *result, struct buffer *text)
{
    struct json_object *root = json_new_object();
    json_set_count(root, "objects", result->objects);
    json_set_count(root, "bytes", result->bytes);
    struct json_object *damaged = json_set_array(root, "damaged");
    VECTOR_EACH(damage, &result->damaged) {
        struct json_object *item = json_append_object(damaged);
        json_set_text(item, "key", damage->key);
        json_set_text(item, "reason", damage->error->message);
        json_set_flag(item, "is_newer", damage->error->system_code == ENOTSUP);
    }
    describe_builds(json_set_array(root, "missing_binaries"), &result->survey, BINARY_MISSING);
    describe_builds(json_set_array(root, "missing_debug_info"), &result->survey, BINARY_WITHOUT_DEBUG_INFO);
    struct json_object *foreign = json_set_array(root, "foreign");
    VECTOR_EACH(key, &result->foreign)
        json_set_text(json_append_object(foreign), "key", *key);
    json_finish(root, text);
}

static void write_lack(const struct survey_service *service, const struct survey_build *build, struct buffer *text)
{
    if (build->binary != BINARY_WITH_DEBUG_INFO)
        text_append_line(text, "missing %s: %s (%s) of %s", build->binary == BINARY_MISSING ? "binary" : "debug info",
                         build->path, text_of_build(build).text, service->name);
    if (build->reason)
        text_append_line(text, "  %s", build->reason);
}

void store_write_verification(const struct verification *result, bool as_json, struct buffer *text)
{
    if (as_json) {
        describe_verification(result, text);
        return;
    }
    VECTOR_EACH(damage, &result->damaged) {
        text_append_line(text, "%s", damage->error->message);
        VECTOR_EACH(detail, &damage->error->details)
            text_append_line(text, "  %s", *detail);
    }
    VECTOR_EACH(service, &result->survey.services)
        VECTOR_EACH(build, &service->builds)
            write_lack(service, build, text);
    VECTOR_EACH(key, &result->foreign)
        text_append_line(text, "not hotfeed's, and ignored: %s", *key);
    text_append_line(text, "checked %s object%s, %s", COUNTED(result->objects), text_of_size(result->bytes).text);
}
