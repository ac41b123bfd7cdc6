#include "binary/code/block_map.h"

#include "base/cursor.h"
#include "binary/elf_file.h"

enum {
    SECTION_WITHOUT_VERSIONS = 0x6fff4c08,
    SECTION_WITH_VERSIONS = 0x6fff4c0a,
    NEWEST_VERSION = 5,
};

enum feature {
    FEATURE_ENTRY_COUNT = 1,
    FEATURE_FREQUENCIES = 2,
    FEATURE_PROBABILITIES = 4,
    FEATURE_SEVERAL_RANGES = 8,
    FEATURE_CALL_ENDS = 0x20,
    FEATURE_HASHES = 0x40,
    KNOWN_FEATURES = 0x6f,
};

enum block_flag {
    BLOCK_LANDING_PAD = 4,
    BLOCK_FALLS_THROUGH = 8,
};

struct parser {
    struct block_map *map;
    struct cursor cursor;
    struct block_map_encoding encoding;
    unsigned version, features; /* of the current function */
};

static uint64_t advance(struct cursor *cursor, uint64_t address)
{
    uint64_t next = add_saturating(address, cursor_uleb(cursor));
    if (next == UINT64_MAX)
        cursor_fail(cursor);
    return next;
}

static struct mapped_block parse_block(struct parser *parser, uint64_t index, uint64_t base)
{
    struct cursor *cursor = &parser->cursor;
    uint64_t id = parser->version >= 2 ? cursor_uleb(cursor) : index;
    struct mapped_block block = {.id = (uint32_t)id, .start = advance(cursor, base)};
    block.end = block.start;
    for (uint64_t calls = parser->features & FEATURE_CALL_ENDS ? cursor_uleb(cursor) : 0; calls && !cursor->failed;
         calls--)
        block.end = advance(cursor, block.end);
    block.end = advance(cursor, block.end);
    uint64_t flags = cursor_uleb(cursor);
    block.is_landing_pad = flags & BLOCK_LANDING_PAD;
    block.can_fall_through = flags & BLOCK_FALLS_THROUGH;
    if (parser->features & FEATURE_HASHES)
        cursor_u64(cursor);
    if (id > UINT32_MAX)
        cursor_fail(cursor);
    return block;
}

/* Returns the range's address. */
static uint64_t parse_range(struct parser *parser)
{
    uint64_t start = cursor_unsigned(&parser->cursor, parser->encoding.address_size), reach = start;
    uint64_t count = cursor_uleb(&parser->cursor);
    for (uint64_t i = 0; i < count && !parser->cursor.failed; i++) {
        struct mapped_block block = parse_block(parser, i, parser->version ? reach : start);
        VECTOR_PUSH(&parser->map->blocks, block);
        reach = block.end;
    }
    return start;
}

static void skip_compilers_profile(struct parser *parser, size_t blocks)
{
    struct cursor *cursor = &parser->cursor;
    if (parser->features & FEATURE_ENTRY_COUNT)
        cursor_uleb(cursor);
    for (size_t i = 0; i < blocks; i++) {
        if (parser->features & FEATURE_FREQUENCIES)
            cursor_uleb(cursor);
        for (uint64_t successors = parser->features & FEATURE_PROBABILITIES ? cursor_uleb(cursor) : 0;
             successors && !cursor->failed; successors--) {
            cursor_uleb(cursor);
            cursor_uleb(cursor);
        }
    }
}

static struct error *parse_header(struct parser *parser)
{
    if (parser->encoding.has_versions) {
        parser->version = cursor_u8(&parser->cursor);
        parser->features = parser->version >= 5 ? cursor_u16(&parser->cursor) : cursor_u8(&parser->cursor);
    }
    if (parser->version > NEWEST_VERSION)
        return error_detail(error_new("the block address map has version %u, which is unknown", parser->version),
                            "hotfeed reads the maps of clang 14 to 22.");
    if (parser->features & ~(unsigned)KNOWN_FEATURES)
        return error_detail(error_new("the block address map has the unsupported features 0x%x",
                                      parser->features & ~(unsigned)KNOWN_FEATURES),
                            "Build without -mllvm options that change the map.");
    /* Clang 16 to 20 all write version 2. */
    parser->map->has_old_compiler |=
        parser->version < 2 || (parser->version == 2 && parser->encoding.oldest_clang < 18);
    return NULL;
}

struct error *block_map_parse(struct block_map *map, struct byte_span bytes, struct block_map_encoding encoding)
{
    struct parser parser = {.map = map, .cursor = cursor_over(bytes.bytes, bytes.size), .encoding = encoding};
    while (cursor_left(&parser.cursor)) {
        TRY(parse_header(&parser));
        struct mapped_function function = {.first = map->blocks.count};
        uint64_t ranges = parser.features & FEATURE_SEVERAL_RANGES ? cursor_uleb(&parser.cursor) : 1;
        for (uint64_t i = 0; i < ranges && !parser.cursor.failed; i++) {
            uint64_t start = parse_range(&parser);
            function.entry = i ? function.entry : start;
        }
        function.count = map->blocks.count - function.first;
        skip_compilers_profile(&parser, function.count);
        if (function.count)
            VECTOR_PUSH(&map->functions, function);
    }
    return cursor_check(&parser.cursor, "the block address map");
}

static bool is_map(const struct section *section)
{
    return section->header.sh_type == SECTION_WITHOUT_VERSIONS || section->header.sh_type == SECTION_WITH_VERSIONS;
}

/* Stripping may leave the map to the debug file. */
static const struct binary *holder_of_map(const struct binary *binary)
{
    for (; binary; binary = binary->debug)
        VECTOR_EACH(section, &binary->sections)
            if (is_map(section))
                return binary;
    return NULL;
}

struct error *block_map_check_present(const struct binary *binary)
{
    if (holder_of_map(binary))
        return NULL;
    return error_detail(error_new("%s has no block address map, which Propeller needs", binary->path),
                        "Build it with clang's -fbasic-block-address-map (before clang 19: "
                        "-fbasic-block-sections=labels), and record again.");
}

static unsigned oldest_clang(const struct binary *binary)
{
    static const char mark[] = "clang version ";
    const struct section *section = binary_section(binary, ".comment");
    struct byte_span bytes = section ? binary_section_bytes(binary, section) : (struct byte_span){0};
    unsigned oldest = 0;
    for (struct cursor cursor = cursor_over(bytes.bytes, bytes.size); cursor_left(&cursor);) {
        const char *found = strstr(cursor_string(&cursor), mark);
        unsigned major = found ? (unsigned)strtoul(found + strlen(mark), NULL, 10) : 0;
        if (major && (!oldest || major < oldest))
            oldest = major;
    }
    return oldest;
}

struct error *block_map_read(struct block_map *map, const struct binary *binary)
{
    const struct binary *holder = holder_of_map(binary);
    if (!holder)
        return block_map_check_present(binary);
    struct block_map_encoding encoding = {.address_size = gelf_getclass(holder->elf) == ELFCLASS64 ? 8 : 4,
                                          .oldest_clang = oldest_clang(holder)};
    VECTOR_EACH(section, &holder->sections) {
        encoding.has_versions = section->header.sh_type == SECTION_WITH_VERSIONS;
        if (is_map(section))
            TRY(error_context(block_map_parse(map, binary_section_bytes(holder, section), encoding), "%s",
                              holder->path));
    }
    return NULL;
}

void block_map_deinit(struct block_map *map)
{
    VECTOR_DEINIT(&map->functions);
    VECTOR_DEINIT(&map->blocks);
}
