#include "collect/perf_data/decode.h"

#include "collect/perf_data/layout.h"
#include "collect/user_state.h"

#include <sys/mman.h>

enum {
    WORD = sizeof(uint64_t)
};

/* A record whose event is known. */
struct raw_record {
    struct perf_event_header header;
    const struct stored_event *event;
    struct cursor body;
};

/* The size of those one-word fields that `present` has. */
static size_t bytes_of_fields(uint64_t present, uint64_t fields)
{
    size_t bytes = 0;
    for (uint64_t left = present & fields; left; left &= left - 1)
        bytes += WORD;
    return bytes;
}

static uint64_t word_at(struct cursor body, size_t position)
{
    cursor_take(&body, position);
    return cursor_u64(&body);
}

static uint64_t word_before_end(struct cursor body, size_t distance)
{
    return distance <= cursor_left(&body) ? word_at(body, cursor_left(&body) - distance) : 0;
}

/* The ID's place is the same for all events of a recording. Returns 0 if there is none. */
static uint64_t read_id(const struct perf_event_attr *attr, const struct raw_record *raw)
{
    uint64_t fields = attr->sample_type;
    if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return 0;
    bool fixed_place = fields & PERF_SAMPLE_IDENTIFIER;
    if (raw->header.type == PERF_RECORD_SAMPLE) {
        uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
        return word_at(raw->body, fixed_place ? 0 : bytes_of_fields(fields, before));
    }
    if (!attr->sample_id_all)
        return 0;
    uint64_t from_id_on = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    return word_before_end(raw->body, fixed_place ? WORD : bytes_of_fields(fields, from_id_on));
}

/* Fails if the record belongs to no event. */
static bool raw_record_init(struct raw_record *raw, const struct event_table *table, const void *bytes)
{
    memcpy(&raw->header, bytes, sizeof raw->header);
    raw->body = cursor_over((const uint8_t *)bytes + sizeof raw->header, raw->header.size - sizeof raw->header);
    if (!table->events.count)
        return false;
    raw->event = table->events.items[0];
    /* Records that the recorder made up have the ID 0, and the first event's layout. */
    uint64_t id = table->events.count > 1 ? read_id(&raw->event->attr, raw) : 0;
    if (!id)
        return true;
    const struct stored_event *found = event_table_find(table, id);
    if (found)
        raw->event = found;
    return found || raw->header.type != PERF_RECORD_SAMPLE;
}

static uint64_t read_time(const struct raw_record *raw)
{
    uint64_t fields = raw->event->attr.sample_type;
    uint64_t time = 0;
    if (!(fields & PERF_SAMPLE_TIME))
        return 0;
    if (raw->header.type == PERF_RECORD_SAMPLE) {
        time = word_at(raw->body, bytes_of_fields(fields, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID));
    } else if (raw->event->attr.sample_id_all) {
        uint64_t after = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
        time = word_before_end(raw->body, WORD + bytes_of_fields(fields, after));
    }
    return time == UINT64_MAX ? 0 : time;
}

static int32_t read_pid(struct cursor *body)
{
    return (int32_t)cursor_u32(body);
}

static uint64_t read_if(struct cursor *body, uint64_t present)
{
    return present ? cursor_u64(body) : 0;
}

/* A guest's code counts too: it is not in the address space of the process that runs the guest. */
static bool is_outside_process(const struct perf_event_header *header)
{
    int mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    return mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN;
}

static struct cursor take_counter_values(struct cursor *body, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    cursor_take(body, bytes_of_fields(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    return cursor_slice(body,
                        multiply_saturating(count, WORD + bytes_of_fields(format, PERF_FORMAT_ID | READ_FORMAT_LOST)));
}

static void read_branches(struct cursor *body, uint64_t filter, struct sample *sample)
{
    /* Only raw data of an odd size, which no kernel writes, can leave the stack unaligned. */
    if (body->position % WORD)
        cursor_fail(body);
    uint64_t count = cursor_u64(body);
    /* The kernel omits the index when the driver gave it no stack. */
    if ((filter & BRANCH_FILTER_HW_INDEX) && (count || cursor_left(body)))
        cursor_u64(body);
    sample->branches = cursor_take_array(body, count, sizeof(struct branch));
    sample->branch_count = count;
    if (filter & BRANCH_FILTER_COUNTERS)
        cursor_take_array(body, count, WORD);
}

/* Fields after the data source are of no use here, so it does not matter which of them there are. */
static void read_sample(struct raw_record *raw, struct sample *sample)
{
    struct cursor *body = &raw->body;
    const struct perf_event_attr *attr = &raw->event->attr;
    uint64_t fields = attr->sample_type;
    *sample = (struct sample){.event = &raw->event->event, .in_kernel = is_outside_process(&raw->header)};
    sample->is_exact = raw->header.misc & PERF_RECORD_MISC_EXACT_IP;

    read_if(body, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = read_if(body, fields & PERF_SAMPLE_IP);
    sample->pid = fields & PERF_SAMPLE_TID ? read_pid(body) : PID_UNKNOWN;
    sample->tid = fields & PERF_SAMPLE_TID ? read_pid(body) : PID_UNKNOWN;
    read_if(body, fields & PERF_SAMPLE_TIME);
    sample->data_address = read_if(body, fields & PERF_SAMPLE_ADDR);
    cursor_take(body, bytes_of_fields(fields, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
    sample->cpu = (uint32_t)read_if(body, fields & PERF_SAMPLE_CPU);
    uint64_t period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(body) : sample->event->period;
    sample->period = MAX_OF(period, 1);
    if (fields & PERF_SAMPLE_READ)
        take_counter_values(body, attr->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        sample->chain_count = cursor_u64(body);
        sample->chain = cursor_take_array(body, sample->chain_count, WORD);
    }
    if (fields & PERF_SAMPLE_RAW)
        cursor_take(body, cursor_u32(body));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        read_branches(body, attr->branch_sample_type, sample);
    if (fields & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
        sample->user = user_state_read(body, attr);
    /* Events that name IBS have no precise_ip. In the kernel, the thread's user state stands still. */
    sample->user.is_late =
        !sample->in_kernel && (user_state_comes_late(attr) || raw->header.misc & PERF_RECORD_MISC_EXACT_IP);
    uint64_t weight = read_if(body, fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
    sample->latency = fields & PERF_SAMPLE_WEIGHT_STRUCT ? (uint32_t)weight : weight;
    sample->data_source = read_if(body, fields & PERF_SAMPLE_DATA_SRC);
}

static void read_file_identity(struct raw_record *raw, struct mapping *mapping)
{
    struct cursor *body = &raw->body;
    if (!(raw->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
        cursor_u64(body); /* device */
        mapping->inode = cursor_u64(body);
        mapping->generation = cursor_u64(body);
        return;
    }
    size_t size = cursor_u32(body) & UINT8_MAX;
    const void *bytes = cursor_take(body, BUILD_ID_PERF_BYTES);
    if (bytes)
        mapping->build_id = build_id_from(bytes, MIN_OF(size, (size_t)BUILD_ID_PERF_BYTES));
}

static void read_mapping(struct raw_record *raw, struct mapping *mapping)
{
    struct cursor *body = &raw->body;
    *mapping = (struct mapping){.executable = !(raw->header.misc & PERF_RECORD_MISC_MMAP_DATA)};
    mapping->pid = read_pid(body);
    mapping->tid = read_pid(body);
    if ((raw->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        mapping->pid = PID_KERNEL;
    mapping->start = cursor_u64(body);
    mapping->length = cursor_u64(body);
    mapping->offset = cursor_u64(body);
    if (raw->header.type == PERF_RECORD_MMAP2) {
        read_file_identity(raw, mapping);
        /* Some recorders leave the protection 0, and others never set the data bit. */
        uint32_t protection = cursor_u32(body);
        if (protection && !(protection & PROT_EXEC))
            mapping->executable = false;
        mapping->writable = protection & PROT_WRITE;
        cursor_u32(body); /* flags */
    }
    mapping->path = cursor_string(body);
}

static void read_command(struct raw_record *raw, struct record *record)
{
    record->kind = raw->header.misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_RENAME;
    record->task = (struct task_change){.pid = read_pid(&raw->body)};
    record->task.tid = read_pid(&raw->body);
    record->task.command = cursor_string(&raw->body);
}

static void read_fork_or_exit(struct raw_record *raw, struct record *record)
{
    struct task_change *task = &record->task;
    record->kind = raw->header.type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
    *task = (struct task_change){.pid = read_pid(&raw->body)};
    task->parent_pid = read_pid(&raw->body);
    task->tid = read_pid(&raw->body);
    task->parent_tid = read_pid(&raw->body);
    /* perf announces a process that was already running as a fork, but it has none of its parent's mappings. */
    if ((raw->header.misc & PERF_RECORD_MISC_FORK_EXEC) && task->pid != task->parent_pid)
        task->parent_pid = task->parent_tid = PID_UNKNOWN;
}

static void tally_lost(struct raw_record *raw, uint64_t time, struct loss_tally *tally)
{
    uint64_t *total = &tally->by_hardware;
    if (raw->header.type == PERF_RECORD_LOST) {
        cursor_u64(&raw->body); /* the event's ID */
        total = &tally->by_rings;
    } else if (raw->header.misc & MISC_LOST_BY_FILTER) {
        return; /* the user asked for these to be left out */
    } else if (!time && (raw->event->attr.read_format & READ_FORMAT_LOST)) {
        total = &tally->by_totals;
    }
    *total = add_saturating(*total, cursor_u64(&raw->body));
}

static bool read_body(struct raw_record *raw, struct record *record, struct loss_tally *tally)
{
    switch (raw->header.type) {
    case PERF_RECORD_SAMPLE:
        record->kind = RECORD_SAMPLE;
        read_sample(raw, &record->sample);
        return true;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        record->kind = RECORD_MAPPING;
        read_mapping(raw, &record->mapping);
        return true;
    case PERF_RECORD_COMM:
        read_command(raw, record);
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        read_fork_or_exit(raw, record);
        return true;
    case PERF_RECORD_THROTTLE:
        tally->throttles++;
        return false;
    default:
        tally_lost(raw, record->time, tally);
        return false;
    }
}

uint64_t loss_tally_samples(const struct loss_tally *tally)
{
    return add_saturating(MAX_OF(tally->by_rings, tally->by_totals), tally->by_hardware);
}

bool decode_wants_type(uint32_t type)
{
    return type == PERF_RECORD_SAMPLE || type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 ||
           type == PERF_RECORD_COMM || type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT ||
           type == PERF_RECORD_THROTTLE || type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES;
}

uint64_t decode_time(const struct event_table *table, const void *bytes)
{
    struct raw_record raw;
    return raw_record_init(&raw, table, bytes) ? read_time(&raw) : 0;
}

struct cursor decode_counter_values(const struct perf_event_attr *attr, const void *bytes)
{
    const uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                            PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                            PERF_SAMPLE_PERIOD;
    const struct perf_event_header *header = bytes;
    struct cursor body = cursor_over(header + 1, header->size - sizeof *header);
    cursor_take(&body, bytes_of_fields(attr->sample_type, before));
    return take_counter_values(&body, attr->read_format);
}

bool decode_record(const struct event_table *table, const void *bytes, struct record *record, struct loss_tally *tally)
{
    struct raw_record raw;
    bool has_event = raw_record_init(&raw, table, bytes);
    if (!decode_wants_type(raw.header.type))
        return false;
    if (has_event) {
        record->time = read_time(&raw);
        bool filled = read_body(&raw, record, tally);
        if (!raw.body.failed)
            return filled;
    }
    tally->damaged_records++;
    return false;
}
