#include "lbr/phases/timeline.h"

#include "collect/space/processes.h"

enum {
    MOST_TRACKS = 8,
    FIRST_BIN_WIDTH = 1000000,
    MOST_VOTERS = 8,  /* of a stack's entries */
    COLUMN_SHIFT = 6, /* code is told apart by 64 bytes */
};

struct timeline {
    struct processes processes;
    number_map hashes; /* by module */
    struct track *tracks[MOST_TRACKS];
    size_t events[MOST_TRACKS]; /* the index of each track's event */
    uint64_t first_time;
};

/* Turns addresses into numbers that are the same in every process. Neighbouring entries mostly share a region. */
struct locator {
    struct timeline *timeline;
    struct view view;
    uint64_t start, size, bias;
};

struct timeline *timeline_create(void)
{
    return NEW(struct timeline);
}

static uint64_t hash_of_module(struct timeline *timeline, const struct module *module)
{
    struct map_number *known = MAP_PUT(&timeline->hashes, (uintptr_t)module, 0);
    if (!known->number)
        for (const char *letter = module->path; *letter; letter++)
            known->number = hash_pair(known->number, (uint8_t)*letter);
    return known->number << COLUMN_SHIFT;
}

static uint64_t locate(struct locator *locator, uint64_t address)
{
    if (address - locator->start >= locator->size) {
        const struct region *region = view_find(&locator->view, address);
        if (!region)
            return address;
        locator->start = region->start;
        locator->size = region->end - region->start;
        locator->bias = region->bias + hash_of_module(locator->timeline, region->module);
    }
    return address + locator->bias;
}

static struct track *track_of(struct timeline *timeline, const struct event *event)
{
    for (size_t i = 0; i < MOST_TRACKS; i++) {
        if (!timeline->tracks[i]) {
            timeline->tracks[i] = NEW(struct track);
            timeline->tracks[i]->bin_width = FIRST_BIN_WIDTH;
            timeline->events[i] = event->index;
        }
        if (timeline->events[i] == event->index)
            return timeline->tracks[i];
    }
    return NULL;
}

static void widen_bins(struct track *track)
{
    for (size_t from = 1; from < track->bin_count; from++) {
        if (!track->bin_samples[from])
            continue;
        track->bin_samples[from / 2] += track->bin_samples[from];
        for (size_t half = 0; half < 2; half++)
            for (size_t column = 0; column < TIMELINE_COLUMNS; column++)
                track->bins[from / 2].votes[half][column] += track->bins[from].votes[half][column];
        track->bin_samples[from] = 0;
        memset(&track->bins[from], 0, sizeof track->bins[from]);
    }
    track->bin_count = (track->bin_count + 1) / 2;
    track->bin_width *= 2;
}

static struct time_bin *enter_bin(struct track *track, uint64_t elapsed)
{
    while (elapsed / TIMELINE_BINS >= track->bin_width)
        widen_bins(track);
    size_t bin = elapsed / track->bin_width;
    track->bin_count = MAX_OF(track->bin_count, bin + 1);
    track->bin_samples[bin]++;
    return &track->bins[bin];
}

static size_t column_of(uint64_t place)
{
    return hash_pair(place >> COLUMN_SHIFT, 0) % TIMELINE_COLUMNS;
}

static void vote(double *votes, struct locator *locator, const struct sample *sample, uint64_t lot)
{
    size_t depth = sample->branch_count, voters = MIN_OF(depth, (size_t)MOST_VOTERS);
    if (!voters) {
        votes[column_of(locate(locator, sample->ip))]++;
        return;
    }
    double share = 1.0 / (double)voters;
    size_t stride = depth / voters, first = lot % (depth - stride * (voters - 1));
    for (size_t i = 0; i < voters; i++)
        votes[column_of(locate(locator, sample->branches[first + i * stride].from))] += share;
}

void timeline_add(struct timeline *timeline, const struct record *record)
{
    if (record->kind != RECORD_SAMPLE) {
        processes_apply(&timeline->processes, record);
        return;
    }
    if (!timeline->first_time)
        timeline->first_time = record->time;
    const struct sample *sample = &record->sample;
    struct track *track = sample->event->is_off_cpu ? NULL : track_of(timeline, sample->event);
    if (!track)
        return;
    /* Taking turns could fall in step with threads that take turns. */
    uint64_t lot = hash_pair(track->samples++, 0);
    size_t half = lot >> 63;
    track->branch_entries += sample->branch_count;
    struct locator locator = {.timeline = timeline, .view = processes_view(&timeline->processes, sample)};
    if (record->time) {
        struct time_bin *bin = enter_bin(track, record->time - MIN_OF(timeline->first_time, record->time));
        vote(bin->votes[half], &locator, sample, lot);
    }
}

/* Profiles are made of branch stacks where there are any. Else clocks and cycles say more than rarer events. */
static uint64_t merit_of(const struct track *track, const struct event *event)
{
    return multiply_saturating(track->samples, track->branch_entries ? 4096 : event->measures_time ? 64 : 1);
}

const struct track *timeline_best_track(const struct timeline *timeline, const struct recording_info *info)
{
    const struct track *best = NULL;
    uint64_t best_merit = 0;
    for (size_t i = 0; i < MOST_TRACKS && timeline->tracks[i]; i++) {
        size_t index = timeline->events[i];
        uint64_t merit = index < info->events.count ? merit_of(timeline->tracks[i], info->events.items[index]) : 1;
        if (merit > best_merit) {
            best = timeline->tracks[i];
            best_merit = merit;
        }
    }
    return best;
}

void timeline_destroy(struct timeline *timeline)
{
    if (!timeline)
        return;
    processes_deinit(&timeline->processes);
    MAP_DEINIT(&timeline->hashes);
    for (size_t i = 0; i < MOST_TRACKS; i++)
        free(timeline->tracks[i]);
    free(timeline);
}
