#include "lbr/stacks.h"

#include <linux/perf_event.h>
#include <string.h>

enum {
    SLOT_BITS = 19,
    SLOT_COUNT = 1 << SLOT_BITS,
    MOST_STEPS = SLOT_COUNT / 4,
    WRONG_PATH = 1,
    /* The filter bits that select branches. Stacks from text or from a decoded trace have none, and are complete. */
    SOME_BRANCHES = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN | PERF_SAMPLE_BRANCH_IND_CALL |
                    PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX |
                    PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL,
};

/* The start of a step that no range leads up to. */
#define NO_START UINT64_MAX

/* The code from `start` to `from` ran, and then branched to `to`. */
struct step {
    uint64_t generation;
    const struct series *series;
    uint64_t start, from, to;
    uint64_t count, mispredicted, cycles;
};

/* A step's addresses as they were mapped when it ran. */
struct step_places {
    struct tally *from_tally, *to_tally; /* NULL if unmapped */
    uint64_t from, to;
    enum drop_reason range_drop; /* DROP_REASON_COUNT if the range is good */
};

static enum drop_reason judge_range(const struct step *step, const struct region *first, const struct region *last)
{
    if (!first || !last)
        return DROP_UNMAPPED_RANGE;
    if (first->module != last->module || first->bias != last->bias)
        return DROP_SPLIT_RANGE;
    if (step->start > step->from || step->start + first->bias > step->from + last->bias)
        return DROP_BACKWARD_RANGE;
    return step->from - step->start > RANGE_MOST_BYTES ? DROP_OVERSIZED_RANGE : DROP_REASON_COUNT;
}

static struct step_places translate(struct counts *counts, const struct view *view, const struct step *step)
{
    const struct region *from = view_find(view, step->from), *to = view_find(view, step->to);
    struct step_places places = {.range_drop = judge_range(step, view_find(view, step->start), from)};
    if (from) {
        places.from = step->from + from->bias;
        places.from_tally = counts_tally(counts, from->module, view_program(view, from), step->series);
    }
    if (to) {
        places.to = step->to + to->bias;
        places.to_tally = from && to->module == from->module
                              ? places.from_tally
                              : counts_tally(counts, to->module, view_program(view, to), step->series);
    }
    return places;
}

static void pour_branch(struct tally *tally, uint64_t from, uint64_t to, const struct step *step)
{
    if (!tally)
        return;
    struct branch_count *branch = MAP_PUT(&tally->branches, from, to);
    branch->count += step->count;
    branch->mispredicted += step->mispredicted;
    branch->cycles += step->cycles;
}

static void pour_step(struct counts *counts, const struct step *step, const struct step_places *places)
{
    if (places->from_tally == places->to_tally) {
        pour_branch(places->from_tally, places->from, places->to, step);
    } else {
        pour_branch(places->from_tally, places->from, PLACE_OUTSIDE, step);
        pour_branch(places->to_tally, PLACE_OUTSIDE, places->to, step);
    }
    if (step->start == NO_START)
        return;
    counts->ranges += step->count;
    if (places->range_drop != DROP_REASON_COUNT) {
        counts->dropped[places->range_drop] += step->count;
        return;
    }
    MAP_PUT(&places->from_tally->ranges, places->from - (step->from - step->start), places->from)->count += step->count;
    places->from_tally->range_total += step->count;
}

void stack_counter_flush(struct stack_counter *counter, struct counts *counts)
{
    if (!counter->count)
        return;
    for (uint32_t i = 0; i < counter->count; i++)
        pour_step(counts, &counter->steps[i], &counter->places[i]);
    memset(counter->slots, 0, SLOT_COUNT * sizeof *counter->slots);
    counter->count = 0;
}

/* The three products are independent, so they overlap in the CPU. */
static inline size_t home_slot(uint64_t seed, uint64_t start, uint64_t from, uint64_t to)
{
    return (seed + start * 0x9e3779b97f4a7c15 + from * 0xbf58476d1ce4e5b9 + to * 0x94d049bb133111eb) >>
           (64 - SLOT_BITS);
}

static __attribute__((noinline)) struct step *add_step(struct stack_counter *counter, struct counts *counts,
                                                       const struct view *view, const struct step *step, size_t slot)
{
    if (counter->count == MOST_STEPS)
        stack_counter_flush(counter, counts);
    while (counter->slots[slot])
        slot = (slot + 1) % SLOT_COUNT;
    uint32_t number = counter->count++;
    counter->slots[slot] = number + 1;
    counter->steps[number] = *step;
    counter->places[number] = translate(counts, view, step);
    return &counter->steps[number];
}

static inline bool is_wrong_path(const struct branch *entry)
{
    return (entry->flags >> BRANCH_SPECULATION_SHIFT & 3) == WRONG_PATH;
}

/* Some Intel CPUs store the newest entry twice. A loop of one block looks the same, but leads a short way back. */
static bool newest_is_doubled(const struct branch *stack, size_t depth)
{
    if (depth < 2 || stack[0].from != stack[1].from || stack[0].to != stack[1].to)
        return false;
    if (is_wrong_path(&stack[0]) || is_wrong_path(&stack[1]))
        return false;
    return stack[0].to > stack[0].from || stack[0].from - stack[0].to > RANGE_MOST_BYTES;
}

void stack_counter_add(struct stack_counter *counter, struct counts *counts, const struct view *view,
                       const struct series *series, const struct sample *sample)
{
    uint64_t filter = sample->event->branch_filter;
    /* A call stack lists the calls that are still open, not those that have just run. */
    if (!sample->branch_count || filter & PERF_SAMPLE_BRANCH_CALL_STACK)
        return;
    if (!counter->slots) {
        counter->slots = memory_zeroed(SLOT_COUNT, sizeof *counter->slots);
        counter->steps = memory_zeroed(MOST_STEPS, sizeof *counter->steps);
        counter->places = memory_zeroed(MOST_STEPS, sizeof *counter->places);
    }
    /* Where only some kinds of branch are recorded, the code between neighbours is not straight. */
    bool has_ranges = filter & PERF_SAMPLE_BRANCH_ANY || !(filter & SOME_BRANCHES);
    const struct branch *newest = sample->branches, *first_copy = NULL;
    /* As in llvm-profgen, both copies count as branches, and only the range between them goes. */
    if (has_ranges && newest_is_doubled(newest, sample->branch_count)) {
        counts->ranges++;
        counts->dropped[DROP_DOUBLED_RANGE]++;
        first_copy = newest + 1;
    }

    const uint32_t *slots = counter->slots;
    struct step *steps = counter->steps;
    uint64_t generation = view->generation, seed = hash_pair(generation, series->event.index), start = NO_START;
    for (const struct branch *entry = sample->branches + sample->branch_count; entry != newest;) {
        entry--;
        uint64_t from = entry->from, to = entry->to;
        if (!(from | to) || is_wrong_path(entry)) {
            counts->dropped[from | to ? DROP_WRONG_PATH : DROP_ZERO_ENTRY]++;
            start = NO_START;
            continue;
        }
        size_t home = home_slot(seed, start, from, to);
        struct step *step;
        for (size_t slot = home;; slot = (slot + 1) % SLOT_COUNT) {
            if (!slots[slot]) {
                struct step key = {.generation = generation, .series = series, .start = start, .from = from, .to = to};
                step = add_step(counter, counts, view, &key, home);
                break;
            }
            step = &steps[slots[slot] - 1];
            if (step->from == from && step->to == to && step->start == start && step->generation == generation &&
                step->series == series)
                break;
        }
        step->count++;
        step->mispredicted += entry->flags & BRANCH_MISPREDICTED;
        step->cycles += entry->flags >> BRANCH_CYCLES_SHIFT & UINT16_MAX;
        start = has_ranges && entry != first_copy ? to : NO_START;
    }
}

void stack_counter_deinit(struct stack_counter *counter)
{
    free(counter->slots);
    free(counter->steps);
    free(counter->places);
    *counter = (struct stack_counter){0};
}
