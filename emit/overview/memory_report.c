#include "emit/overview/report.h"

#include "base/file.h"
#include "base/text.h"
#include "emit/text/json.h"

#include <inttypes.h>

/* One of the tables, of which the same code writes both forms. */
struct table {
    const struct memory_profile *profile;
    struct json_object *root, *rows; /* NULL for text */
    struct buffer *text;
};

static void start_table(struct table *table, const char *key, const char *title)
{
    if (table->root)
        table->rows = json_set_array(table->root, key);
    else
        buffer_format(table->text, "\n%11s %7s %8s %9s  %s\n", "samples", "share", "latency", "mean", title);
}

/* Returns the JSON object, if there is one. */
static struct json_object *add_row(struct table *table, const char *name, struct access_sum sum)
{
    if (!sum.samples)
        return NULL;
    const struct access_sum *all = &table->profile->all;
    if (table->root) {
        struct json_object *row = json_append_object(table->rows);
        json_set_text(row, "name", name);
        json_set_count(row, "samples", sum.samples);
        json_set_count(row, "timed_samples", sum.timed_samples);
        json_set_count(row, "latency", sum.latency);
        return row;
    }
    buffer_format(table->text, "%11s %7s ", text_of_count(sum.samples).text,
                  text_of_share(share_of(sum.samples, all->samples)).text);
    if (sum.timed_samples)
        buffer_format(table->text, "%8s %9.1f  ", text_of_share(share_of(sum.latency, all->latency)).text,
                      share_of(sum.latency, sum.timed_samples));
    else
        buffer_format(table->text, "%8s %9s  ", "-", "-");
    text_append_line(table->text, "%s", name);
    return NULL;
}

static void add_data(struct table *table, const struct report_options *options)
{
    size_t count = table->profile->data.count, shown = report_rows_shown(options, count);
    start_table(table, "data", "data");
    for (size_t i = 0; i < shown; i++) {
        const struct data_row *data = &table->profile->data.items[i];
        AUTO_FREE char *name = data->binary && !table->root
                                   ? string_format("%s  (%s)", data->name, path_base_name(data->binary))
                                   : string_copy(data->name);
        struct json_object *row = add_row(table, name, data->sum);
        if (row)
            json_set_text(row, "binary", data->binary);
    }
    if (!table->root)
        report_write_rest(count - shown, table->text);
}

static void add_latencies(struct table *table)
{
    start_table(table, "latencies", "latency in cycles");
    for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        uint64_t least = bucket ? UINT64_C(1) << (bucket - 1) : 0, most = bucket ? least - 1 + least : 0;
        AUTO_FREE char *name = bucket ? string_format("%" PRIu64 "-%" PRIu64, least, most) : string_copy("unknown");
        struct json_object *row = add_row(table, name, table->profile->by_latency[bucket]);
        if (row) {
            json_set_count(row, "least", least);
            json_set_count(row, "most", most);
        }
    }
}

static void write_tables(const struct memory_profile *profile, const struct report_options *options,
                         struct buffer *text)
{
    struct table table = {.profile = profile, .text = text};
    if (options->as_json) {
        table.root = report_start_json(options, profile->all.samples);
        json_set_count(table.root, "latency", profile->all.latency);
    } else {
        report_write_heading(options, profile->all.samples, text);
        buffer_text(text, "\n");
    }
    add_data(&table, options);
    start_table(&table, "levels", "level");
    for (enum memory_level level = 0; level < LEVEL_COUNT; level++)
        add_row(&table, memory_level_name(level), profile->by_level[level]);
    start_table(&table, "localities", "NUMA locality");
    for (enum memory_locality locality = 0; locality < LOCALITY_COUNT; locality++)
        add_row(&table, memory_locality_name(locality), profile->by_locality[locality]);
    start_table(&table, "accesses", "access");
    for (enum memory_access access = 0; access < ACCESS_COUNT; access++)
        add_row(&table, memory_access_name(access), profile->by_access[access]);
    add_latencies(&table);
    if (table.root)
        json_finish(table.root, text);
}

struct error *memory_report_write(struct module_files *files, const struct sample_filter *filter,
                                  struct report_options *options, struct buffer *text)
{
    CLEANUP(memory_profile_deinit) struct memory_profile profile = {0};
    TRY(memory_profile_build(&profile, files, filter));
    VECTOR_EACH(series, &profile.series)
        report_add_event(options, *series);
    write_tables(&profile, options, text);
    return NULL;
}
