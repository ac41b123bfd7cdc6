/* The layout is that of BOLT's address translation in LLVM 19 to 22. It has no version number, so it must fit to the
 * byte. */
#include "binary/bolt_map.h"

#include "base/cursor.h"
#include "base/text.h"
#include "binary/elf_file.h"

enum {
    HASH_BYTES = 8,
    NOTE_ALIGNMENT = 4,
};

static struct byte_span bytes_of(const struct binary *binary, const char *name)
{
    const struct section *section = binary_section(binary, name);
    return section ? binary_section_bytes(binary, section) : (struct byte_span){0};
}

static struct cursor note_content(const struct binary *binary, const char *name)
{
    struct byte_span bytes = bytes_of(binary, name);
    struct cursor note = cursor_over(bytes.bytes, bytes.size);
    uint64_t name_size = cursor_u32(&note), size = cursor_u32(&note);
    cursor_u32(&note);
    cursor_take(&note, (name_size + NOTE_ALIGNMENT - 1) / NOTE_ALIGNMENT * NOTE_ALIGNMENT);
    return cursor_slice(&note, size);
}

bool binary_is_from_bolt(const struct binary *binary)
{
    static const char *const traces[] = {".note.bolt_info", ".note.bolt_bat", ".bolt.org.text", ".bolt.org.eh_frame"};
    for (size_t i = 0; i < COUNT_OF(traces); i++)
        if (binary_has_section(binary, traces[i]))
            return true;
    return false;
}

struct build_id bolt_other_build_id(const struct build_id *id)
{
    struct build_id other = *id;
    if (other.size)
        other.bytes[other.size - 1] ^= 1;
    return other;
}

bool bolt_is_rewrite_of(const struct binary *rewritten, const struct binary *original)
{
    if (!binary_is_from_bolt(rewritten) || binary_is_from_bolt(original) || binary_is_debug_file(original))
        return false;
    struct build_id id = bolt_other_build_id(&original->build_id);
    if (id.size)
        return build_id_matches(&id, &rewritten->build_id);
    /* The old call frames stay in the file, and give the place and size of every function. */
    struct byte_span kept = bytes_of(rewritten, ".bolt.org.eh_frame"), frames = bytes_of(original, ".eh_frame");
    return kept.size && kept.size == frames.size && memcmp(kept.bytes, frames.bytes, kept.size) == 0;
}

string_vector bolt_arguments(const struct binary *rewritten)
{
    struct cursor note = note_content(rewritten, ".note.bolt_info");
    size_t size = cursor_left(&note);
    AUTO_FREE char *text = string_copy_length(size ? cursor_take(&note, size) : "", size);
    string_vector words = {0};
    for (char *rest = strstr(text, "command line: "); rest;)
        VECTOR_PUSH(&words, string_copy(strsep(&rest, " ")));
    return words;
}

bool bolt_ran_with(const struct binary *rewritten, const char *option)
{
    static const char *const off[] = {"=0", "=false", "=none"};
    CLEANUP(string_vector_deinit) string_vector words = bolt_arguments(rewritten);
    bool is_on = false;
    VECTOR_EACH(word, &words) {
        const char *name = *word + strspn(*word, "-"), *value = name + strcspn(name, "=");
        if (name == *word || (size_t)(value - name) != strlen(option) || !text_starts_with(name, option))
            continue;
        is_on = true;
        for (size_t i = 0; i < COUNT_OF(off); i++)
            is_on &= strcmp(value, off[i]) != 0;
    }
    return is_on;
}

struct map_reader {
    struct bolt_map *map;
    const struct binary *binary;
    struct cursor cursor;
    uint64_t address; /* each is stored as its distance from the one before */
    u64_vector functions;
};

/* The first anchors lie at their original offsets less `skew`. Of those, only a bit that marks branches is stored. */
static void read_anchors(struct map_reader *reader, struct bolt_part part, uint64_t skew)
{
    struct cursor *cursor = &reader->cursor;
    uint64_t count = cursor_uleb(cursor), unmoved = cursor_uleb(cursor), offset_and_bit = 0;
    const uint8_t *branch_bits = cursor_take(cursor, unmoved / 8 + (unmoved % 8 != 0));
    if (unmoved > count)
        cursor_fail(cursor);
    if (part.start < part.end) {
        VECTOR_PUSH(&reader->map->parts, part);
        VECTOR_PUSH(&reader->map->anchors, (struct bolt_anchor){part.start, (uint32_t)skew, true});
    }
    for (uint64_t i = 0; i < count && !cursor->failed; i++) {
        reader->address += cursor_uleb(cursor);
        if (i < unmoved)
            offset_and_bit = (reader->address - part.start + skew) << 1 | (branch_bits[i / 8] >> i % 8 & 1);
        else
            offset_and_bit += (uint64_t)cursor_sleb(cursor);
        struct bolt_anchor anchor = {reader->address, (uint32_t)offset_and_bit >> 1, !(offset_and_bit & 1)};
        if (anchor.starts_block) {
            cursor_take(cursor, HASH_BYTES);
            cursor_uleb(cursor); /* the block's number */
        }
        /* Deleted blocks are listed at the end, and emptied ones at the address of the block that follows. */
        if (anchor.address < part.start || anchor.address >= part.end)
            continue;
        struct bolt_anchor *last = VECTOR_LAST(&reader->map->anchors);
        if (last->address != anchor.address)
            VECTOR_PUSH(&reader->map->anchors, anchor);
        else if (anchor.starts_block)
            *last = anchor;
    }
}

/* An empty part has no symbol, and is left empty. */
static struct bolt_part read_start(struct map_reader *reader)
{
    reader->address += cursor_uleb(&reader->cursor);
    const struct symbol *symbol = binary_symbol_at(reader->binary, reader->address);
    return (struct bolt_part){reader->address, symbol && symbol->start == reader->address ? symbol->end : 0,
                              reader->address};
}

static void read_hot_parts(struct map_reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--) {
        struct bolt_part part = read_start(reader);
        VECTOR_PUSH(&reader->functions, part.start);
        cursor_take(cursor, HASH_BYTES);
        cursor_uleb(cursor); /* the number of blocks */
        uint64_t further_entries = cursor_uleb(cursor);
        read_anchors(reader, part, 0);
        for (; further_entries && !cursor->failed; further_entries--)
            cursor_uleb(cursor);
    }
}

static void read_cold_parts(struct map_reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    uint64_t function = 0;
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--) {
        struct bolt_part part = read_start(reader);
        function += cursor_uleb(cursor);
        if (function >= reader->functions.count) {
            cursor_fail(cursor);
            return;
        }
        part.function = reader->functions.items[function];
        read_anchors(reader, part, cursor_uleb(cursor));
    }
}

struct error *bolt_map_read(struct bolt_map *map, const struct binary *rewritten)
{
    *map = (struct bolt_map){0};
    if (!binary_has_section(rewritten, ".note.bolt_bat"))
        return error_detail(
            error_detail(error_new("%s was rewritten by BOLT, and has no address map", rewritten->path),
                         "Without one, its addresses cannot be traced back to the code that the profile is for."),
            "Run llvm-bolt with -enable-bat and record again, or record the original.");
    if (!binary_has_symbol_table(rewritten))
        return error_detail(error_new("%s was rewritten by BOLT, and has no symbol table", rewritten->path),
                            "BOLT's address map needs it. Pass an unstripped copy of BOLT's output with --binary.");
    struct map_reader reader = {map, rewritten, note_content(rewritten, ".note.bolt_bat"), 0, {0}};
    read_hot_parts(&reader);
    read_cold_parts(&reader);
    VECTOR_DEINIT(&reader.functions);
    if (reader.cursor.failed || cursor_left(&reader.cursor))
        return error_detail(error_detail(error_new("cannot read BOLT's address map in %s", rewritten->path),
                                         "It is damaged, or has another layout than that of BOLT 19 to 22."),
                            "Rewrite the program with one of those and record again, or record the original.");
    VECTOR_SORT_BY_KEY(&map->parts);
    VECTOR_SORT_BY_KEY(&map->anchors);
    return NULL;
}

const struct bolt_anchor *bolt_map_anchor_at(const struct bolt_map *map, uint64_t address)
{
    return &map->anchors.items[VECTOR_COUNT_UP_TO(&map->anchors, address) - 1];
}

void bolt_map_deinit(struct bolt_map *map)
{
    VECTOR_DEINIT(&map->parts);
    VECTOR_DEINIT(&map->anchors);
}
