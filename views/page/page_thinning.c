#include "views/page/page_thinning.h"

enum {
    MOST_FRAMES = 6000000, /* in the distinct stacks */
    SAMPLES_PER_LONG_WAIT = 100,
};

struct run {
    uint64_t lane, kind;
    size_t kept; /* the position of the sample that stands for it */
    uint64_t length;
};

static const struct named_stack *stack_of(const struct page_model *model, const struct page_sample *sample)
{
    return &model->sides[sample->side].view->unweighed.items[sample->stack];
}

/* Stacks that differ only in their thread or hour share their nodes, so they count once. */
static uint64_t count_frames(const struct page_model *model)
{
    AUTO_MAP key_set seen = {0}, distinct = {0};
    uint64_t frames = 0;
    VECTOR_EACH(sample, &model->samples) {
        size_t before = seen.count;
        MAP_PUT(&seen, sample->stack, sample->side);
        if (seen.count == before)
            continue;
        const struct named_stack *stack = stack_of(model, sample);
        const uint32_t *numbers = model->sides[sample->side].view->stacks.frame_numbers.items + stack->first;
        before = distinct.count;
        MAP_PUT(&distinct, hash_bytes(numbers, stack->depth * sizeof *numbers), sample->side);
        frames += distinct.count > before ? stack->depth : 0;
    }
    return frames;
}

static bool is_wait(const struct page_model *model, const struct page_sample *sample)
{
    const struct series *series = stack_of(model, sample)->series;
    return series && series->event.is_off_cpu;
}

/* Fewer than `most` waits can be longer. A store's are sums without a start, so none is long. */
static uint64_t longest_short_wait(const struct page_model *model, uint64_t most)
{
    uint64_t total = 0;
    VECTOR_EACH(sample, &model->samples)
        add_to_count(&total, is_wait(model, sample) ? sample->weight : 0);
    return model->store_labels ? UINT64_MAX : total / MAX_OF(most, 1);
}

static void thin_by(struct page_model *model, uint64_t factor, uint64_t longest_joined)
{
    AUTO_MAP MAP(struct run) runs = {0};
    struct page_sample *samples = model->samples.items;
    for (size_t i = 0; i < model->samples.count; i++) {
        struct page_sample *sample = &samples[i];
        uint64_t hour = model->store_labels ? sample->time : 0;
        bool waits = is_wait(model, sample);
        struct run *run = MAP_PUT(&runs, sample->lane, hour + waits);
        /* Joining moves a wait in time, which for a long one would show in a range. */
        if (waits && sample->weight > longest_joined) {
            run->length = 0;
            continue;
        }
        if (run->length++ % factor == 0) {
            run->kept = i;
            continue;
        }
        struct page_sample *kept = &samples[run->kept], *dropped = sample;
        uint64_t weight = add_saturating(kept->weight, sample->weight);
        uint64_t count = add_saturating(kept->count, sample->count);
        /* A hash in place of chance, so that equal inputs give equal pages. */
        bool is_drawn = hash_pair(i, model->thinning) % MAX_OF(weight, 1) < sample->weight;
        /* Joined waits end with the last of them, so that they overlap no earlier one. */
        if (waits && !is_drawn)
            sample->stack = kept->stack;
        if (waits || is_drawn) {
            dropped = kept;
            kept = sample;
            run->kept = i;
        }
        kept->weight = weight;
        kept->count = count;
        dropped->weight = dropped->count = 0;
    }
    size_t count = 0;
    VECTOR_EACH(sample, &model->samples)
        if (sample->count || sample->weight)
            samples[count++] = *sample;
    model->samples.count = count;
}

void page_thin(struct page_model *model, size_t most_samples)
{
    model->thinning = 1;
    while (model->samples.count > most_samples || count_frames(model) > MOST_FRAMES) {
        size_t before = model->samples.count;
        uint64_t factor = MAX_OF((before + most_samples - 1) / most_samples, 2);
        thin_by(model, factor, longest_short_wait(model, most_samples / SAMPLES_PER_LONG_WAIT));
        if (model->samples.count == before)
            return;
        model->thinning *= factor;
    }
}
