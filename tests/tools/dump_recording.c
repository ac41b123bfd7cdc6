/* Prints what the recording reader gives, one JSON object a line: `dump_recording FILE [--summary]`. */
#include "collect/recording.h"

#include <inttypes.h>
#include <stdio.h>

static void print_text(const char *key, const char *text)
{
    printf(",\"%s\":\"", key);
    for (const unsigned char *c = (const unsigned char *)(text ? text : ""); *c; c++)
        printf(*c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    printf("\"");
}

static void print_number(const char *key, uint64_t value)
{
    printf(",\"%s\":%" PRIu64, key, value);
}

static void print_sample(const struct sample *sample)
{
    printf(",\"pid\":%d,\"tid\":%d", sample->pid, sample->tid);
    print_number("event", sample->event->index);
    print_number("cpu", sample->cpu);
    print_number("kernel", sample->in_kernel);
    print_number("ip", sample->ip);
    print_number("period", sample->period);
    print_number("address", sample->data_address);
    print_number("source", sample->data_source);
    print_number("latency", sample->latency);
    printf(",\"chain\":[");
    for (size_t i = 0; i < sample->chain_count; i++)
        printf("%s%" PRIu64, i ? "," : "", sample->chain[i]);
    printf("],\"branches\":[");
    for (size_t i = 0; i < sample->branch_count; i++) {
        const struct branch *branch = &sample->branches[i];
        printf("%s[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", i ? "," : "", branch->from, branch->to, branch->flags);
    }
    printf("]");
}

static void print_mapping(const struct mapping *mapping)
{
    printf(",\"pid\":%d", mapping->pid);
    print_number("start", mapping->start);
    print_number("length", mapping->length);
    print_number("offset", mapping->offset);
    print_number("inode", mapping->inode);
    print_number("executable", mapping->executable);
    print_text("path", mapping->path);
    print_text("build_id", build_id_format(&mapping->build_id).text);
}

static void print_record(const struct record *record)
{
    static const char *const kinds[] = {"end", "sample", "mapping", "fork", "exec", "rename", "exit"};
    printf("{\"kind\":\"%s\"", kinds[record->kind]);
    print_number("time", record->time);
    if (record->kind == RECORD_SAMPLE) {
        print_sample(&record->sample);
    } else if (record->kind == RECORD_MAPPING) {
        print_mapping(&record->mapping);
    } else {
        printf(",\"pid\":%d,\"tid\":%d,\"parent\":%d", record->task.pid, record->task.tid, record->task.parent_pid);
        print_text("command", record->task.command);
    }
    printf("}\n");
}

static void print_info(const struct recording_info *info)
{
    printf("{\"events\":[");
    VECTOR_EACH(event, &info->events) {
        printf("%s{\"source\":\"%s\"", event == info->events.items ? "" : ",", sample_source_name((*event)->source));
        print_text("name", (*event)->name);
        print_number("measures_time", (*event)->measures_time);
        printf("}");
    }
    printf("],\"build_ids\":[");
    VECTOR_EACH(entry, &info->build_ids) {
        printf("%s{\"id\":\"%s\"", entry == info->build_ids.items ? "" : ",", build_id_format(&entry->build_id).text);
        print_text("path", entry->path);
        printf("}");
    }
    printf("]");
    print_text("architecture", info->architecture);
    print_text("kernel", info->kernel);
    print_text("host", info->host);
    print_number("samples", info->samples);
    print_number("branch_entries", info->branch_entries);
    print_number("first_time", info->first_sample_time);
    print_number("last_time", info->last_sample_time);
    print_number("lost", info->losses.lost_samples);
    print_number("throttles", info->losses.throttles);
    print_number("damaged", info->losses.damaged_records);
    print_number("skipped_lines", info->losses.skipped_lines);
    print_number("cut_short", info->losses.cut_short);
    printf("}\n");
}

static struct error *print_recording(struct recording *recording, bool with_records)
{
    for (;;) {
        struct record record;
        TRY(recording_next(recording, &record));
        if (record.kind == RECORD_END)
            break;
        if (with_records)
            print_record(&record);
    }
    print_info(recording_info(recording));
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct input *input = NULL;
    struct recording *recording = NULL;
    struct error *error = input_open(argv[1], &input);
    if (!error)
        error = recording_open(input, &warnings, &recording);
    if (!error)
        error = print_recording(recording, argc == 2);
    int status = error ? 1 : 0;
    if (error)
        warnings_add(&warnings, error);
    VECTOR_EACH(problem, &warnings.list)
        fprintf(stderr, "%s\n", (*problem)->message);
    recording_destroy(recording);
    input_destroy(input);
    return status;
}
