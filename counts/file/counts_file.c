/* The index of a counts file, and the row of frames behind it. */
#include "counts/file/counts_file.h"

#include "counts/file/counts_frame.h"
#include "counts/file/counts_layout.h"

#include <errno.h>
#include <inttypes.h>

static const char magic[] = "hotfeed counts\n"; /* with its NUL */

static struct byte_span span_of(const struct buffer *buffer)
{
    return (struct byte_span){buffer->items, buffer->count};
}

bool counts_file_starts(struct byte_span unpacked)
{
    return unpacked.size >= sizeof magic && memcmp(unpacked.bytes, magic, sizeof magic) == 0;
}

struct error *counts_file_damaged(const struct counts_file *file, struct error *reason)
{
    return error_context(reason, "%s is damaged", file->name ? file->name : "a counts file");
}

int window_id_order(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct window_id));
}

static void read_merged(struct counts_file *file, struct cursor *index)
{
    for (uint64_t left = cursor_uleb(index); left && !index->failed; left--) {
        const struct window_id *id = cursor_take(index, sizeof *id);
        if (!id || (file->merged.count && window_id_order(VECTOR_LAST(&file->merged), id) > 0))
            cursor_fail(index);
        else
            VECTOR_PUSH(&file->merged, *id);
    }
}

static label_list read_labels(struct counts_file *file, struct cursor *index)
{
    uint64_t count = cursor_uleb(index);
    if (count > cursor_left(index) / 2) {
        cursor_fail(index);
        count = 0;
    }
    struct label *labels = arena_alloc(&file->arena, count * sizeof *labels);
    for (size_t i = 0; i < count; i++) {
        labels[i].name = cursor_string(index);
        labels[i].value = cursor_string(index);
        if (i && strcmp(labels[i - 1].name, labels[i].name) >= 0)
            cursor_fail(index);
    }
    return (label_list){labels, count, count};
}

/* Until the frames have been found, each entry's frame.size is that of its content. */
static struct error *read_index(struct counts_file *file, struct cursor *index)
{
    read_merged(file, index);
    for (uint64_t left = cursor_uleb(index); left && !index->failed; left--) {
        struct counts_entry entry = {.labels = read_labels(file, index)};
        entry.start = cursor_uleb(index);
        entry.end = cursor_uleb(index);
        entry.windows = cursor_uleb(index);
        entry.frame.size = cursor_uleb(index);
        VECTOR_PUSH(&file->entries, entry);
    }
    return index->failed ? error_new("its index is wrong at byte %zu", index->failed_at) : NULL;
}

static struct error *find_frames(struct counts_file *file, struct byte_span rest, bool is_unpacked,
                                 struct byte_span *after, struct frame_watcher watcher)
{
    VECTOR_EACH(entry, &file->entries) {
        size_t content_size = entry->frame.size;
        entry->is_unpacked = is_unpacked;
        entry->frame.bytes = rest.bytes;
        if (!is_unpacked) {
            TRY(counts_frame_find(rest, &entry->frame));
            if (counts_frame_content_size(entry->frame) != content_size)
                return error_new("an entry is not of the size that the index gives");
        } else if (content_size > rest.size) {
            return error_new("it is cut short");
        }
        if (watcher.found)
            watcher.found(watcher.context, entry->frame);
        rest = (struct byte_span){rest.bytes + entry->frame.size, rest.size - entry->frame.size};
    }
    if (after && (!rest.size || counts_file_starts(rest)))
        *after = rest;
    else if (rest.size)
        return error_new("%zu bytes follow its last entry", rest.size);
    return NULL;
}

static struct error *refuse_version(const char *name, uint64_t version)
{
    struct error *error =
        error_new("%s is a counts file of version %" PRIu64 ", and this hotfeed reads up to version %d", name, version,
                  COUNTS_FILE_VERSION);
    error->system_code = ENOTSUP;
    return error_detail(error, "A newer hotfeed wrote it. Upgrade this one.");
}

static struct error *read_file(struct counts_file *file, struct byte_span bytes, struct byte_span *after,
                               struct frame_watcher watcher)
{
    bool is_unpacked = counts_file_starts(bytes);
    struct byte_span first = bytes, content = bytes;
    if (!is_unpacked) {
        CLEANUP(buffer_deinit) struct buffer unpacked = {0};
        TRY(counts_file_damaged(file, counts_frame_find(bytes, &first)));
        TRY(counts_file_damaged(file, counts_frame_unpack(first, &unpacked)));
        if (!counts_file_starts(span_of(&unpacked)))
            return error_new("%s is not a counts file", file->name);
        content = (struct byte_span){arena_copy(&file->arena, unpacked.items, unpacked.count), unpacked.count};
    }
    struct cursor index = cursor_over(content.bytes, content.size);
    cursor_take(&index, sizeof magic);
    uint64_t version = cursor_uleb(&index);
    if (version > COUNTS_FILE_VERSION)
        return refuse_version(file->name, version);
    if (!version)
        cursor_fail(&index);
    TRY(counts_file_damaged(file, read_index(file, &index)));
    if (!is_unpacked && cursor_left(&index))
        return counts_file_damaged(file, error_new("its first frame holds more than the index"));
    size_t used = is_unpacked ? index.position : first.size;
    struct byte_span rest = {bytes.bytes + used, bytes.size - used};
    return counts_file_damaged(file, find_frames(file, rest, is_unpacked, after, watcher));
}

static struct error *open_file(struct counts_file *file, const char *name, struct byte_span bytes,
                               struct byte_span *after, struct frame_watcher watcher)
{
    *file = (struct counts_file){.name = name};
    struct error *error = read_file(file, bytes, after, watcher);
    if (error)
        counts_file_deinit(file);
    return error;
}

struct error *counts_file_open_first(struct counts_file *file, const char *name, struct byte_span bytes,
                                     struct byte_span *after)
{
    return open_file(file, name, bytes, after, (struct frame_watcher){0});
}

struct error *counts_file_open_watched(struct counts_file *file, const char *name, struct byte_span bytes,
                                       struct frame_watcher watcher)
{
    return open_file(file, name, bytes, NULL, watcher);
}

struct error *counts_file_open(struct counts_file *file, const char *name, struct byte_span bytes)
{
    return counts_file_open_first(file, name, bytes, NULL);
}

int label_order(const void *left, const void *right)
{
    const struct label *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->value, b->value);
}

/* Puts them in order, since a file with labels out of order could not be read again. */
static label_list copy_labels(struct arena *arena, const label_list *labels)
{
    struct label *items = arena_alloc(arena, labels->count * sizeof *items);
    for (size_t i = 0; i < labels->count; i++)
        items[i] =
            (struct label){arena_string(arena, labels->items[i].name), arena_string(arena, labels->items[i].value)};
    vector_sort(items, labels->count, sizeof *items, label_order);
    size_t count = 0;
    for (size_t i = 0; i < labels->count; i++)
        if (!count || strcmp(items[count - 1].name, items[i].name) != 0)
            items[count++] = items[i];
    return (label_list){items, count, count};
}

void counts_file_copy(struct counts_file *file, const struct counts_entry *entry)
{
    struct counts_entry copy = *entry;
    CLEANUP(buffer_deinit) struct buffer packed = {0};
    if (entry->is_unpacked) {
        counts_frame_pack(entry->frame, &packed);
        copy.frame = span_of(&packed);
        copy.is_unpacked = false;
    }
    copy.labels = copy_labels(&file->arena, &entry->labels);
    copy.frame.bytes = arena_copy(&file->arena, copy.frame.bytes, copy.frame.size);
    VECTOR_PUSH(&file->entries, copy);
}

/* Frees the content as soon as it can. */
static void add_encoded(struct counts_file *file, const struct counts_entry *entry, struct buffer *content)
{
    CLEANUP(buffer_deinit) struct buffer frame = {0};
    counts_frame_pack(span_of(content), &frame);
    buffer_deinit(content);
    struct counts_entry packed = *entry;
    packed.frame = span_of(&frame);
    packed.is_unpacked = false;
    counts_file_copy(file, &packed);
}

void counts_file_add(struct counts_file *file, const struct counts_entry *entry, const struct counts *counts)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    counts_encode(counts, &content);
    add_encoded(file, entry, &content);
}

void counts_file_take(struct counts_file *file, const struct counts_entry *entry, struct counts *counts)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    counts_encode(counts, &content);
    counts_deinit(counts);
    *counts = (struct counts){0};
    add_encoded(file, entry, &content);
}

static void write_index(const struct counts_file *file, struct buffer *index)
{
    buffer_append(index, magic, sizeof magic);
    buffer_uleb(index, COUNTS_FILE_VERSION);
    buffer_uleb(index, file->merged.count);
    size_t first_id = index->count;
    VECTOR_EACH(id, &file->merged)
        buffer_append(index, id, sizeof *id);
    vector_sort(index->items + first_id, file->merged.count, sizeof(struct window_id), window_id_order);
    buffer_uleb(index, file->entries.count);
    VECTOR_EACH(entry, &file->entries) {
        buffer_uleb(index, entry->labels.count);
        VECTOR_EACH(label, &entry->labels) {
            buffer_string(index, label->name);
            buffer_string(index, label->value);
        }
        buffer_uleb(index, entry->start);
        buffer_uleb(index, entry->end);
        buffer_uleb(index, entry->windows);
        buffer_uleb(index, entry->is_unpacked ? entry->frame.size : counts_frame_content_size(entry->frame));
    }
}

void counts_file_write_index(const struct counts_file *file, struct buffer *bytes)
{
    CLEANUP(buffer_deinit) struct buffer index = {0};
    write_index(file, &index);
    counts_frame_pack(span_of(&index), bytes);
}

void counts_file_write(const struct counts_file *file, struct buffer *bytes)
{
    counts_file_write_index(file, bytes);
    VECTOR_EACH(entry, &file->entries) {
        if (entry->is_unpacked)
            counts_frame_pack(entry->frame, bytes);
        else
            buffer_append(bytes, entry->frame.bytes, entry->frame.size);
    }
}

void counts_file_deinit(struct counts_file *file)
{
    VECTOR_DEINIT(&file->merged);
    VECTOR_DEINIT(&file->entries);
    arena_deinit(&file->arena);
    *file = (struct counts_file){0};
}
