#include "fleet/pull/no_match.h"

#include "base/file.h"
#include "fleet/store/build_times.h"
#include "fleet/store/cover.h"
#include "fleet/store/keys.h"
#include "fleet/store/moment.h"

#include <string.h>

enum {
    MOST_SERVICES_NAMED = 50,
    MOST_SERVICES_DESCRIBED = 5,
    MOST_VALUES_NAMED = 8,
};

struct seen_label {
    uint64_t name, value; /* interned strings */
};

/* The labels and programs of some windows. */
struct survey {
    struct interner texts;
    MAP(struct seen_label) seen;
    struct counts_sum *sum;
};

static void note_label(struct survey *survey, const char *name, const char *value)
{
    MAP_PUT(&survey->seen, (uintptr_t)interner_string(&survey->texts, name),
            (uintptr_t)interner_string(&survey->texts, value));
}

static struct error *survey_object(void *context, const struct loaded_object *object)
{
    struct survey *survey = context;
    VECTOR_EACH(entry, &object->file.entries) {
        VECTOR_EACH(label, &entry->labels)
            if (strcmp(label->name, "service") != 0 && strcmp(label->name, BUILD_TIMES_LABEL) != 0)
                note_label(survey, label->name, label->value);
        error_destroy(counts_sum_add(survey->sum, &object->file, entry, 1));
        object_release_entry(object, entry);
    }
    return NULL;
}

/* The query itself has reported what it met. */
static struct error *pass_over_damage(void *context, const char *key, struct error *error)
{
    (void)context, (void)key;
    error_destroy(error);
    return NULL;
}

/* Seeing a label twice does no harm. */
static void keep_all(void *context)
{
    (void)context;
}

static void note_builds(struct survey *survey)
{
    CLEANUP(counts_deinit) struct counts counts = {0};
    counts_sum_finish(survey->sum, &counts);
    VECTOR_EACH(tally, &counts.tallies) {
        const struct module *program = (*tally)->program;
        if (!program || !program->build_id.size)
            continue;
        AUTO_FREE char *text =
            string_format("%s (%s)", build_id_format(&program->build_id).text, path_base_name(program->path));
        note_label(survey, BUILD_ID_LABEL, text);
    }
}

static void append_item(struct buffer *list, const char *item, size_t index, size_t count, size_t most)
{
    if (index < most)
        buffer_format(list, "%s%s", index ? ", " : "", item);
    else if (index == most)
        buffer_format(list, " and %s more", text_of_count(count - most).text);
}

static void describe_labels(const struct survey *survey, struct error *error)
{
    AUTO_VECTOR label_list labels = {0};
    VECTOR_EACH(pair, &survey->seen)
        VECTOR_PUSH(&labels, (struct label){(const char *)pair->name, (const char *)pair->value});
    VECTOR_SORT(&labels, label_order);
    for (size_t first = 0, end = 0; first < labels.count; first = end) {
        while (end < labels.count && labels.items[end].name == labels.items[first].name)
            end++;
        CLEANUP(buffer_deinit) struct buffer values = {0};
        for (size_t i = first; i < end; i++)
            append_item(&values, labels.items[i].value, i - first, end - first, MOST_VALUES_NAMED);
        error_detail(error, "  %s: %s", labels.items[first].name, buffer_as_string(&values));
    }
}

static struct error *describe_service(struct store *store, const char *service, const char *scratch,
                                      struct error *error)
{
    CLEANUP(partitions_deinit) partitions all = {0};
    TRY(catalog_partitions(store, service, (struct time_range){0}, &all, NULL));
    if (!all.count)
        return NULL;
    uint64_t last_hour = VECTOR_LAST(&all)->hour;
    struct survey survey = {.sum = counts_sum_create(&(struct counts_sum_options){.totals_only = true})};
    struct partition_reader reader = {&survey, survey_object, pass_over_damage, keep_all, scratch};
    struct error *failure = NULL;
    VECTOR_EACH(partition, &all)
        if (!failure && partition->hour == last_hour)
            failure = partition_read(store, partition, &reader);
    note_builds(&survey);
    error_detail(error, "%s has windows in the hours from %s to %s; %s", service, moment_format(all.items[0].hour).text,
                 moment_format(last_hour + HOUR_NS).text,
                 survey.seen.count ? "in the last:" : "those of the last cannot be read");
    describe_labels(&survey, error);
    counts_sum_destroy(survey.sum);
    MAP_DEINIT(&survey.seen);
    interner_deinit(&survey.texts);
    return failure;
}

static struct error *describe_store(struct store *store, const struct query *query, struct error *error)
{
    CLEANUP(string_vector_deinit) string_vector services = {0};
    TRY(catalog_services(store, &services));
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < services.count; i++)
        append_item(&names, services.items[i], i, services.count, MOST_SERVICES_NAMED);
    error_detail(error, "services: %s", services.count ? buffer_as_string(&names) : "none; no agent has written here");
    size_t described = 0;
    VECTOR_EACH(service, &services) {
        bool takes;
        TRY(selector_takes_value(query->selector, "service", *service, &takes));
        if (takes && described++ < MOST_SERVICES_DESCRIBED)
            TRY(describe_service(store, *service, query->scratch, error));
    }
    return NULL;
}

struct error *no_match_explain(struct store *store, const struct query *query)
{
    CLEANUP(buffer_deinit) struct buffer limits = {0};
    if (query->range.since)
        buffer_format(&limits, " since %s", moment_format(query->range.since).text);
    if (query->range.until)
        buffer_format(&limits, " until %s", moment_format(query->range.until).text);
    VECTOR_EACH(id, &query->build_ids)
        buffer_format(&limits, " %s build %s", id == query->build_ids.items ? "in" : "or", *id);
    struct error *error =
        error_new("no window in %s matches %s%s", store_url(store), query->text, buffer_as_string(&limits));
    struct error *failure = describe_store(store, query, error);
    if (failure)
        error_detail(error, "This list is not complete: %s", failure->message);
    error_destroy(failure);
    return error_detail(error, "'hotfeed store ls' shows all that the store holds.");
}
