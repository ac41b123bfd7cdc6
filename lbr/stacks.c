#include "lbr/stacks.h"

#include <linux/perf_event.h>
#include <string.h>

enum {
    LEAST_SLOT_BITS = 10,
    SLOTS_PER_STEP = 4, /* at least, so that few lookups take a second probe */
    MOST_STEPS = 1 << 17,
    MOST_STEPS_IF_SMALL = 1 << 12,
    RETPOLINE_STORE_BYTES = 4,
    /* The filter bits that select branches. Stacks from text or from a decoded trace have none, and are complete. */
    SOME_BRANCHES = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN | PERF_SAMPLE_BRANCH_IND_CALL |
                    PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX |
                    PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL,
};

/* The start of a step that no range leads up to. */
#define NO_START UINT64_MAX

/* The code from `start` to `from` ran, and then branched to `to`. */
struct step {
    uint64_t start, from, to;
    uint32_t setting; /* its number among the counter's settings */
    uint32_t count;
};

/* What the hot loop rarely needs: a step's addresses as they were mapped when it ran, and sums of its flags. */
struct step_places {
    struct tally *from_tally, *to_tally; /* NULL if unmapped */
    uint64_t from, to;
    uint64_t cycles;
    uint32_t mispredicted;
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

static struct step_places translate(struct counts *counts, const struct view *view, const struct series *series,
                                    const struct step *step)
{
    const struct region *from = view_find(view, step->from), *to = view_find(view, step->to);
    struct step_places places = {.range_drop = judge_range(step, view_find(view, step->start), from)};
    if (from) {
        places.from = step->from + from->bias;
        places.from_tally = counts_tally(counts, from->module, view_program(view, from), series);
    }
    if (to) {
        places.to = step->to + to->bias;
        places.to_tally = from && to->module == from->module
                              ? places.from_tally
                              : counts_tally(counts, to->module, view_program(view, to), series);
    }
    return places;
}

static void pour_branch(struct tally *tally, uint64_t from, uint64_t to, const struct step *step,
                        const struct step_places *places)
{
    if (!tally)
        return;
    struct branch_count *branch = MAP_PUT(&tally->branches, from, to);
    branch->count += step->count;
    branch->mispredicted += places->mispredicted;
    branch->cycles += places->cycles;
}

static void pour_step(struct counts *counts, const struct step *step, const struct step_places *places)
{
    if (places->from_tally == places->to_tally) {
        pour_branch(places->from_tally, places->from, places->to, step, places);
    } else {
        pour_branch(places->from_tally, places->from, PLACE_OUTSIDE, step, places);
        pour_branch(places->to_tally, PLACE_OUTSIDE, places->to, step, places);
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
    for (size_t i = 0; i < counter->steps.count; i++)
        pour_step(counts, &counter->steps.items[i], &counter->places.items[i]);
    if (counter->slots)
        memset(counter->slots, 0, sizeof *counter->slots << counter->slot_bits);
    counter->steps.count = counter->places.count = 0;
    counter->entries = 0;
    MAP_DEINIT(&counter->settings);
}

static inline size_t home_slot(const struct step *step, unsigned slot_bits)
{
    uint64_t ends = step->start * 0x2545f491 + step->from + (step->to << 20);
    return (ends + ((uint64_t)step->setting << 44)) * 0x9e3779b97f4a7c15 >> (64 - slot_bits);
}

static inline bool steps_are_equal(const struct step *a, const struct step *b)
{
    return a->from == b->from && a->to == b->to && a->start == b->start && a->setting == b->setting;
}

static void index_step(struct stack_counter *counter, size_t number)
{
    size_t slot = home_slot(&counter->steps.items[number], counter->slot_bits);
    while (counter->slots[slot])
        slot = (slot + 1) & (((size_t)1 << counter->slot_bits) - 1);
    counter->slots[slot] = (uint32_t)number + 1;
}

/* Makes room for a whole stack of new steps, so that nothing moves during the hot loop. */
static void reserve_steps(struct stack_counter *counter, struct counts *counts, size_t depth)
{
    size_t most = counter->stays_small ? MOST_STEPS_IF_SMALL : MOST_STEPS;
    if (counter->steps.count + depth > most || counter->entries + depth > UINT32_MAX)
        stack_counter_flush(counter, counts);
    counter->entries += depth;
    VECTOR_RESERVE(&counter->steps, depth);
    VECTOR_RESERVE(&counter->places, depth);
    unsigned bits = MAX_OF(counter->slot_bits, LEAST_SLOT_BITS);
    while ((size_t)1 << bits < (counter->steps.count + depth) * SLOTS_PER_STEP)
        bits++;
    if (bits == counter->slot_bits)
        return;
    free(counter->slots);
    counter->slots = memory_zeroed((size_t)1 << bits, sizeof *counter->slots);
    counter->slot_bits = bits;
    for (size_t i = 0; i < counter->steps.count; i++)
        index_step(counter, i);
}

/* A retpoline starts with a call past its trap, which has GCC's length or clang's. */
static bool may_enter_retpoline(uint64_t start, uint64_t from, uint64_t to)
{
    return start == from && (to - from == 12 || to - from == 16);
}

/* There it stores its target over the return address, and returns. Only the binary can tell whether it is one. */
static void count_relays(struct counts *counts, const struct view *view, const struct series *series,
                         const struct sample *sample)
{
    for (const struct branch *last = sample->branches; last + 2 < sample->branches + sample->branch_count; last++) {
        if (!may_enter_retpoline(last[2].to, last[1].from, last[1].to) ||
            last->from - last[1].to != RETPOLINE_STORE_BYTES)
            continue;
        struct step_places places =
            translate(counts, view, series, &(struct step){NO_START, last[2].from, last->to, 0, 0});
        if (!places.from_tally || places.from >= PLACE_RELAYED)
            continue;
        bool stays = places.to_tally == places.from_tally && places.to < PLACE_RELAYED;
        MAP_PUT(&places.from_tally->branches, places.from + PLACE_RELAYED,
                stays ? places.to + PLACE_RELAYED : PLACE_OUTSIDE)
            ->count++;
    }
}

/* Returns the step's number. A new step is added. */
static size_t find_step(struct stack_counter *counter, struct counts *counts, const struct view *view,
                        const struct series *series, const struct step *step)
{
    size_t slot = home_slot(step, counter->slot_bits);
    for (; counter->slots[slot]; slot = (slot + 1) & (((size_t)1 << counter->slot_bits) - 1))
        if (steps_are_equal(&counter->steps.items[counter->slots[slot] - 1], step))
            return counter->slots[slot] - 1;
    counter->may_have_retpolines |= may_enter_retpoline(step->start, step->from, step->to);
    VECTOR_PUSH(&counter->steps, *step);
    VECTOR_PUSH(&counter->places, translate(counts, view, series, step));
    counter->slots[slot] = (uint32_t)counter->steps.count;
    return counter->steps.count - 1;
}

static inline void add_flags(struct step_places *places, uint64_t flags)
{
    places->mispredicted += flags & BRANCH_MISPREDICTED ? 1 : 0;
    places->cycles += flags >> BRANCH_CYCLES_SHIFT & UINT16_MAX;
}

/* The hot loop. Counts on from an entry while each step is in its home slot, and returns the last one counted. */
static __attribute__((noinline)) const struct branch *count_known(const struct stack_counter *counter,
                                                                  const struct branch *entry,
                                                                  const struct branch *newest, uint32_t setting)
{
    const uint64_t telling =
        BRANCH_MISPREDICTED | (uint64_t)UINT16_MAX << BRANCH_CYCLES_SHIFT | UINT64_C(3) << BRANCH_SPECULATION_SHIFT;
    const uint32_t *slots = counter->slots;
    struct step *steps = counter->steps.items;
    unsigned slot_bits = counter->slot_bits;
    for (uint64_t start = entry->to; entry != newest; start = (--entry)->to) {
        struct step step = {start, entry[-1].from, entry[-1].to, setting, 0};
        size_t slot = slots[home_slot(&step, slot_bits)];
        if (!slot || !steps_are_equal(&steps[slot - 1], &step))
            break;
        if (__builtin_expect((entry[-1].flags & telling) != 0, 0)) {
            if (branch_is_wrong_path(&entry[-1]))
                break;
            add_flags(&counter->places.items[slot - 1], entry[-1].flags);
        }
        steps[slot - 1].count++;
    }
    return entry;
}

bool stack_holds_every_branch(const struct event *event)
{
    uint64_t filter = event->branch_filter;
    return !(filter & PERF_SAMPLE_BRANCH_CALL_STACK) && (filter & PERF_SAMPLE_BRANCH_ANY || !(filter & SOME_BRANCHES));
}

/* Some Intel CPUs store the newest entry twice. A loop of one block looks the same, but leads a short way back. */
bool stack_newest_is_doubled(const struct branch *stack, size_t depth)
{
    if (depth < 2 || stack[0].from != stack[1].from || stack[0].to != stack[1].to)
        return false;
    if (branch_is_wrong_path(&stack[0]) || branch_is_wrong_path(&stack[1]))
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
    reserve_steps(counter, counts, sample->branch_count);
    /* Where only some kinds of branch are recorded, the code between neighbours is not straight. */
    bool has_ranges = stack_holds_every_branch(sample->event);
    const struct branch *newest = sample->branches, *first_copy = NULL;
    /* As in llvm-profgen, both copies count as branches, and only the range between them goes. */
    if (has_ranges && stack_newest_is_doubled(newest, sample->branch_count)) {
        counts->ranges++;
        counts->dropped[DROP_DOUBLED_RANGE]++;
        first_copy = newest + 1;
    }

    const struct step_setting *known = MAP_PUT(&counter->settings, view->generation, (uintptr_t)series);
    uint32_t setting = (uint32_t)(known - counter->settings.items);
    uint64_t start = NO_START;
    for (const struct branch *entry = sample->branches + sample->branch_count; entry != newest;) {
        entry--;
        uint64_t from = entry->from, to = entry->to;
        if (!(from | to) || branch_is_wrong_path(entry)) {
            counts->dropped[from | to ? DROP_WRONG_PATH : DROP_ZERO_ENTRY]++;
            start = NO_START;
            continue;
        }
        size_t number = find_step(counter, counts, view, series, &(struct step){start, from, to, setting, 0});
        counter->steps.items[number].count++;
        add_flags(&counter->places.items[number], entry->flags);
        if (has_ranges && entry != first_copy)
            entry = count_known(counter, entry, first_copy && entry > first_copy ? first_copy : newest, setting);
        start = has_ranges && entry != first_copy ? entry->to : NO_START;
    }
    if (counter->may_have_retpolines && has_ranges)
        count_relays(counts, view, series, sample);
}

void stack_counter_deinit(struct stack_counter *counter)
{
    free(counter->slots);
    VECTOR_DEINIT(&counter->steps);
    VECTOR_DEINIT(&counter->places);
    MAP_DEINIT(&counter->settings);
    *counter = (struct stack_counter){0};
}
