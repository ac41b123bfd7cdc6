#include "collect/perf_data/metadata.h"

#include "base/interner.h"
#include "base/text.h"
#include "collect/perf_data/layout.h"

struct error *metadata_add_event(struct metadata *metadata, const void *attr, size_t attr_size, struct cursor ids)
{
    struct stored_event *event;
    TRY(event_table_add(&metadata->table, attr, attr_size, &event));
    while (cursor_left(&ids) >= sizeof(uint64_t))
        event_table_add_id(&metadata->table, event, cursor_u64(&ids));
    VECTOR_PUSH(&metadata->info->events, &event->event);
    return NULL;
}

/* A length, then that many bytes of text and padding. */
static const char *read_text(struct metadata *metadata, struct cursor *content)
{
    uint32_t size = cursor_u32(content);
    const char *text = cursor_take(content, size);
    return text && size && *text ? arena_copy(&metadata->strings, text, strnlen(text, size)) : "";
}

static const char *read_text_or_null(struct metadata *metadata, struct cursor *content)
{
    const char *text = read_text(metadata, content);
    return *text ? text : NULL;
}

static void read_command_line(struct metadata *metadata, struct cursor *content)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    for (uint32_t left = cursor_u32(content); left && !content->failed; left--) {
        if (line.count)
            buffer_text(&line, " ");
        text_append_shell_word(&line, read_text(metadata, content));
    }
    if (line.count && !content->failed)
        metadata->info->command_line = arena_string(&metadata->strings, buffer_as_string(&line));
}

static void read_build_id(struct metadata *metadata, uint16_t misc, struct cursor *body)
{
    static const uint8_t none[BUILD_ID_PERF_BYTES];
    cursor_u32(body); /* which machine: the host or a guest */
    const void *bytes = cursor_take(body, BUILD_ID_PERF_BYTES);
    size_t size = cursor_u32(body) & UINT8_MAX;
    const char *path = cursor_string(body);
    if (!(misc & MISC_BUILD_ID_HAS_SIZE) || size > BUILD_ID_PERF_BYTES)
        size = BUILD_ID_PERF_BYTES;
    int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool of_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
    if (body->failed || of_guest || memcmp(bytes, none, size) == 0)
        return;
    VECTOR_PUSH(&metadata->info->build_ids,
                (struct path_build_id){arena_string(&metadata->strings, path), build_id_from(bytes, size)});
}

static void read_build_ids(struct metadata *metadata, struct cursor *content)
{
    while (cursor_left(content)) {
        cursor_u32(content); /* type */
        uint16_t misc = cursor_u16(content);
        uint64_t size = cursor_u16(content);
        struct cursor body = cursor_slice(content, size - sizeof(struct perf_event_header));
        read_build_id(metadata, misc, &body);
        if (body.failed)
            cursor_fail(content);
    }
}

static void read_event_names(struct metadata *metadata, struct cursor *content)
{
    struct event_table *table = &metadata->table;
    uint32_t count = cursor_u32(content);
    uint32_t attr_size = cursor_u32(content);
    for (uint32_t i = 0; i < count && !content->failed; i++) {
        cursor_take(content, attr_size);
        uint64_t id_count = cursor_u32(content);
        const char *name = read_text(metadata, content);
        struct cursor ids = cursor_slice(content, id_count * sizeof(uint64_t));
        /* The lists differ if a tool has added or removed events since. */
        struct stored_event *event =
            count == table->events.count ? table->events.items[i] : event_table_find(table, cursor_u64(&ids));
        if (event && !content->failed)
            event_table_rename(table, event, name);
    }
}

/* Only a CPU with one kind of core has a PMU named "cpu". */
static struct stored_pmu *pmu_named(struct metadata *metadata, const char *name)
{
    struct stored_pmu *pmu = MAP_PUT(&metadata->pmus, hash_bytes(name, strlen(name)), 0);
    if (strcmp(name, "cpu") == 0)
        pmu->kind = PMU_OF_ALL_CORES;
    return pmu;
}

/* Of a list of capabilities. 0 if it has none. */
static uint32_t read_branch_depth(struct metadata *metadata, struct cursor *content)
{
    unsigned long depth = 0;
    for (uint32_t left = cursor_u32(content); left && !content->failed; left--) {
        const char *name = read_text(metadata, content), *value = read_text(metadata, content);
        depth = strcmp(name, "branches") == 0 ? strtoul(value, NULL, 10) : depth;
    }
    return depth <= RECORD_MOST_BYTES / sizeof(struct branch) ? (uint32_t)depth : 0;
}

/* Three features list PMUs by name, each with one fact. */
static void read_pmus(struct metadata *metadata, uint64_t feature, struct cursor *content)
{
    for (uint32_t left = cursor_u32(content); left && !content->failed; left--) {
        if (feature == FEATURE_PMU_MAPPINGS) {
            uint32_t type = cursor_u32(content);
            pmu_named(metadata, read_text(metadata, content))->type = type;
        } else if (feature == FEATURE_PMU_CAPABILITIES) {
            uint32_t depth = read_branch_depth(metadata, content);
            pmu_named(metadata, read_text(metadata, content))->branch_depth = depth;
        } else {
            pmu_named(metadata, read_text(metadata, content))->kind = PMU_HYBRID;
            read_text(metadata, content); /* its CPUs */
        }
    }
}

/* An event that names no PMU goes to that of raw events or, as on Arm, to the one that records branches. */
static const struct stored_pmu *pmu_of_event(const struct metadata *metadata, const struct event *event)
{
    bool is_generic = event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE;
    uint64_t type = !is_generic ? event->type : event->config >> 32 ? event->config >> 32 : PERF_TYPE_RAW;
    const struct stored_pmu *with_branches = NULL;
    size_t candidates = 0;
    VECTOR_EACH(pmu, &metadata->pmus) {
        if (pmu->type == type)
            return pmu;
        with_branches = pmu->branch_depth ? pmu : with_branches;
        candidates += pmu->branch_depth > 0;
    }
    return type == PERF_TYPE_RAW && candidates == 1 ? with_branches : NULL;
}

void metadata_describe_events(struct metadata *metadata)
{
    VECTOR_EACH(event, &metadata->info->events) {
        const struct stored_pmu *pmu = pmu_of_event(metadata, *event);
        (*event)->pmu_kind = pmu ? pmu->kind : PMU_UNSTATED;
        (*event)->branch_depth = pmu ? pmu->branch_depth : 0;
    }
}

bool metadata_wants_feature(uint64_t feature)
{
    return feature == FEATURE_BUILD_ID || feature == FEATURE_HOSTNAME || feature == FEATURE_OS_RELEASE ||
           feature == FEATURE_ARCHITECTURE || feature == FEATURE_CPU_DESCRIPTION || feature == FEATURE_COMMAND_LINE ||
           feature == FEATURE_EVENT_DESCRIPTIONS || feature == FEATURE_PMU_MAPPINGS ||
           feature == FEATURE_CPU_PMU_CAPABILITIES || feature == FEATURE_HYBRID_TOPOLOGY ||
           feature == FEATURE_PMU_CAPABILITIES;
}

void metadata_read_feature(struct metadata *metadata, uint64_t feature, struct cursor content)
{
    struct recording_info *info = metadata->info;
    if (!cursor_left(&content))
        return; /* perf had nothing to say */
    switch (feature) {
    case FEATURE_BUILD_ID:
        read_build_ids(metadata, &content);
        break;
    case FEATURE_HOSTNAME:
        info->host = read_text_or_null(metadata, &content);
        break;
    case FEATURE_OS_RELEASE:
        info->kernel = read_text_or_null(metadata, &content);
        break;
    case FEATURE_ARCHITECTURE:
        info->architecture = read_text_or_null(metadata, &content);
        break;
    case FEATURE_CPU_DESCRIPTION:
        info->cpu = read_text_or_null(metadata, &content);
        break;
    case FEATURE_COMMAND_LINE:
        read_command_line(metadata, &content);
        break;
    case FEATURE_EVENT_DESCRIPTIONS:
        read_event_names(metadata, &content);
        break;
    case FEATURE_CPU_PMU_CAPABILITIES:
        pmu_named(metadata, "cpu")->branch_depth = read_branch_depth(metadata, &content);
        break;
    case FEATURE_PMU_MAPPINGS:
    case FEATURE_HYBRID_TOPOLOGY:
    case FEATURE_PMU_CAPABILITIES:
        read_pmus(metadata, feature, &content);
        break;
    default:
        break;
    }
    info->losses.damaged_records += content.failed;
}

static struct error *read_attr_record(struct metadata *metadata, struct cursor *body)
{
    struct cursor start = *body;
    cursor_u32(&start); /* type */
    uint32_t size = cursor_u32(&start);
    if (!size)
        size = PERF_ATTR_SIZE_VER0;
    const void *attr = cursor_take(body, size);
    TRY(cursor_check(body, "an event's description"));
    return metadata_add_event(metadata, attr, size, *body);
}

static void read_event_update(struct metadata *metadata, struct cursor *body)
{
    uint64_t subject = cursor_u64(body);
    struct stored_event *event = event_table_find(&metadata->table, cursor_u64(body));
    if (event && subject == EVENT_UPDATE_NAME)
        event_table_rename(&metadata->table, event, cursor_string(body));
}

/* simpleperf announces the IDs of events that it opens while recording. */
static void read_late_ids(struct metadata *metadata, struct cursor *body)
{
    struct event_table *table = &metadata->table;
    for (uint64_t left = cursor_u64(body); left && !body->failed; left--) {
        uint64_t index = cursor_u64(body);
        uint64_t id = cursor_u64(body);
        if (!body->failed && index < table->events.count)
            event_table_add_id(table, table->events.items[index], id);
    }
}

struct error *metadata_read_record(struct metadata *metadata, struct perf_event_header header, struct cursor body)
{
    switch (header.type) {
    case TOOL_RECORD_ATTR:
        return read_attr_record(metadata, &body);
    case TOOL_RECORD_BUILD_ID:
        read_build_id(metadata, header.misc, &body);
        break;
    case TOOL_RECORD_EVENT_UPDATE:
        read_event_update(metadata, &body);
        break;
    case TOOL_RECORD_SIMPLEPERF_EVENT_ID:
        read_late_ids(metadata, &body);
        break;
    case TOOL_RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        metadata_read_feature(metadata, feature, body);
        break;
    }
    default:
        break;
    }
    metadata->info->losses.damaged_records += body.failed;
    return NULL;
}

void metadata_deinit(struct metadata *metadata)
{
    event_table_deinit(&metadata->table);
    MAP_DEINIT(&metadata->pmus);
    arena_deinit(&metadata->strings);
}
