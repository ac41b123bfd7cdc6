#include "fleet/pull/manifest.h"

#include "base/base64.h"
#include "base/text.h"
#include "base/version.h"
#include "binary/identity.h"
#include "emit/profile/gcc_afdo.h"
#include "emit/text/json.h"
#include "fleet/store/moment.h"

#include <fcntl.h>
#include <json-c/json.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MANIFEST_VERSION = 1,
    SHA256_BYTES = 32,
};

#define FIELD(name) offsetof(struct converter_settings, name)

/* Those that change the output's bytes. */
static const struct kept_flag {
    const char *key;
    size_t field;
} kept_flags[] = {
    {"context", FIELD(conversion.contexts)},
    {"flat_contexts", FIELD(conversion.flat_contexts)},
    {"merge_cold_contexts", FIELD(conversion.merge_cold_contexts)},
    {"symbol_list", FIELD(conversion.symbol_list)},
    {"no_symbol_list", FIELD(conversion.no_symbol_list)},
    {"raw_counts", FIELD(conversion.raw_counts)},
    {"compress", FIELD(file.compress)},
    {"md5", FIELD(file.md5)},
    {"partial", FIELD(file.partial)},
};

static bool flag_of(const struct converter_settings *settings, size_t index)
{
    return *(const bool *)((const char *)settings + kept_flags[index].field);
}

static void set_flag(struct converter_settings *settings, size_t index, bool value)
{
    *(bool *)((char *)settings + kept_flags[index].field) = value;
}

bool manifest_options_are_given(const struct converter_settings *settings)
{
    for (size_t i = 0; i < COUNT_OF(kept_flags); i++)
        if (flag_of(settings, i))
            return true;
    return settings->file.gcov_version || settings->conversion.events.count;
}

bool manifest_has_options(const struct manifest *manifest, const struct converter_settings *settings)
{
    const struct converter_settings *own = &manifest->converter;
    for (size_t i = 0; i < COUNT_OF(kept_flags); i++)
        if (flag_of(settings, i) != flag_of(own, i))
            return false;
    const string_list *events = &settings->conversion.events, *own_events = &own->conversion.events;
    for (size_t i = 0; i < MAX_OF(events->count, own_events->count); i++)
        if (events->count != own_events->count || strcmp(events->items[i], own_events->items[i]) != 0)
            return false;
    return settings->format == own->format && settings->file.gcov_version == own->file.gcov_version;
}

void manifest_apply_options(const struct manifest *manifest, struct converter_settings *settings)
{
    settings->format = manifest->converter.format;
    VECTOR_APPEND(&settings->conversion.events, &manifest->converter.conversion.events);
    settings->file.gcov_version = manifest->converter.file.gcov_version;
    for (size_t i = 0; i < COUNT_OF(kept_flags); i++)
        set_flag(settings, i, flag_of(&manifest->converter, i));
}

static void set_time(struct json_object *object, const char *key, uint64_t moment)
{
    json_set_text(object, key, moment ? moment_format(moment).text : NULL);
}

static void put_query(struct json_object *root, const struct query *query)
{
    json_set_text(root, "selector", query->text);
    set_time(root, "since", query->range.since);
    set_time(root, "until", query->range.until);
    struct json_object *ids = json_set_array(root, "build_ids");
    VECTOR_EACH(id, &query->build_ids)
        json_append_text(ids, *id);
    json_set_number(root, "half_life_seconds", query->half_life);
}

static void put_intake(struct json_object *root, const struct intake *intake)
{
    json_set_count(root, "windows", intake->windows[WINDOW_TAKEN]);
    json_set_count(root, "hosts", intake->hosts.count);
    set_time(root, "start", intake->start);
    set_time(root, "end", intake->end);
    struct json_object *weights = json_set_array(root, "weights");
    VECTOR_EACH(class, &intake->weights) {
        struct json_object *item = json_append_object(weights);
        json_set_count(item, "weight", class->weight);
        json_set_count(item, "windows", class->windows);
        set_time(item, "start", class->start);
        set_time(item, "end", class->end);
    }
    json_set_count(root, "typical_weight", intake_typical_weight(intake));
    struct json_object *builds = json_set_array(root, "builds");
    VECTOR_EACH(debut, &intake->debuts) {
        struct json_object *item = json_append_object(builds);
        json_set_text(item, "build_id", debut->id.text);
        json_set_text(item, "first_hour", moment_format(debut->hour).text);
        json_set_count(item, "first_ns", debut->first);
        json_set_count(item, "last_ns", debut->last);
    }
    struct json_object *left_out = json_set_object(root, "left_out");
    json_set_count(left_out, "other_labels", intake->windows[WINDOW_OTHER_LABELS]);
    json_set_count(left_out, "other_times", intake->windows[WINDOW_OTHER_TIME]);
    json_set_count(left_out, "other_builds", intake->windows[WINDOW_OTHER_BUILD]);
    json_set_count(left_out, "too_old", intake->windows[WINDOW_TOO_OLD]);
    json_set_count(left_out, "clock_ahead", intake->windows[WINDOW_AHEAD]);
    json_set_count(left_out, "clock_behind", intake->windows[WINDOW_BEHIND]);
    struct json_object *damaged = json_set_array(left_out, "damaged");
    VECTOR_EACH(key, &intake->damaged)
        json_set_text(json_append_object(damaged), "key", *key);
}

static void put_binaries(struct json_object *root, const stored_binary_list *binaries)
{
    struct json_object *list = json_set_array(root, "binaries");
    VECTOR_EACH(binary, binaries) {
        struct json_object *item = json_append_object(list);
        json_set_text(item, "build_id", binary->build_id);
        json_set_text(item, "path", binary->path);
        json_set_flag(item, "debug_info", binary->has_debug_info);
        json_set_flag(item, "marks", binary->has_marks);
    }
}

void manifest_write(const struct manifest *manifest, const struct query *query, const struct gathering *gathering,
                    struct buffer *text)
{
    struct json_object *root = json_new_object();
    json_set_count(root, "manifest_version", MANIFEST_VERSION);
    json_set_text(root, "hotfeed_version", hotfeed_version);
    json_set_text(root, "store", manifest->store);
    put_query(root, query);
    put_intake(root, &gathering->intake);
    if (manifest->lists_binaries)
        put_binaries(root, &manifest->binaries);
    struct json_object *output = json_set_object(root, "output");
    json_set_text(output, "format", output_format_names[manifest->converter.format]);
    for (size_t i = 0; i < COUNT_OF(kept_flags); i++)
        json_set_flag(output, kept_flags[i].key, flag_of(&manifest->converter, i));
    json_set_count(output, "gcov_version", manifest->converter.file.gcov_version);
    struct json_object *events = json_set_array(output, "events");
    VECTOR_EACH(event, &manifest->converter.conversion.events)
        json_set_text(json_append_object(events), "name", *event);
    json_set_text(output, "sha256", manifest->output_checksum);
    CLEANUP(buffer_deinit) struct buffer counts = {0};
    base64_encode(gathering->bytes.items, gathering->bytes.count, &counts);
    json_set_text(root, "counts", buffer_as_string(&counts));
    json_finish(root, text);
}

/* NULL unless it is there and has this type. */
static struct json_object *member(struct json_object *object, const char *key, json_type type)
{
    struct json_object *value = NULL;
    return json_object_object_get_ex(object, key, &value) && json_object_is_type(value, type) ? value : NULL;
}

static const char *text_of(struct json_object *object, const char *key)
{
    return json_object_get_string(member(object, key, json_type_string));
}

static bool is_true(struct json_object *object, const char *key)
{
    return json_object_get_boolean(member(object, key, json_type_boolean));
}

static struct error *unusable(const char *key)
{
    return error_new("its '%s' is missing or not valid", key);
}

static struct error *parse_output(struct manifest *manifest, struct json_object *output)
{
    struct converter_settings *converter = &manifest->converter;
    const char *format = text_of(output, "format");
    while (format && output_format_names[converter->format] &&
           strcmp(output_format_names[converter->format], format) != 0)
        converter->format++;
    if (!format || !output_format_names[converter->format])
        return unusable("format");
    for (size_t i = 0; i < COUNT_OF(kept_flags); i++)
        set_flag(converter, i, is_true(output, kept_flags[i].key));
    /* A manifest without the key describes a profile that had a list only on request. */
    if (!member(output, "no_symbol_list", json_type_boolean))
        converter->conversion.no_symbol_list = !converter->conversion.symbol_list;
    converter->file.gcov_version = json_object_get_uint64(member(output, "gcov_version", json_type_int));
    struct json_object *events = member(output, "events", json_type_array);
    for (size_t i = 0; events && i < json_object_array_length(events); i++) {
        const char *name = text_of(json_object_array_get_idx(events, i), "name");
        if (!name)
            return unusable("events");
        VECTOR_PUSH(&converter->conversion.events, name);
    }
    manifest->output_checksum = text_of(output, "sha256");
    return converter->file.gcov_version <= GCOV_NEWEST_VERSION ? NULL : unusable("gcov_version");
}

static struct error *parse_binaries(struct manifest *manifest, struct json_object *list)
{
    manifest->lists_binaries = list;
    for (size_t i = 0; list && i < json_object_array_length(list); i++) {
        struct json_object *item = json_object_array_get_idx(list, i);
        struct stored_binary binary = {text_of(item, "build_id"), text_of(item, "path"), is_true(item, "debug_info"),
                                       is_true(item, "marks")};
        if (!binary.build_id || !binary.path)
            return unusable("binaries");
        VECTOR_PUSH(&manifest->binaries, binary);
    }
    return NULL;
}

static struct error *parse_builds(struct manifest *manifest, struct json_object *list)
{
    for (size_t i = 0; list && i < json_object_array_length(list); i++) {
        struct json_object *item = json_object_array_get_idx(list, i);
        const char *id = text_of(item, "build_id"), *hour = text_of(item, "first_hour");
        if (!id || !hour)
            return unusable("builds");
        struct build_debut *debut = MAP_PUT(&manifest->debuts, hash_bytes(id, strlen(id)), 0);
        snprintf(debut->id.text, sizeof debut->id.text, "%s", id);
        TRY(moment_parse(hour, 0, &debut->hour));
        debut->first = json_object_get_uint64(member(item, "first_ns", json_type_int));
        debut->last = json_object_get_uint64(member(item, "last_ns", json_type_int));
    }
    return NULL;
}

struct error *manifest_parse(struct manifest *manifest, const char *text)
{
    struct json_object *root = manifest->root = json_tokener_parse(text);
    uint64_t version = json_object_get_uint64(member(root, "manifest_version", json_type_int));
    if (!version)
        return error_detail(error_new("it is not a whole manifest"), "'hotfeed pull --manifest FILE' writes one.");
    if (version > MANIFEST_VERSION)
        return error_detail(error_new("it is a manifest of version %s, and this hotfeed reads version %d",
                                      text_of_count(version).text, MANIFEST_VERSION),
                            "Use a newer hotfeed.");
    manifest->store = text_of(root, "store");
    manifest->selector = text_of(root, "selector");
    if (!manifest->store || !manifest->selector)
        return unusable(manifest->store ? "selector" : "store");
    TRY(parse_output(manifest, member(root, "output", json_type_object)));
    TRY(parse_binaries(manifest, member(root, "binaries", json_type_array)));
    TRY(parse_builds(manifest, member(root, "builds", json_type_array)));
    manifest->typical_weight = json_object_get_uint64(member(root, "typical_weight", json_type_int));
    const char *counts = text_of(root, "counts");
    return counts && *counts && base64_decode(counts, &manifest->counts) ? NULL : unusable("counts");
}

void manifest_deinit(struct manifest *manifest)
{
    VECTOR_DEINIT(&manifest->converter.conversion.events);
    VECTOR_DEINIT(&manifest->binaries);
    MAP_DEINIT(&manifest->debuts);
    buffer_deinit(&manifest->counts);
    json_object_put(manifest->root);
}

struct error *manifest_checksum_output(const char *path, struct build_id_text *text)
{
    struct stat status;
    if (!path || strcmp(path, "-") == 0 || text_starts_with(path, "/dev/") || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return NULL;
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct build_id hash;
    TRY(binary_hash_file(descriptor, path, SHA256_BYTES, &hash));
    *text = build_id_format(&hash);
    return NULL;
}
