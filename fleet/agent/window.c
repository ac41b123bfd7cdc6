#include "fleet/agent/window.h"

#include "base/file.h"
#include "fleet/store/keys.h"

#include <inttypes.h>
#include <math.h>

enum {
    CLASSES_PER_DOUBLING = 2,
};

void window_add(struct window *window, size_t group, const struct view *view, const struct sample *sample,
                const struct sampled_call *call)
{
    while (window->groups.count <= group)
        VECTOR_PUSH(&window->groups, (struct group_counts){0});
    struct group_counts *counts = &window->groups.items[group];
    if (strcmp(sample->event->name, WINDOW_CLOCK_NAME) == 0) {
        counts->clock_time += sample->period;
        return;
    }
    if (!counts->counter) {
        counts->counter = counter_create(&(struct counts_request){.keeps_call_stacks = window->keeps_call_stacks,
                                                                  .keeps_paths = window->keeps_paths,
                                                                  .keeps_off_cpu = true,
                                                                  .spares_memory = true});
    }
    /* Only what is named here can leave the host. A thread's own name can hold anything, so it has its program's. */
    struct sample kept = {
        .event = sample->event,
        .in_kernel = sample->in_kernel,
        .ip = sample->ip,
        .period = sample->period,
        .latency = sample->event->type == PERF_TYPE_SOFTWARE ? sample->latency : 0, /* the time without a trace */
        .branches = sample->branches,
        .branch_count = sample->branch_count,
        .chain = sample->chain,
        .chain_count = sample->chain_count,
        .command = view->program ? path_base_name(view->program->path) : NULL,
    };
    counter_add_sample(counts->counter, view, &kept);
    if (call)
        counter_add_call(counts->counter, sample->event, call);
}

/* The one that a profile would be made from. */
static const struct series *leading_series(const struct counts *counts)
{
    const struct series *lead = counts->series.items[0];
    VECTOR_EACH(series, &counts->series)
        if (lead->event.is_off_cpu || (lead->event.source == SOURCE_TIMER && (*series)->event.source != SOURCE_TIMER))
            lead = *series;
    return lead;
}

/* Events that do not tell their time get that of another. The PMUs of a hybrid CPU share it out. */
static void fill_in_cpu_time(struct counts *counts, uint64_t clock_time)
{
    uint64_t time = clock_time, shared_time = 0, shared_samples = 0;
    VECTOR_EACH(item, &counts->series) {
        const struct series *series = *item;
        if (series->event.is_off_cpu)
            continue;
        time = MAX_OF(time, series->cpu_time);
        shared_time += event_is_hybrid(&series->event) ? series->cpu_time : 0;
        shared_samples += event_is_hybrid(&series->event) && !series->cpu_time ? series->samples : 0;
    }
    /* Less than one tick of the clock is still more than none. */
    time = MAX_OF(MAX_OF(time, shared_time), 1);
    VECTOR_EACH(item, &counts->series) {
        struct series *series = *item;
        double share = event_is_hybrid(&series->event) ? share_of(series->samples, shared_samples) : 1;
        if (!series->cpu_time && !series->event.is_off_cpu)
            series->cpu_time = (uint64_t)ceil((double)time * share);
    }
}

static uint64_t rounded_period(const struct counts *counts, const struct series *series)
{
    struct series whole = counts_whole_series(counts, series);
    double steps = round((double)CLASSES_PER_DOUBLING * log2(share_of(whole.period_sum, whole.samples) / 1e6));
    return (uint64_t)round(1e3 * exp2(steps / (double)CLASSES_PER_DOUBLING)) * 1000;
}

/*
 * The software source traces as often as its budget allows, which differs from host to host. Raw counts add up as they
 * are only if their traces stand for about the same time, so the period is rounded to a class and joins the setup.
 */
static void settle_software_period(struct counts *counts, const struct series *lead)
{
    uint64_t period = rounded_period(counts, lead);
    VECTOR_EACH(series, &counts->series) {
        (*series)->setup = hash_pair((*series)->setup, period);
        if (!(*series)->event.is_off_cpu)
            (*series)->event.period =
                (*series)->event.source == lead->event.source ? period : rounded_period(counts, *series);
    }
}

static bool has_software_source(const struct recording_info *info)
{
    VECTOR_EACH(event, &info->events)
        if ((*event)->source == SOURCE_SOFTWARE)
            return true;
    return false;
}

static void add_entry(struct window_object *object, struct counts_file *file, const struct group_counts *group,
                      const label_list *group_labels, const struct window_facts *facts,
                      const struct recording_info *info)
{
    CLEANUP(counts_deinit) struct counts counts = {0};
    counter_finish(group->counter, info, &counts);
    VECTOR_EACH(module, &counts.modules)
        (*module)->is_code_hash = mapped_files_is_code_hash(facts->files, &(*module)->build_id);
    const struct series *lead = leading_series(&counts);
    fill_in_cpu_time(&counts, group->clock_time);
    if (has_software_source(info) && !lead->event.is_off_cpu)
        settle_software_period(&counts, lead);
    AUTO_FREE char *period =
        string_format("%" PRIu64, lead->event.frequency ? SECOND_NS / lead->event.frequency : lead->event.period);
    struct counts_entry entry = {.start = facts->start, .end = facts->end, .windows = 1};
    labels_set_all(&entry.labels, group_labels);
    labels_set(&entry.labels, "source", sample_source_name(lead->event.source));
    labels_set(&entry.labels, "period", period);
    object->samples += counts.samples;
    object->unplaced += counts.dropped[DROP_UNMAPPED_SAMPLE];
    counts_file_take(file, &entry, &counts);
    VECTOR_DEINIT(&entry.labels);
}

/* Takes the counters of all groups that have the service. The first entry of a window takes its losses. */
static struct window_object finish_service(struct window *window, const char *service, const struct window_facts *facts,
                                           struct recording_info *info)
{
    struct window_object object = {0};
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    for (size_t i = 0; i < window->groups.count; i++) {
        struct group_counts *group = &window->groups.items[i];
        if (!group->counter || strcmp(key_label(&facts->members->groups.items[i], "service"), service) != 0)
            continue;
        add_entry(&object, &file, group, &facts->members->groups.items[i], facts, info);
        info->losses = (struct recording_losses){0};
        counter_destroy(group->counter);
        group->counter = NULL;
    }
    counts_file_write(&file, &object.bytes);
    AUTO_VECTOR label_list shared = {0};
    labels_set_all(&shared, facts->members->common);
    labels_set(&shared, "service", service);
    object.key = key_of_window(&shared, facts->start, (struct byte_span){object.bytes.items, object.bytes.count});
    return object;
}

void window_finish(struct window *window, const struct window_facts *facts, window_objects *objects)
{
    struct recording_info info = *facts->info;
    info.first_sample_time = facts->start;
    info.last_sample_time = facts->end;
    for (size_t i = 0; i < window->groups.count; i++)
        if (window->groups.items[i].counter)
            VECTOR_PUSH(objects,
                        finish_service(window, key_label(&facts->members->groups.items[i], "service"), facts, &info));
    window->groups.count = 0;
}

void window_deinit(struct window *window)
{
    VECTOR_EACH(group, &window->groups)
        counter_destroy(group->counter);
    VECTOR_DEINIT(&window->groups);
}

void window_object_deinit(struct window_object *object)
{
    free(object->key);
    buffer_deinit(&object->bytes);
    *object = (struct window_object){0};
}
