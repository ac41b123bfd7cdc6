#include "fleet/upkeep/compact_pack.h"

static size_t group_of(struct pack_builder *builder, const label_list *labels)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_uleb(&text, labels->count);
    VECTOR_EACH(label, labels) {
        buffer_string(&text, label->name);
        buffer_string(&text, label->value);
    }
    size_t number = interner_add(&builder->label_sets, text.items, text.count);
    if (number == builder->groups.count) {
        struct pack_group group = {0};
        VECTOR_EACH(label, labels)
            VECTOR_PUSH(&group.entry.labels, (struct label){interner_string(&builder->texts, label->name),
                                                            interner_string(&builder->texts, label->value)});
        VECTOR_PUSH(&builder->groups, group);
    }
    return number;
}

static void start(struct pack_builder *builder)
{
    VECTOR_APPEND(&builder->pack.merged, &builder->earlier->merged);
    VECTOR_EACH(entry, &builder->earlier->entries) {
        size_t number = group_of(builder, &entry->labels);
        if (builder->groups.items[number].earlier)
            counts_file_copy(&builder->pack, entry);
        else
            builder->groups.items[number].earlier = entry;
    }
}

static struct error *add_entry(struct pack_group *group, const struct counts_file *file,
                               const struct counts_entry *entry)
{
    group->entry.start = MIN_OF(group->entry.start, entry->start);
    group->entry.end = MAX_OF(group->entry.end, entry->end);
    add_to_count(&group->entry.windows, entry->windows);
    return counts_sum_add(group->sum, file, entry, 1);
}

static struct error *open_group(struct pack_builder *builder, size_t number)
{
    struct pack_group *group = &builder->groups.items[number];
    group->sum = counts_sum_create(&(struct counts_sum_options){.keeps_paths = true, .keeps_call_stacks = true});
    group->entry = (struct counts_entry){.labels = group->entry.labels, .start = UINT64_MAX};
    VECTOR_PUSH(&builder->open_groups, number);
    const struct counts_entry *earlier = group->earlier;
    group->earlier = NULL;
    return earlier ? add_entry(group, builder->earlier, earlier) : NULL;
}

struct error *pack_builder_add(struct pack_builder *builder, const struct counts_file *window, struct window_id id)
{
    if (!builder->pack.merged.count)
        start(builder);
    VECTOR_PUSH(&builder->pack.merged, id);
    VECTOR_EACH(entry, &window->entries) {
        size_t number = group_of(builder, &entry->labels);
        if (!builder->groups.items[number].sum)
            TRY(open_group(builder, number));
        TRY(add_entry(&builder->groups.items[number], window, entry));
    }
    return NULL;
}

void pack_builder_flush(struct pack_builder *builder)
{
    VECTOR_EACH(number, &builder->open_groups) {
        struct pack_group *group = &builder->groups.items[*number];
        CLEANUP(counts_deinit) struct counts counts = {0};
        counts_sum_finish(group->sum, &counts);
        counts_sum_destroy(group->sum);
        group->sum = NULL;
        counts_file_add(&builder->pack, &group->entry, &counts);
    }
    builder->open_groups.count = 0;
}

void pack_builder_finish(struct pack_builder *builder, struct buffer *bytes)
{
    pack_builder_flush(builder);
    VECTOR_EACH(group, &builder->groups)
        if (group->earlier)
            counts_file_copy(&builder->pack, group->earlier);
    VECTOR_SORT(&builder->pack.merged, window_id_order);
    counts_file_write(&builder->pack, bytes);
}

void pack_builder_deinit(struct pack_builder *builder)
{
    VECTOR_EACH(group, &builder->groups) {
        counts_sum_destroy(group->sum);
        VECTOR_DEINIT(&group->entry.labels);
    }
    VECTOR_DEINIT(&builder->groups);
    VECTOR_DEINIT(&builder->open_groups);
    interner_deinit(&builder->label_sets);
    interner_deinit(&builder->texts);
    counts_file_deinit(&builder->pack);
}
