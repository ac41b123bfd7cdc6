#include "binary/unwind/return_finder.h"

#include "base/buffer.h"
#include "binary/unwind/return_rule.h"

#include <dwarf.h>
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    ROWS_IN_BLOCK = 64,
    USUAL_ENTRY_BYTES = 256,
    MOST_ENTRY_BYTES = 1 << 20,
    X86_CALL = 0xe8,
    AARCH64_CALL = 0x25, /* the top 6 bits */
};

/* .eh_frame_hdr, in the one form that linkers write. Rows follow it, in the order of their functions. */
struct index_header {
    uint8_t version, frames_encoding, count_encoding, row_encoding;
    uint32_t frames, count;
};

/* Both count from the header's address. */
struct index_row {
    int32_t function, entry;
};

struct entry_header {
    uint32_t length;
    uint32_t common; /* how far before this field its common entry starts; 0 in a common entry */
};

struct frame_entry {
    uint64_t address; /* 0 for none */
    struct entry_header header;
    struct buffer bytes;
};

struct return_finder {
    int descriptor;
    uint16_t machine;
    VECTOR(Elf64_Phdr) segments;
    uint64_t index, row_count;
    VECTOR(int32_t) block_starts; /* the function of each block's first row; 0 until it is read */
    struct frame_entry common, function;
    struct unwind_table *table; /* only for a file without an index, as most static programs are */
};

static bool read_exactly(const struct return_finder *finder, uint64_t offset, void *bytes, size_t size)
{
    return pread(finder->descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* Returns how many bytes it could read. */
static size_t read_at_address(const struct return_finder *finder, uint64_t address, void *bytes, size_t size)
{
    VECTOR_EACH(segment, &finder->segments) {
        uint64_t within = address - segment->p_vaddr;
        if (within >= segment->p_filesz)
            continue;
        size = MIN_OF(size, segment->p_filesz - within);
        return read_exactly(finder, segment->p_offset + within, bytes, size) ? size : 0;
    }
    return 0;
}

static const Elf64_Phdr *code_segment_at(const struct return_finder *finder, uint64_t offset)
{
    VECTOR_EACH(segment, &finder->segments)
        if (segment->p_flags & PF_X && offset - segment->p_offset < segment->p_filesz)
            return segment;
    return NULL;
}

static void read_index(struct return_finder *finder, const Elf64_Phdr *segment)
{
    struct index_header header;
    if (!read_exactly(finder, segment->p_offset, &header, sizeof header) || header.version != 1 ||
        header.frames_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) || header.count_encoding != DW_EH_PE_udata4 ||
        header.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return;
    struct index_row last;
    if (!header.count ||
        !read_exactly(finder, segment->p_offset + sizeof header + (header.count - 1) * sizeof last, &last, sizeof last))
        return;
    finder->index = segment->p_vaddr;
    finder->row_count = header.count;
}

struct return_finder *return_finder_create(int descriptor)
{
    struct return_finder *finder = NEW(struct return_finder);
    finder->descriptor = descriptor;
    Elf64_Ehdr header;
    if (descriptor < 0 || !read_exactly(finder, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) {
        return_finder_destroy(finder);
        return NULL;
    }
    finder->machine = header.e_machine;
    Elf64_Phdr segment;
    for (size_t i = 0;
         i < header.e_phnum && read_exactly(finder, header.e_phoff + i * sizeof segment, &segment, sizeof segment); i++)
        if (segment.p_type == PT_LOAD)
            VECTOR_PUSH(&finder->segments, segment);
        else if (segment.p_type == PT_GNU_EH_FRAME)
            read_index(finder, &segment);
    for (uint64_t row = 0; row < finder->row_count; row += ROWS_IN_BLOCK)
        VECTOR_PUSH(&finder->block_starts, 0);
    if (!finder->row_count)
        finder->table = unwind_table_create(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
    return finder;
}

static size_t read_block(const struct return_finder *finder, size_t block, struct index_row *rows, size_t most)
{
    uint64_t first = block * ROWS_IN_BLOCK,
             address = finder->index + sizeof(struct index_header) + first * sizeof *rows;
    return read_at_address(finder, address, rows, MIN_OF(most, finder->row_count - first) * sizeof *rows) /
           sizeof *rows;
}

/* The last row whose function does not start after the address. */
static bool find_row(struct return_finder *finder, uint64_t address, struct index_row *row)
{
    int64_t wanted = (int64_t)(address - finder->index);
    struct index_row rows[ROWS_IN_BLOCK];
    size_t low = 0;
    for (size_t high = finder->block_starts.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        int32_t *start = &finder->block_starts.items[middle];
        if (!*start && read_block(finder, middle, rows, 1))
            *start = rows[0].function;
        *(*start <= wanted ? &low : &high) = middle;
    }
    size_t count = read_block(finder, low, rows, ROWS_IN_BLOCK);
    while (count && rows[count - 1].function > wanted)
        count--;
    if (count)
        *row = rows[count - 1];
    return count;
}

static bool read_entry(const struct return_finder *finder, uint64_t address, struct frame_entry *entry)
{
    if (address && entry->address == address)
        return true;
    entry->address = 0;
    VECTOR_RESERVE(&entry->bytes, USUAL_ENTRY_BYTES);
    size_t count = read_at_address(finder, address, entry->bytes.items, USUAL_ENTRY_BYTES);
    if (count < sizeof entry->header)
        return false;
    memcpy(&entry->header, entry->bytes.items, sizeof entry->header);
    size_t size = sizeof entry->header.length + entry->header.length;
    if (size < sizeof entry->header || size > MOST_ENTRY_BYTES)
        return false;
    VECTOR_RESERVE(&entry->bytes, size);
    if (size > count && read_at_address(finder, address, entry->bytes.items, size) != size)
        return false;
    entry->address = address;
    return true;
}

static struct cursor body_of(const struct frame_entry *entry)
{
    return cursor_over(entry->bytes.items + sizeof entry->header, entry->header.length - sizeof entry->header.common);
}

static bool find_by_index(struct return_finder *finder, const struct unwind_state *state, uint64_t offset,
                          struct found_return *found)
{
    const Elf64_Phdr *segment = code_segment_at(finder, offset);
    if (!segment)
        return false;
    uint64_t address = offset - segment->p_offset + segment->p_vaddr;
    struct index_row row;
    struct frame_entry *function = &finder->function, *common = &finder->common;
    if (!find_row(finder, address, &row) || !read_entry(finder, finder->index + (uint64_t)row.entry, function) ||
        !read_entry(finder, function->address + sizeof function->header.length - function->header.common, common) ||
        common->header.common)
        return false;
    uint64_t distance = address - finder->index - (uint64_t)row.function;
    struct return_rule rule;
    if (!return_rule_read(body_of(common), body_of(function), distance, &rule) || rule.base >= UNWIND_REGISTERS ||
        rule.offset != (int32_t)rule.offset)
        return false;
    found->function = offset - distance;
    struct unwind_formula formula = {.target = state->machine->program_counter,
                                     .base = (uint8_t)rule.base,
                                     .is_address = rule.is_saved,
                                     .offset = (int32_t)rule.offset};
    return unwind_return_by_formula(state, &formula, &found->address);
}

bool return_finder_find(struct return_finder *finder, const struct unwind_state *state, uint64_t offset,
                        struct found_return *found)
{
    if (finder->machine != state->machine->elf_machine)
        return false;
    if (finder->row_count)
        return find_by_index(finder, state, offset, found);
    struct unwind_rule rule =
        finder->table ? unwind_table_find(finder->table, state->machine, offset) : (struct unwind_rule){0};
    found->function = offset;
    return rule.kind == UNWIND_CALL && unwind_return_by_rule(state, &rule, &found->address);
}

bool return_finder_follows_direct_call(const struct return_finder *finder, uint64_t offset)
{
    uint8_t code[5];
    if (!read_exactly(finder, offset - sizeof code, code, sizeof code))
        return false;
    int32_t last;
    memcpy(&last, code + 1, sizeof last);
    if (finder->machine == EM_AARCH64)
        return (uint32_t)last >> 26 == AARCH64_CALL;
    /* The byte may as well belong to what comes before a short indirect call. The rest then leads nowhere. */
    return code[0] == X86_CALL && code_segment_at(finder, offset + (uint64_t)last);
}

void return_finder_destroy(struct return_finder *finder)
{
    if (!finder)
        return;
    close_descriptor_at(&finder->descriptor);
    unwind_table_destroy(finder->table);
    VECTOR_DEINIT(&finder->segments);
    VECTOR_DEINIT(&finder->block_starts);
    buffer_deinit(&finder->common.bytes);
    buffer_deinit(&finder->function.bytes);
    free(finder);
}
