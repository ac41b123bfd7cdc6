#include "collect/recording.h"

#include "collect/perf_data/perf_data.h"
#include "collect/perf_script/perf_script.h"

struct recording {
    struct recording_info info;
    struct perf_data *data; /* one of the two readers is set */
    struct perf_script *script;
};

struct error *recording_open(struct input *input, struct warnings *warnings, struct recording **recording)
{
    struct byte_span start;
    TRY(input_peek(input, sizeof(uint64_t), &start));
    bool is_data = recording_is_perf_data(start);
    struct recording *opened = NEW(struct recording);
    opened->info.format = is_data ? "perf.data" : "perf script";
    struct error *error = is_data ? perf_data_open(input, &opened->info, warnings, &opened->data)
                                  : perf_script_open(input, &opened->info, warnings, &opened->script);
    if (error) {
        recording_destroy(opened);
        return error;
    }
    *recording = opened;
    return NULL;
}

void recording_go_by_names(struct recording *recording)
{
    if (recording->script)
        perf_script_go_by_names(recording->script);
}

static void count_sample(struct recording_info *info, const struct record *record)
{
    info->samples++;
    info->branch_entries += record->sample.branch_count;
    if (!info->origin)
        info->origin = record->time;
    if (record->time && (!info->first_sample_time || record->time < info->first_sample_time))
        info->first_sample_time = record->time;
    info->last_sample_time = MAX_OF(info->last_sample_time, record->time);
}

struct error *recording_next(struct recording *recording, struct record *record)
{
    TRY(recording->data ? perf_data_next(recording->data, record) : perf_script_next(recording->script, record));
    if (record->kind == RECORD_SAMPLE)
        count_sample(&recording->info, record);
    return NULL;
}

const struct recording_info *recording_info(const struct recording *recording)
{
    return &recording->info;
}

void recording_destroy(struct recording *recording)
{
    if (!recording)
        return;
    perf_data_destroy(recording->data);
    perf_script_destroy(recording->script);
    VECTOR_DEINIT(&recording->info.events);
    VECTOR_DEINIT(&recording->info.build_ids);
    usage_series_deinit(&recording->info.usage);
    free(recording);
}
