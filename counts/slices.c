#include "counts/slices.h"

#include "base/cursor.h"
#include "counts/counts.h"

static void add_amount(struct slices *slices, size_t item, uint64_t amount)
{
    buffer_uleb(&slices->amounts, item);
    buffer_uleb(&slices->amounts, amount);
}

static void add_item(struct slices *slices, const struct tally *tally, enum slice_kind kind, uint64_t place,
                     uint64_t second, uint64_t amount)
{
    struct slice_item item = {kind < SLICE_ALL_SAMPLES ? tally->module : NULL, tally->series, kind, place, second};
    if (amount)
        add_amount(slices, interner_add(&slices->items, &item, sizeof item), amount);
}

static void add_tally(struct slices *slices, const struct tally *tally)
{
    add_item(slices, tally, SLICE_ALL_SAMPLES, 0, 0, tally->samples);
    add_item(slices, tally, SLICE_ALL_PERIODS, 0, 0, tally->period_sum);
    if (!tally->module || tally->module->kind == MODULE_OTHER)
        return;
    VECTOR_EACH(range, &tally->ranges)
        add_item(slices, tally, SLICE_RANGE, range->first, range->last, range->count);
    VECTOR_EACH(branch, &tally->branches) {
        add_item(slices, tally, SLICE_BRANCH, branch->from, branch->to, branch->count);
        add_item(slices, tally, SLICE_MISPREDICTED, branch->from, branch->to, branch->mispredicted);
        add_item(slices, tally, SLICE_CYCLES, branch->from, branch->to, branch->cycles);
    }
    VECTOR_EACH(address, &tally->addresses) {
        add_item(slices, tally, SLICE_SAMPLES, address->place, 0, address->count);
        add_item(slices, tally, SLICE_PERIODS, address->place, 0, address->period_sum);
        add_item(slices, tally, SLICE_UNTRACED, address->place, 0, address->weight_sum);
    }
    VECTOR_EACH(load, &tally->loads) {
        add_item(slices, tally, SLICE_LOADS, load->place, load->data_source, load->count);
        add_item(slices, tally, SLICE_LATENCY, load->place, 0, load->latency_sum);
        add_item(slices, tally, SLICE_TIMED_LOADS, load->place, 0, load->with_latency);
    }
}

static void give_up(struct slices *slices)
{
    slices_deinit(slices);
    *slices = (struct slices){.are_too_many = true};
}

static void end_slice(struct slices *slices, uint64_t time, size_t stack)
{
    VECTOR_PUSH(&slices->list, (struct slice){time, stack, slices->amounts.count});
    if (slices->amounts.count + slices->list.count * sizeof(struct slice) > SLICES_MOST_BYTES)
        give_up(slices);
}

void slices_add(struct slices *slices, uint64_t time, size_t stack, struct tally *const *tallies, size_t count)
{
    if (slices->are_too_many)
        return;
    for (size_t i = 0; i < count; i++)
        add_tally(slices, tallies[i]);
    end_slice(slices, time, stack);
}

void slices_visit(const struct slices *slices, size_t number, slice_visitor *visit, void *context)
{
    size_t start = number ? slices->list.items[number - 1].end : 0, end = slices->list.items[number].end;
    if (start == end)
        return;
    struct cursor cursor = cursor_over(slices->amounts.items + start, end - start);
    while (cursor_left(&cursor)) {
        size_t item = cursor_uleb(&cursor);
        visit(context, item, cursor_uleb(&cursor));
    }
}

struct renumbering {
    struct slices *slices;
    const size_t *numbers;
};

static void add_renumbered(void *context, size_t item, uint64_t amount)
{
    const struct renumbering *renumbering = context;
    add_amount(renumbering->slices, renumbering->numbers[item], amount);
}

void slices_absorb(struct slices *slices, const struct slices *other, const uint64_t *stacks,
                   const void *(*equal_of)(const void *context, const void *original), const void *context)
{
    if (slices->are_too_many || other->are_too_many) {
        give_up(slices);
        return;
    }
    AUTO_FREE size_t *numbers = memory_zeroed(other->items.entries.count + 1, sizeof *numbers);
    for (size_t i = 0; i < other->items.entries.count; i++) {
        struct slice_item item = *(const struct slice_item *)other->items.entries.items[i].bytes;
        item.module = equal_of(context, item.module);
        item.series = equal_of(context, item.series);
        numbers[i] = interner_add(&slices->items, &item, sizeof item);
    }
    for (size_t i = 0; i < other->list.count && !slices->are_too_many; i++) {
        slices_visit(other, i, add_renumbered, &(struct renumbering){slices, numbers});
        end_slice(slices, other->list.items[i].time, stacks[other->list.items[i].stack]);
    }
}

void slices_deinit(struct slices *slices)
{
    interner_deinit(&slices->items);
    VECTOR_DEINIT(&slices->list);
    buffer_deinit(&slices->amounts);
}
