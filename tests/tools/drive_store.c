/*
 * Drives the store's interface: drive_store STORE. Each line of standard input is a step, with tabs between its words,
 * and gets one line of JSON: {"value": ...} or {"code": ERRNO, "error": TEXT}. The first line answers the opening.
 */
#include "base/file.h"
#include "base/parallel.h"
#include "cli/shared/store_options.h"

#include <fcntl.h>
#include <json-c/json.h>
#include <stdio.h>
#include <string.h>

static void answer(struct error *error, json_object *value)
{
    json_object *line = json_object_new_object();
    json_object_object_add(line, "value", value);
    if (error) {
        CLEANUP(buffer_deinit) struct buffer text = {0};
        buffer_text(&text, error->message);
        VECTOR_EACH(detail, &error->details)
            buffer_format(&text, "\n%s", *detail);
        json_object_object_add(line, "code", json_object_new_int(error->system_code));
        json_object_object_add(line, "error", json_object_new_string(buffer_as_string(&text)));
    }
    puts(json_object_to_json_string(line));
    fflush(stdout);
    json_object_put(line);
    error_destroy(error);
}

static struct error *list(struct store *store, const char *prefix, bool wants_folders, json_object **value)
{
    CLEANUP(stored_objects_deinit) stored_objects objects = {0};
    CLEANUP(string_vector_deinit) string_vector folders = {0};
    TRY(wants_folders ? store_list_folders(store, prefix, &folders) : store_list(store, prefix, &objects));
    *value = json_object_new_array();
    VECTOR_EACH(name, &folders)
        json_object_array_add(*value, json_object_new_string(*name));
    VECTOR_EACH(object, &objects) {
        json_object *pair = json_object_new_array();
        json_object_array_add(pair, json_object_new_string(object->key));
        json_object_array_add(pair, json_object_new_uint64(object->size));
        json_object_array_add(*value, pair);
    }
    return NULL;
}

/* Writes an object that holds its own key, and reads it back. */
static struct error *round_trip(void *store, size_t index, size_t worker)
{
    (void)worker;
    AUTO_FREE char *key = string_format("threads/%zu", index);
    CLEANUP(buffer_deinit) struct buffer content = {0};
    TRY(store_put(store, key, key, strlen(key)));
    TRY(store_get(store, key, &content));
    return strcmp(buffer_as_string(&content), key) == 0 ? NULL : error_new("%s came back changed", key);
}

static struct error *run_step(struct store *store, const char *verb, const char *key, const char *path,
                              json_object **value)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    if (strcmp(verb, "put") == 0) {
        TRY(file_read(path, &content));
        return store_put(store, key, content.items, content.count);
    }
    if (strcmp(verb, "get") == 0) {
        TRY(store_get(store, key, &content));
        return file_write_atomically(path, buffer_as_string(&content), content.count);
    }
    if (strcmp(verb, "put-file") == 0 || strcmp(verb, "get-file") == 0) {
        AUTO_CLOSE int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        return *verb == 'p' ? store_put_file(store, key, descriptor) : store_get_file(store, key, descriptor);
    }
    if (strcmp(verb, "list") == 0 || strcmp(verb, "folders") == 0)
        return list(store, key, *verb == 'f', value);
    if (strcmp(verb, "threads") == 0)
        return parallel_for(strtoul(key, NULL, 10), 4, round_trip, store);
    return strcmp(verb, "delete") == 0 ? store_delete(store, key) : error_new("unknown step %s", verb);
}

int main(int argc, char **argv)
{
    struct store *store;
    answer(store_settings_open(&(struct store_settings){.url = argc > 1 ? argv[1] : NULL}, false, &store), NULL);
    char *line = NULL;
    for (size_t room = 0; store && getline(&line, &room, stdin) > 0;) {
        char *rest = line;
        const char *verb = strsep(&rest, "\t\n"), *key = strsep(&rest, "\t\n"), *path = strsep(&rest, "\t\n");
        json_object *value = NULL;
        struct error *error = run_step(store, verb, key ? key : "", path ? path : "", &value);
        answer(error, value);
    }
    free(line);
    store_close(store);
    return 0;
}
