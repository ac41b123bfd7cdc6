#include "collect/perf_data/events.h"

#include "base/buffer.h"
#include "base/text.h"
#include "collect/perf_data/layout.h"
#include "collect/user_state.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_EVENTS = 1 << 16
};

/* On a hybrid CPU the upper half of a generic event's config names the PMU. */
static uint32_t generic_config(const struct perf_event_attr *attr)
{
    return (uint32_t)attr->config;
}

const char *event_generic_name(uint32_t type, uint64_t config)
{
    static const char *const hardware[] = {
        "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
        "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
    };
    static const char *const software[] = {
        "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
    };
    if (type == PERF_TYPE_HARDWARE && config < COUNT_OF(hardware))
        return hardware[config];
    return type == PERF_TYPE_SOFTWARE && config < COUNT_OF(software) ? software[config] : NULL;
}

static void append_base_name(struct buffer *name, const struct perf_event_attr *attr)
{
    const char *generic =
        event_generic_name(attr->type, attr->type == PERF_TYPE_HARDWARE ? generic_config(attr) : attr->config);
    if (generic)
        buffer_text(name, generic);
    else if (attr->type == PERF_TYPE_RAW)
        buffer_format(name, "r%" PRIx64, (uint64_t)attr->config);
    else
        buffer_format(name, "type%" PRIu32 "/config=0x%" PRIx64 "/", attr->type, (uint64_t)attr->config);
}

/* The letters that would ask perf for this attr. Any of the first four implies "host only" there. */
static void append_modifiers(struct buffer *name, const struct perf_event_attr *attr)
{
    size_t plain_length = name->count;
    buffer_text(name, ":");
    bool some_levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    if (some_levels)
        buffer_format(name, "%s%s%s", attr->exclude_kernel ? "" : "k", attr->exclude_user ? "" : "u",
                      attr->exclude_hv ? "" : "h");
    buffer_append(name, "ppp", attr->precise_ip);
    bool host_only_implied = some_levels || attr->precise_ip;
    if (attr->exclude_host || (bool)attr->exclude_guest == host_only_implied)
        buffer_format(name, "%s%s", attr->exclude_host ? "" : "H", attr->exclude_guest ? "" : "G");
    if (name->count == plain_length + 1)
        name->count = plain_length;
}

static bool attr_measures_time(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
    uint32_t config = generic_config(attr);
    return attr->type == PERF_TYPE_HARDWARE &&
           (config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_REF_CPU_CYCLES ||
            config == PERF_COUNT_HW_BUS_CYCLES);
}

/* The attr of a raw or PMU-specific event does not say that it counts cycles. */
static bool name_measures_time(const char *name)
{
    return strcasestr(name, "cpu_clk_unhalted") || strstr(name, "cpu_cycles") || strstr(name, "cpu-cycles") ||
           strstr(name, "/cycles/") || (text_starts_with(name, "ibs_op") && !strstr(name, "cnt_ctl=1"));
}

/* hotfeed stores its own as context switches in user mode, which no kernel gives. perf's is the output of BPF. */
static bool attr_is_off_cpu(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->sample_type & PERF_SAMPLE_CALLCHAIN &&
           attr->sample_type & PERF_SAMPLE_PERIOD &&
           (attr->config == PERF_COUNT_SW_BPF_OUTPUT ||
            (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES && attr->exclude_kernel));
}

static struct event event_of_attr(const struct perf_event_attr *attr, size_t index)
{
    bool has_branches = attr->sample_type & PERF_SAMPLE_BRANCH_STACK;
    enum sample_source branch_source = attr->type == PERF_TYPE_SOFTWARE ? SOURCE_SOFTWARE : SOURCE_HARDWARE;
    return (struct event){
        .index = index,
        .source = has_branches ? branch_source : SOURCE_TIMER,
        .type = attr->type,
        .config = attr->config,
        .period = attr->freq ? 0 : attr->sample_period,
        .frequency = attr->freq ? attr->sample_freq : 0,
        .branch_filter = has_branches ? attr->branch_sample_type : 0,
        .precision = (uint8_t)attr->precise_ip,
        .has_call_chains = attr->sample_type & PERF_SAMPLE_CALLCHAIN,
        .most_frames = attr->sample_type & PERF_SAMPLE_STACK_USER ? MOST_UNWOUND_FRAMES
                       : attr->sample_max_stack                   ? attr->sample_max_stack
                                                                  : PERF_MAX_STACK_DEPTH,
        .measures_time = attr_measures_time(attr),
        .has_weights = attr->sample_type & PERF_SAMPLE_WEIGHT,
        .is_off_cpu = attr_is_off_cpu(attr),
    };
}

struct error *event_table_add(struct event_table *table, const void *attr, size_t attr_size,
                              struct stored_event **event)
{
    if (attr_size < PERF_ATTR_SIZE_VER0)
        return error_new("an event's description is damaged: it has only %zu bytes", attr_size);
    if (table->events.count == MOST_EVENTS)
        return error_new("it has more than %d events", MOST_EVENTS);
    struct stored_event *added = ARENA_NEW(&table->arena, struct stored_event);
    memcpy(&added->attr, attr, MIN_OF(attr_size, sizeof added->attr));
    /* New sample fields go at the end, where they do no harm. Counter values lie in the middle. */
    if ((added->attr.sample_type & PERF_SAMPLE_READ) && added->attr.read_format >= 2 * (uint64_t)READ_FORMAT_LOST)
        return error_detail(error_new("its samples hold counter values in an unknown format (0x%" PRIx64 ")",
                                      (uint64_t)added->attr.read_format),
                            "Record without the :S modifier, or pass the output of `perf script` instead.");
    added->event = event_of_attr(&added->attr, table->events.count);

    CLEANUP(buffer_deinit) struct buffer name = {0};
    append_base_name(&name, &added->attr);
    append_modifiers(&name, &added->attr);
    event_table_rename(table, added, buffer_as_string(&name));
    VECTOR_PUSH(&table->events, added);
    *event = added;
    return NULL;
}

void event_table_add_id(struct event_table *table, struct stored_event *event, uint64_t id)
{
    MAP_PUT(&table->ids, id, 0)->event = event;
}

struct stored_event *event_table_find(const struct event_table *table, uint64_t id)
{
    const struct event_id *entry = MAP_FIND(&table->ids, id, 0);
    return entry ? entry->event : NULL;
}

void event_table_rename(struct event_table *table, struct stored_event *event, const char *name)
{
    if (!*name)
        return;
    event->event.name = arena_string(&table->arena, name);
    event->event.measures_time = attr_measures_time(&event->attr) || name_measures_time(name);
}

void event_table_deinit(struct event_table *table)
{
    VECTOR_DEINIT(&table->events);
    MAP_DEINIT(&table->ids);
    arena_deinit(&table->arena);
}
