/* Writes the counts of a recording or a counts file into a store, as the windows of many hosts, and prints their keys.
 */
#include "cli/frame/print.h"
#include "cli/shared/store_options.h"
#include "fleet/store/binaries.h"
#include "fleet/store/keys.h"
#include "load/load.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define FIELD(name) offsetof(struct settings, name)

struct settings {
    const char *service, *host;
    string_list labels, binaries;
    uint64_t hosts, windows, start, seconds;
    bool context;
    struct store_settings store;
};

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct label *)a)->name, ((const struct label *)b)->name);
}

/* Encodes the input once, as the one entry of `file`. */
static struct error *read_input(const char *path, bool keeps_paths, struct counts_file *file)
{
    CLEANUP(counts_deinit) struct counts counts = {0};
    struct counts_request request = {.keeps_call_stacks = true, .keeps_paths = keeps_paths};
    TRY(load_inputs((string_list){&path, 1, 1}, &(struct load_request){.counts = request, .strict = true},
                    &(struct load_result){.counts = &counts}, NULL));
    counts_file_add(file, &(struct counts_entry){.windows = 1}, &counts);
    return NULL;
}

static struct error *put_window(struct store *store, const struct counts_entry *entry)
{
    CLEANUP(counts_file_deinit) struct counts_file window = {0};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    counts_file_copy(&window, entry);
    counts_file_write(&window, &bytes);
    AUTO_FREE char *key = key_of_window(&entry->labels, entry->start, (struct byte_span){bytes.items, bytes.count});
    TRY(store_put(store, key, bytes.items, bytes.count));
    puts(key);
    return NULL;
}

static struct error *put_windows(const struct settings *settings, struct store *store, struct counts_entry entry)
{
    CLEANUP(arena_deinit) struct arena names = {0};
    char host[256];
    entry.labels = (label_list){0};
    VECTOR_PUSH(&entry.labels, (struct label){"host", host});
    VECTOR_PUSH(&entry.labels, (struct label){"service", settings->service ? settings->service : "search"});
    VECTOR_EACH(pair, &settings->labels) {
        size_t length = strcspn(*pair, "=");
        VECTOR_PUSH(&entry.labels,
                    (struct label){arena_copy(&names, *pair, length), *pair + length + !!(*pair)[length]});
    }
    VECTOR_SORT(&entry.labels, compare_labels);
    uint64_t seconds = settings->seconds ? settings->seconds : 60;
    uint64_t windows = MAX_OF(settings->windows, 1);
    uint64_t first = settings->start ? settings->start : (uint64_t)time(NULL) - windows * seconds;
    struct error *error = NULL;
    for (uint64_t i = 0; !error && i < MAX_OF(settings->hosts, 1) * windows; i++) {
        snprintf(host, sizeof host, "%s%" PRIu64, settings->host ? settings->host : "host", i / windows);
        entry.start = (first + i % windows * seconds) * SECOND_NS;
        entry.end = entry.start + seconds * SECOND_NS;
        error = put_window(store, &entry);
    }
    VECTOR_DEINIT(&entry.labels);
    return error;
}

static struct error *fill(const struct settings *settings, const char *path, struct store **store)
{
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    TRY(store_settings_check(&settings->store));
    TRY(read_input(path, settings->context, &file));
    TRY(store_settings_open(&settings->store, true, store));
    VECTOR_EACH(binary, &settings->binaries) {
        AUTO_CLOSE int descriptor = open(*binary, O_RDONLY | O_CLOEXEC);
        TRY(binaries_put(*store, descriptor, *binary));
    }
    return put_windows(settings, *store, file.entries.items[0]);
}

static int run(void *settings, string_list operands)
{
    if (operands.count != 1)
        return command_usage_error(error_new("name one recording or counts file"));
    struct store *store = NULL;
    struct error *error = fill(settings, operands.items[0], &store);
    if (store)
        store_close(store);
    return error ? print_failure(error, STATUS_FAILURE) : STATUS_SUCCESS;
}

static const struct command_option options[] = {
    OPTION("service", "VALUE", OPTION_TEXT, service, "The service; search by default."),
    OPTION("host", "VALUE", OPTION_TEXT, host,
           "What precedes each host's number, which counts from 0; host by default."),
    OPTION("label", "VALUE", OPTION_LIST, labels, "NAME=VALUE; may be repeated."),
    OPTION("binary", "VALUE", OPTION_LIST, binaries, "A binary to store as well; may be repeated."),
    OPTION("hosts", "VALUE", OPTION_COUNT, hosts, "How many hosts; 1 by default."),
    OPTION("windows", "VALUE", OPTION_COUNT, windows, "How many windows in a row for each host; 1 by default."),
    OPTION("start", "VALUE", OPTION_COUNT, start,
           "When the first begins, in seconds since 1970. By default the last ends now."),
    OPTION("window", "VALUE", OPTION_COUNT, seconds, "The seconds of a window; 60 by default."),
    FLAG("context", context, "Keep what contexts need."),
    {0},
};

int main(int argc, char **argv)
{
    static const struct command command = {
        .name = "make_windows",
        .summary = "Fill a store with windows",
        .usage = "--store URL [OPTION]... INPUT",
        .description = "Each window holds all the counts of the input.",
        .examples = "make_windows --store store --hosts 10 --windows 5 --binary app perf.data",
        .groups = {{.title = "Options", .options = options},
                   {.title = "The store", .options = store_location_options, .field = FIELD(store)}},
        .settings_size = sizeof(struct settings),
        .run = run,
    };
    return command_main(&command, argv + (argc > 0));
}
