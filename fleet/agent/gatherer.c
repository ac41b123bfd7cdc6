#include "fleet/agent/gatherer.h"

#include "fleet/store/keys.h"

#include <errno.h>
#include <sched.h>
#include <sys/utsname.h>

static void forget_recording(struct gatherer *gatherer)
{
    time_order_discard(&gatherer->order);
    event_table_deinit(&gatherer->events);
    processes_deinit(&gatherer->processes);
    members_clear(&gatherer->members);
    branch_meter_deinit(&gatherer->meter);
    u64_vector_deinit(&gatherer->departed);
    gatherer->events = (struct event_table){0};
    gatherer->processes = (struct processes){0};
}

static struct error *begin(void *context, const struct live_event *events, size_t count)
{
    struct gatherer *gatherer = context;
    forget_recording(gatherer);
    for (size_t i = 0; i < count; i++)
        TRY(event_table_add_live(&gatherer->events, &events[i]));
    return NULL;
}

static void count_record(struct gatherer *gatherer, const void *bytes)
{
    struct record record;
    if (!decode_record(&gatherer->events, bytes, &record, &gatherer->losses))
        return;
    if (record.kind != RECORD_SAMPLE) {
        processes_apply(&gatherer->processes, &record);
        return;
    }
    branch_meter_add(&gatherer->meter, &record.sample);
    size_t group = members_group_of(&gatherer->members, record.sample.pid);
    if (group == NO_GROUP) {
        gatherer->left_out++;
        return;
    }
    struct view view = processes_view(&gatherer->processes, &record.sample);
    struct sampled_call call;
    bool has_call = callers_find(&gatherer->callers, &view, &record.sample, &call);
    window_add(&gatherer->window, group, &view, &record.sample, has_call ? &call : NULL);
}

static void note_file(struct gatherer *gatherer, struct mmap2_record *mapping, const char *path)
{
    const struct mmap2_record original = *mapping;
    mapped_files_note(&gatherer->files, mapping, path);
    struct build_id id = mmap2_build_id(mapping);
    callers_note_file(&gatherer->callers, &original, path, &id);
}

/* What needs a process to be alive cannot wait for the record's turn. */
static void look_at_once(struct gatherer *gatherer, struct perf_event_header *copy, const struct record *record)
{
    if (record->kind == RECORD_FORK)
        members_note_fork(&gatherer->members, record->task.pid, record->task.parent_pid);
    if (record->kind == RECORD_SAMPLE)
        members_group_of(&gatherer->members, record->sample.pid);
    const struct mapping *mapping = &record->mapping;
    if (copy->type == PERF_RECORD_MMAP2 && mapping->executable && mapping->pid != PID_KERNEL &&
        (mapping_path_is_file(mapping->path) || mapping_path_is_memfd(mapping->path)) &&
        members_group_of(&gatherer->members, mapping->pid) != NO_GROUP)
        note_file(gatherer, (struct mmap2_record *)copy, mapping->path);
}

static struct error *take_record(void *context, const struct perf_event_header *raw)
{
    struct gatherer *gatherer = context;
    struct record record;
    if (!decode_record(&gatherer->events, raw, &record, &gatherer->losses))
        return NULL;
    struct perf_event_header *copy = memory_copy(raw, raw->size);
    look_at_once(gatherer, copy, &record);
    /* What /proc showed has no time. It holds for the samples that wait, and again after any fork that waits. */
    if (!record.time)
        count_record(gatherer, copy);
    if (record.time || record.kind == RECORD_MAPPING)
        time_order_add(&gatherer->order, record.time ? record.time : gatherer->order.newest, copy, NULL);
    else
        free(copy);
    return NULL;
}

static void count_due_records(struct gatherer *gatherer)
{
    for (struct waiting_record waiting; time_order_take(&gatherer->order, 0, &waiting);) {
        count_record(gatherer, waiting.bytes);
        free((void *)waiting.bytes);
    }
}

static struct error *end_round(void *context)
{
    struct gatherer *gatherer = context;
    time_order_end_round(&gatherer->order);
    count_due_records(gatherer);
    return NULL;
}

struct record_sink gatherer_sink(struct gatherer *gatherer)
{
    return (struct record_sink){.context = gatherer, .begin = begin, .record = take_record, .round = end_round};
}

void gatherer_drain(struct gatherer *gatherer)
{
    time_order_end(&gatherer->order);
    count_due_records(gatherer);
}

static bool has_ended(uint64_t pid)
{
    return sched_getscheduler((pid_t)pid) < 0 && errno == ESRCH;
}

static bool has_departed(void *context, int32_t pid)
{
    const u64_vector *departed = &((const struct gatherer *)context)->departed;
    size_t count = VECTOR_COUNT_UP_TO(departed, (uint32_t)pid);
    return count && departed->items[count - 1] == (uint32_t)pid && has_ended((uint32_t)pid);
}

/* A process's last samples can still be on their way, so it is forgotten one window after its end. */
static void forget_the_departed(struct gatherer *gatherer)
{
    processes_forget(&gatherer->processes, has_departed, gatherer);
    members_forget(&gatherer->members, has_departed, gatherer);
    gatherer->departed.count = 0;
    VECTOR_EACH(entry, &gatherer->processes.by_pid)
        if (has_ended(entry->pid))
            VECTOR_PUSH(&gatherer->departed, entry->pid);
    VECTOR_EACH(member, &gatherer->members.by_pid)
        if (has_ended(member->pid))
            VECTOR_PUSH(&gatherer->departed, member->pid);
    u64_vector_sort_unique(&gatherer->departed);
}

void gatherer_close_window(struct gatherer *gatherer, uint64_t start, uint64_t end, window_objects *objects)
{
    struct utsname system = {0};
    uname(&system);
    struct recording_info info = {
        .architecture = system.machine,
        .kernel = system.release,
        .host = key_label(gatherer->members.common, "host"),
        .losses = {.lost_samples = loss_tally_samples(&gatherer->losses),
                   .throttles = gatherer->losses.throttles,
                   .damaged_records = gatherer->losses.damaged_records},
    };
    VECTOR_EACH(stored, &gatherer->events.events)
        VECTOR_PUSH(&info.events, &(*stored)->event);
    size_t first = objects->count;
    window_finish(&gatherer->window, &(struct window_facts){start, end, &info, &gatherer->members, &gatherer->files},
                  objects);
    VECTOR_DEINIT(&info.events);
    for (size_t i = first; i < objects->count; i++) {
        gatherer->samples += objects->items[i].samples;
        gatherer->unplaced += objects->items[i].unplaced;
    }
    gatherer->lost += info.losses.lost_samples;
    gatherer->losses = (struct loss_tally){0};
    forget_the_departed(gatherer);
    callers_end_window(&gatherer->callers, &gatherer->processes.modules);
}

void gatherer_list_living(const struct gatherer *gatherer, u64_vector *pids)
{
    VECTOR_EACH(entry, &gatherer->processes.by_pid)
        if (!entry->process->death && !has_ended(entry->pid))
            VECTOR_PUSH(pids, entry->pid);
}

void gatherer_deinit(struct gatherer *gatherer)
{
    window_deinit(&gatherer->window);
    forget_recording(gatherer);
    mapped_files_deinit(&gatherer->files);
    callers_deinit(&gatherer->callers);
}
