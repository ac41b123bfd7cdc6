#include "views/page/page_tracks.h"

#include "counts/scale/scale.h"

enum {
    KIND_BITS = 4
};

struct figure {
    uint64_t track_and_kind, instruction_and_detail;
    uint64_t number; /* within its track */
    uint64_t amount; /* in the group that is being summed */
};

/* The figures that an item adds to, each from 1; else 0. */
struct item_figures {
    uint32_t own, further;
};

struct growing_track {
    uint64_t figure_count, last_group;
    struct buffer figures, amounts;
};

struct placed_slice {
    uint64_t step, lane, tick;
    size_t number;
};

struct builder {
    const struct annotation *annotation;
    const struct slices *slices;
    MAP(struct figure) figures; /* sorted, once all are known */
    struct item_figures *of_items;
    struct growing_track *tracks;
    u64_vector touched; /* the figures of the group that is being summed */
    VECTOR(struct placed_slice) placed;
};

static uint32_t number_figure(struct builder *builder, uint64_t track, uint64_t kind, uint64_t instruction,
                              uint64_t detail)
{
    const struct figure *figure = MAP_PUT(&builder->figures, track << KIND_BITS | kind, instruction << 32 | detail);
    return (uint32_t)(figure - builder->figures.items) + 1;
}

static void number_items(struct builder *builder)
{
    for (size_t i = 0; i < builder->annotation->items.count; i++) {
        const struct annotated_item *item = &builder->annotation->items.items[i];
        const struct slice_item *raw = builder->slices->items.entries.items[i].bytes;
        struct item_figures *figures = &builder->of_items[i];
        if (item->function || item->is_total)
            figures->own = number_figure(builder, item->function, raw->kind, item->instruction, item->detail);
        if (item->callee)
            figures->further = number_figure(builder, item->callee, TRACK_CALLS, 0, 0);
        if (item->grain)
            figures->further = number_figure(builder, 0, TRACK_TRACE_PERIODS, item->instruction, item->grain);
        if (item->length)
            figures->further = number_figure(builder, 0, TRACK_EXECUTIONS, 0, 0);
    }
}

static uint64_t track_of(const struct figure *figure)
{
    return figure->track_and_kind >> KIND_BITS;
}

/* In order of address, so that the figures of one stack lie close together. */
static void list_figures(struct builder *builder)
{
    number_items(builder);
    MAP_SORT(&builder->figures);
    number_items(builder);
    VECTOR_EACH(figure, &builder->figures) {
        struct growing_track *track = &builder->tracks[track_of(figure)];
        figure->number = track->figure_count++;
        buffer_uleb(&track->figures, figure->track_and_kind % (1 << KIND_BITS));
        buffer_uleb(&track->figures, figure->instruction_and_detail >> 32);
        buffer_uleb(&track->figures, (uint32_t)figure->instruction_and_detail);
    }
}

static void add_to_figure(struct builder *builder, uint32_t number, uint64_t amount)
{
    if (!number || !amount)
        return;
    struct figure *figure = &builder->figures.items[number - 1];
    if (!figure->amount)
        VECTOR_PUSH(&builder->touched, number - 1);
    add_to_count(&figure->amount, amount);
}

static void add_item(void *context, size_t number, uint64_t amount)
{
    struct builder *builder = context;
    const struct annotated_item *item = &builder->annotation->items.items[number];
    amount = scale_count(item->weight, amount);
    add_to_figure(builder, builder->of_items[number].own, amount);
    add_to_figure(builder, builder->of_items[number].further, multiply_saturating(amount, MAX_OF(item->length, 1)));
}

/* Returns the bytes written. */
static size_t write_group(struct builder *builder, uint64_t group)
{
    u64_vector_sort_unique(&builder->touched);
    struct figure *figures = builder->figures.items;
    const uint64_t *touched = builder->touched.items;
    size_t size = 0;
    for (size_t i = 0, end = 0; i < builder->touched.count;) {
        struct growing_track *track = &builder->tracks[track_of(&figures[touched[i]])];
        while (end < builder->touched.count && track_of(&figures[touched[end]]) == track_of(&figures[touched[i]]))
            end++;
        size_t before = track->amounts.count;
        buffer_uleb(&track->amounts, group - track->last_group);
        buffer_uleb(&track->amounts, end - i);
        track->last_group = group;
        for (uint64_t previous = 0; i < end; i++) {
            struct figure *figure = &figures[touched[i]];
            buffer_uleb(&track->amounts, figure->number - previous);
            buffer_uleb(&track->amounts, figure->amount);
            previous = figure->number;
            figure->amount = 0;
        }
        size += track->amounts.count - before;
    }
    builder->touched.count = 0;
    return size;
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed_slice *a = left, *b = right;
    ORDER_BY(a->step, b->step);
    ORDER_BY(a->lane, b->lane);
    return compare_u64(a->tick, b->tick);
}

/* Returns whether they fit. */
static bool write_groups(struct builder *builder, uint64_t step, size_t most_bytes, struct buffer *groups)
{
    for (size_t i = 0; i <= builder->annotation->functions.count; i++)
        builder->tracks[i].amounts.count = builder->tracks[i].last_group = 0;
    groups->count = 0;
    VECTOR_EACH(slice, &builder->placed)
        slice->step = slice->tick / step;
    VECTOR_SORT(&builder->placed, compare_placed);
    const struct placed_slice *placed = builder->placed.items;
    uint64_t size = 0, group = 0, previous = 0;
    for (size_t i = 0; i < builder->placed.count && size + groups->count <= most_bytes;) {
        const struct placed_slice *first = &placed[i];
        for (; i < builder->placed.count && placed[i].step == first->step && placed[i].lane == first->lane; i++)
            slices_visit(builder->slices, placed[i].number, add_item, builder);
        if (!builder->touched.count)
            continue;
        size += write_group(builder, group++);
        buffer_uleb(groups, first->step - previous);
        buffer_uleb(groups, first->tick % step);
        buffer_uleb(groups, placed[i - 1].tick % step);
        buffer_uleb(groups, first->lane);
        previous = first->step;
    }
    return size + groups->count <= most_bytes;
}

void page_tracks_build(struct page_tracks *tracks, const struct page_model *model, enum page_side_number side,
                       uint64_t tick, size_t most_bytes)
{
    const struct page_side *input = &model->sides[side];
    if (!input->view || input->has_untimed || input->view->counts.call_stacks.slices.are_too_many)
        return;
    struct builder builder = {.annotation = input->annotation, .slices = &input->view->counts.call_stacks.slices};
    size_t track_count = input->annotation->functions.count + 1;
    builder.of_items = memory_zeroed(input->annotation->items.count + 1, sizeof *builder.of_items);
    builder.tracks = memory_zeroed(track_count, sizeof *builder.tracks);
    list_figures(&builder);
    uint64_t last = 0;
    for (size_t i = 0; builder.figures.count && i < builder.slices->list.count; i++) {
        const struct slice *slice = &builder.slices->list.items[i];
        VECTOR_PUSH(&builder.placed, (struct placed_slice){0, input->lanes.items[slice->stack], slice->time / tick, i});
        last = MAX_OF(last, slice->time / tick);
    }
    tracks->step = 1;
    while (tracks->step && !write_groups(&builder, tracks->step, most_bytes, &tracks->groups))
        tracks->step = tracks->step > last ? 0 : tracks->step * 10;
    for (struct growing_track *track = builder.tracks; track < builder.tracks + track_count; track++) {
        if (tracks->step) {
            struct buffer bytes = {0};
            buffer_uleb(&bytes, track->figure_count);
            buffer_append(&bytes, track->figures.items, track->figures.count);
            buffer_append(&bytes, track->amounts.items, track->amounts.count);
            VECTOR_PUSH(&tracks->tracks, bytes);
        }
        buffer_deinit(&track->figures);
        buffer_deinit(&track->amounts);
    }
    free(builder.of_items);
    free(builder.tracks);
    MAP_DEINIT(&builder.figures);
    VECTOR_DEINIT(&builder.touched);
    VECTOR_DEINIT(&builder.placed);
}

void page_tracks_deinit(struct page_tracks *tracks)
{
    buffer_deinit(&tracks->groups);
    VECTOR_EACH(track, &tracks->tracks)
        buffer_deinit(track);
    VECTOR_DEINIT(&tracks->tracks);
}
