#include "lbr/trust.h"

#include "lbr/counter.h"

#include <math.h>

enum {
    /* Fewer can agree by chance, and miss code that takes several percent of the time. */
    LEAST_SAMPLES = 100
};

static double overlap_of_halves(const struct track *track)
{
    uint64_t totals[2] = {0};
    for (size_t i = 0; i < TIMELINE_PLACES; i++) {
        totals[0] += track->places[i][0];
        totals[1] += track->places[i][1];
    }
    double overlap = 0;
    for (size_t i = 0; i < TIMELINE_PLACES; i++)
        if (track->places[i][0] && track->places[i][1])
            overlap += fmin(share_of(track->places[i][0], totals[0]), share_of(track->places[i][1], totals[1]));
    return fmin(overlap, 1);
}

static struct sufficiency judge_samples(const struct track *track)
{
    if (!track)
        return (struct sufficiency){.factor = (double)NAN};
    double agreement = overlap_of_halves(track);
    /* Noise falls with the root of the number of samples, and more slowly while most code is seen only once. */
    double excess = (1 - agreement) / (1 - (double)TRUST_WANTED_AGREEMENT_PERCENT / 100.0);
    double factor = fmax(excess * excess, share_of(LEAST_SAMPLES, track->samples));
    return (struct sufficiency){.samples = track->samples,
                                .agreement = agreement,
                                .is_enough = factor <= 1,
                                .factor = fmax(factor, 1),
                                .is_lower_bound = agreement < 0.5 || track->samples < LEAST_SAMPLES};
}

struct error *trust_assess(struct trust *trust, struct recording *recording, struct counts *counts)
{
    struct timeline *timeline = timeline_create();
    struct counter *counter = counts ? counter_create() : NULL;
    if (counter)
        counter_count_like(counter, counts);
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
        trust->sufficiency = judge_samples(track);
        if (counter)
            counter_finish(counter, info, counts);
    }
    counter_destroy(counter);
    timeline_destroy(timeline);
    return error;
}

void trust_deinit(struct trust *trust)
{
    phases_deinit(&trust->phases);
}
