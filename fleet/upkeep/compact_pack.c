#include "fleet/upkeep/compact_pack.h"

#include "counts/file/counts_frame.h"
#include "fleet/store/build_times.h"
#include "fleet/store/scratch_file.h"

#include <string.h>
#include <unistd.h>

enum {
    COPY_STEP = 1 << 20
};

static size_t group_of(struct pack_builder *builder, const label_list *all)
{
    AUTO_VECTOR label_list labels = {0};
    VECTOR_EACH(label, all)
        if (strcmp(label->name, BUILD_TIMES_LABEL) != 0)
            VECTOR_PUSH(&labels, *label);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_uleb(&text, labels.count);
    VECTOR_EACH(label, &labels) {
        buffer_string(&text, label->name);
        buffer_string(&text, label->value);
    }
    size_t number = interner_add(&builder->label_sets, text.items, text.count);
    if (number == builder->groups.count) {
        struct pack_group group = {0};
        VECTOR_EACH(label, &labels)
            VECTOR_PUSH(&group.labels, (struct label){interner_string(&builder->texts, label->name),
                                                      interner_string(&builder->texts, label->value)});
        VECTOR_PUSH(&builder->groups, group);
    }
    return number;
}

static struct error *row_append(struct frame_row *row, const char *scratch, struct byte_span frame)
{
    if (!row->is_open)
        TRY(scratch_file_create(scratch, &row->descriptor));
    row->is_open = true;
    row->size += frame.size;
    return scratch_file_write(row->descriptor, row->size - frame.size, frame.bytes, frame.size);
}

static struct error *write_entry(struct pack_builder *builder, struct counts_entry entry)
{
    CLEANUP(buffer_deinit) struct buffer packed = {0};
    if (entry.is_unpacked) {
        counts_frame_pack(entry.frame, &packed);
        entry.frame = (struct byte_span){packed.items, packed.count};
    }
    TRY(row_append(&builder->finished, builder->scratch, entry.frame));
    entry.frame = (struct byte_span){.size = counts_frame_content_size(entry.frame)};
    entry.is_unpacked = true;
    VECTOR_PUSH(&builder->index.entries, entry);
    return NULL;
}

static struct error *copy_earlier(struct pack_builder *builder, const struct counts_entry *entry)
{
    TRY(write_entry(builder, *entry));
    object_release_entry(builder->earlier, entry);
    return NULL;
}

static struct error *start(struct pack_builder *builder)
{
    VECTOR_APPEND(&builder->index.merged, &builder->earlier->file.merged);
    VECTOR_EACH(entry, &builder->earlier->file.entries) {
        size_t number = group_of(builder, &entry->labels);
        if (builder->groups.items[number].earlier)
            TRY(copy_earlier(builder, entry));
        else
            builder->groups.items[number].earlier = entry;
    }
    return NULL;
}

struct error *pack_builder_add(struct pack_builder *builder, const struct counts_file *window, struct window_id id)
{
    if (!builder->index.merged.count)
        TRY(start(builder));
    VECTOR_PUSH(&builder->index.merged, id);
    VECTOR_EACH(entry, &window->entries) {
        VECTOR_PUSH(&builder->pieces,
                    (struct pack_piece){group_of(builder, &entry->labels), builder->waiting.size, entry->frame.size,
                                        entry->start, entry->end, entry->windows, entry->is_unpacked});
        TRY(row_append(&builder->waiting, builder->scratch, entry->frame));
    }
    return NULL;
}

/* Gives the entry all but its labels. Its frame is in `bytes`. */
static struct error *read_piece(const struct pack_builder *builder, const struct pack_piece *piece,
                                struct buffer *bytes, struct counts_entry *entry)
{
    bytes->count = 0;
    VECTOR_RESERVE(bytes, piece->size);
    *entry = (struct counts_entry){.start = piece->start,
                                   .end = piece->end,
                                   .windows = piece->windows,
                                   .frame = {bytes->items, piece->size},
                                   .is_unpacked = piece->is_unpacked};
    return scratch_file_read(builder->waiting.descriptor, piece->offset, bytes->items, piece->size);
}

static void destroy_sum_at(struct counts_sum **sum)
{
    counts_sum_destroy(*sum);
}

static struct error *add_entry(struct counts_sum *sum, struct counts_entry *total, build_times *times,
                               const struct counts_file *file, const struct counts_entry *entry)
{
    total->start = MIN_OF(total->start, entry->start);
    total->end = MAX_OF(total->end, entry->end);
    add_to_count(&total->windows, entry->windows);
    TRY(counts_sum_add(sum, file, entry, 1));
    build_times_add(times, sum, entry);
    return NULL;
}

static void label_with_times(struct arena *arena, struct counts_entry *total, const build_times *times)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    build_times_write(times, total, &text);
    if (!text.count)
        return;
    size_t count = total->labels.count + 1;
    struct label *labels = arena_alloc(arena, count * sizeof *labels);
    labels[0] = (struct label){BUILD_TIMES_LABEL, arena_string(arena, buffer_as_string(&text))};
    for (size_t i = 1; i < count; i++)
        labels[i] = total->labels.items[i - 1];
    total->labels = (label_list){labels, count, count};
    VECTOR_SORT(&total->labels, label_order);
}

static struct error *write_group(struct pack_builder *builder, const struct pack_piece *pieces, size_t count)
{
    struct pack_group *group = &builder->groups.items[pieces->group];
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    struct counts_entry entry, total = {.labels = group->labels, .start = UINT64_MAX};
    if (count == 1 && !group->earlier) {
        TRY(read_piece(builder, pieces, &bytes, &entry));
        entry.labels = group->labels;
        return write_entry(builder, entry);
    }
    CLEANUP(destroy_sum_at)
    struct counts_sum *sum =
        counts_sum_create(&(struct counts_sum_options){.keeps_paths = true, .keeps_call_stacks = true});
    AUTO_MAP build_times times = {0};
    if (group->earlier) {
        TRY(add_entry(sum, &total, &times, &builder->earlier->file, group->earlier));
        object_release_entry(builder->earlier, group->earlier);
        group->earlier = NULL;
    }
    for (size_t i = 0; i < count; i++) {
        TRY(read_piece(builder, &pieces[i], &bytes, &entry));
        TRY(add_entry(sum, &total, &times, &builder->index, &entry));
    }
    label_with_times(&builder->index.arena, &total, &times);
    CLEANUP(counts_deinit) struct counts counts = {0};
    counts_sum_finish(sum, &counts);
    CLEANUP(counts_file_deinit) struct counts_file encoded = {0};
    counts_file_add(&encoded, &total, &counts);
    total.frame = encoded.entries.items->frame;
    return write_entry(builder, total);
}

static int compare_pieces(const void *a, const void *b)
{
    const struct pack_piece *first = a, *second = b;
    return first->group != second->group ? compare_u64(first->group, second->group)
                                         : compare_u64(first->offset, second->offset);
}

struct error *pack_builder_flush(struct pack_builder *builder)
{
    VECTOR_SORT(&builder->pieces, compare_pieces);
    const struct pack_piece *pieces = builder->pieces.items;
    for (size_t first = 0, end = 0; first < builder->pieces.count; first = end) {
        while (end < builder->pieces.count && pieces[end].group == pieces[first].group)
            end++;
        TRY(write_group(builder, pieces + first, end - first));
    }
    builder->pieces.count = builder->waiting.size = 0;
    return NULL;
}

struct error *pack_builder_finish(struct pack_builder *builder, int descriptor)
{
    TRY(pack_builder_flush(builder));
    VECTOR_EACH(group, &builder->groups)
        if (group->earlier)
            TRY(copy_earlier(builder, group->earlier));
    VECTOR_SORT(&builder->index.merged, window_id_order);
    CLEANUP(buffer_deinit) struct buffer index = {0};
    counts_file_write_index(&builder->index, &index);
    TRY(scratch_file_write(descriptor, 0, index.items, index.count));
    AUTO_FREE void *block = memory_resize(NULL, COPY_STEP, 1);
    for (uint64_t done = 0; done < builder->finished.size; done += COPY_STEP) {
        size_t size = MIN_OF(builder->finished.size - done, COPY_STEP);
        TRY(scratch_file_read(builder->finished.descriptor, done, block, size));
        TRY(scratch_file_write(descriptor, index.count + done, block, size));
    }
    return NULL;
}

void pack_builder_deinit(struct pack_builder *builder)
{
    if (builder->waiting.is_open)
        close(builder->waiting.descriptor);
    if (builder->finished.is_open)
        close(builder->finished.descriptor);
    VECTOR_EACH(group, &builder->groups)
        VECTOR_DEINIT(&group->labels);
    VECTOR_DEINIT(&builder->groups);
    VECTOR_DEINIT(&builder->pieces);
    interner_deinit(&builder->label_sets);
    interner_deinit(&builder->texts);
    counts_file_deinit(&builder->index);
}
