/* Prints each entry of some counts files as a line of JSON. */
#include "base/file.h"
#include "cli/frame/print.h"
#include "counts/file/counts_file.h"

#include <json-c/json.h>
#include <stdio.h>

static void put_number(struct json_object *object, const char *key, uint64_t number)
{
    json_object_object_add(object, key, json_object_new_uint64(number));
}

static struct json_object *put_object(struct json_object *object, const char *key)
{
    struct json_object *inner = json_object_new_object();
    json_object_object_add(object, key, inner);
    return inner;
}

static void put_counts(struct json_object *line, const struct counts *counts)
{
    put_number(line, "samples", counts->samples);
    put_number(line, "unmapped", counts->dropped[DROP_UNMAPPED_SAMPLE]);
    struct json_object *all_series = put_object(line, "series"), *modules = put_object(line, "modules");
    VECTOR_EACH(series, &counts->series) {
        struct json_object *item = put_object(all_series, (*series)->event.name);
        put_number(item, "samples", (*series)->samples);
        put_number(item, "cpu_time", (*series)->cpu_time);
        put_number(item, "setup", (*series)->setup);
    }
    VECTOR_EACH(module, &counts->modules) {
        struct json_object *item = put_object(modules, (*module)->path);
        json_object_object_add(item, "id", json_object_new_string(build_id_format(&(*module)->build_id).text));
        put_number(item, "is_code_hash", (*module)->is_code_hash);
    }
    struct json_object *places = json_object_new_array();
    VECTOR_EACH(frame, &counts->call_stacks.frames.entries)
        json_object_array_add(places, json_object_new_uint64(((const struct stack_frame *)frame->bytes)->place));
    json_object_object_add(line, "frames", places);
}

static struct error *print_entry(const struct counts_file *file, const struct counts_entry *entry)
{
    CLEANUP(counts_deinit) struct counts counts = {0};
    struct counts_sum *sum = counts_sum_create(&(struct counts_sum_options){.keeps_call_stacks = true});
    struct error *error = counts_sum_add(sum, file, entry, 1);
    counts_sum_finish(sum, &counts);
    counts_sum_destroy(sum);
    struct json_object *line = json_object_new_object(), *labels = put_object(line, "labels");
    VECTOR_EACH(label, &entry->labels)
        json_object_object_add(labels, label->name, json_object_new_string(label->value));
    put_number(line, "start", entry->start);
    put_number(line, "end", entry->end);
    put_counts(line, &counts);
    puts(json_object_to_json_string(line));
    json_object_put(line);
    return error;
}

static struct error *print_file(const char *path)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    TRY(file_read(path, &bytes));
    TRY(counts_file_open(&file, path, (struct byte_span){bytes.items, bytes.count}));
    VECTOR_EACH(entry, &file.entries)
        TRY(print_entry(&file, entry));
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct error *error = print_file(argv[i]);
        if (error)
            return print_failure(error, 1);
    }
    return 0;
}
