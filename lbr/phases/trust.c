#include "lbr/phases/trust.h"

#include "lbr/counter.h"

struct error *trust_assess(struct trust *trust, struct recording *recording, const struct counts_request *request,
                           struct counts *counts)
{
    struct timeline *timeline = timeline_create();
    struct counter *counter = counts ? counter_create(request) : NULL;
    struct record record;
    struct error *error;
    while (!(error = recording_next(recording, &record)) && record.kind != RECORD_END) {
        timeline_add(timeline, &record);
        if (counter)
            counter_add(counter, &record);
    }
    if (!error) {
        const struct recording_info *info = recording_info(recording);
        const struct track *track = timeline_best_track(timeline, info);
        phases_init(&trust->phases, track, info);
        trust->samples = track ? track->samples : 0;
        trust->origin = info->origin ? info->origin : info->usage.start;
        trust->usage.start = info->usage.start;
        VECTOR_APPEND(&trust->usage.intervals, &info->usage.intervals);
        if (counter)
            counter_finish(counter, info, counts);
    }
    counter_destroy(counter);
    timeline_destroy(timeline);
    return error;
}

double trust_counter_seconds(const struct trust *trust, uint64_t elapsed)
{
    uint64_t time = add_saturating(trust->usage.start, elapsed);
    return (time < trust->origin ? -(double)(trust->origin - time) : (double)(time - trust->origin)) / 1e9;
}

void trust_deinit(struct trust *trust)
{
    phases_deinit(&trust->phases);
    usage_series_deinit(&trust->usage);
}
