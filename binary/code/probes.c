#include "binary/code/probes.h"

#include "base/md5.h"
#include "binary/code/probe_sections.h"
#include "binary/dwarf/die.h"
#include "binary/elf_file.h"

#include <string.h>

static const char TREES[] = ".pseudo_probe", DESCRIPTORS[] = ".pseudo_probe_desc";

static bool holds(const struct binary *file, const char *name)
{
    const struct section *section = file ? binary_section(file, name) : NULL;
    return section && section->header.sh_type != SHT_NOBITS && section->header.sh_size;
}

/* The binary or its debug file, whichever has the section; else NULL. */
static const struct binary *holder_of(const struct binary *binary, const char *name)
{
    return holds(binary, name) ? binary : holds(binary->debug, name) ? binary->debug : NULL;
}

bool binary_has_probes(const struct binary *binary)
{
    return holder_of(binary, TREES) || holder_of(binary, DESCRIPTORS);
}

typedef VECTOR(struct byte_span) byte_spans;

/* A kernel module can have many sections of one name. */
static struct error *find_sections(const struct binary *binary, const char *name, byte_spans *spans)
{
    const struct binary *file = holder_of(binary, name);
    if (!file)
        return error_detail(error_new("%s has pseudo probes, but no %s section", binary->path, name),
                            "Pass the binary as it was linked, before any section was removed.");
    VECTOR_EACH(section, &file->sections) {
        if (strcmp(section->name, name) != 0)
            continue;
        struct byte_span bytes = binary_section_bytes(file, section);
        if (bytes.size != section->header.sh_size || (section->header.sh_flags & SHF_COMPRESSED))
            return error_new("%s: %s is cut short or compressed", file->path, name);
        VECTOR_PUSH(spans, bytes);
    }
    return NULL;
}

struct error *probes_read_descriptors(struct probes *probes, const struct binary *binary)
{
    byte_spans sections = {0};
    struct error *error = find_sections(binary, DESCRIPTORS, &sections);
    for (size_t i = 0; !error && i < sections.count; i++)
        error = error_context(probe_descriptors_parse(probes, sections.items[i]), "%s", binary->path);
    VECTOR_DEINIT(&sections);
    return error;
}

static probe_anchors find_anchors(const struct binary *binary)
{
    symbol_list symbols = binary_code_symbols(binary);
    probe_anchors anchors = {0};
    VECTOR_EACH(symbol, &symbols)
        probe_anchors_add(&anchors, symbol->name, symbol->start, symbol->end);
    VECTOR_DEINIT(&symbols);
    return anchors;
}

static int compare_probes(const void *first, const void *second)
{
    const struct probe *a = first, *b = second;
    return a->address != b->address ? compare_u64(a->address, b->address) : compare_u64(a->order, b->order);
}

struct error *probes_read_within(struct probes *probes, const struct binary *binary, const struct address_range *wanted,
                                 size_t count)
{
    TRY(probes_read_descriptors(probes, binary));
    address_ranges ranges = {0};
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&ranges, wanted[i]);
    address_ranges_normalize(&ranges);
    probe_anchors anchors = find_anchors(binary);
    byte_spans sections = {0};
    struct error *error = find_sections(binary, TREES, &sections);
    for (size_t i = 0; !error && i < sections.count; i++)
        error = error_context(probe_trees_parse(probes, sections.items[i], &anchors, ranges.items, ranges.count), "%s",
                              binary->path);
    VECTOR_SORT(&probes->list, compare_probes);
    VECTOR_DEINIT(&sections);
    VECTOR_DEINIT(&ranges);
    MAP_DEINIT(&anchors);
    return error;
}

void probes_deinit(struct probes *probes)
{
    MAP_DEINIT(&probes->descriptors);
    VECTOR_DEINIT(&probes->functions);
    VECTOR_DEINIT(&probes->list);
    arena_deinit(&probes->arena);
}

const struct probe_descriptor *probes_descriptor(const struct probes *probes, uint64_t guid)
{
    return MAP_FIND(&probes->descriptors, guid, 0);
}

const struct probe_descriptor *probes_descriptor_named(const struct probes *probes, const char *name)
{
    return probes_descriptor(probes, md5_low_64(name, strlen(name)));
}

struct probe_span probes_between(const struct probes *probes, uint64_t start, uint64_t end)
{
    if (start >= end || !probes->list.count)
        return (struct probe_span){0};
    size_t first = start ? VECTOR_COUNT_UP_TO(&probes->list, start - 1) : 0;
    return (struct probe_span){probes->list.items + first, VECTOR_COUNT_UP_TO(&probes->list, end - 1) - first};
}

const struct probe *probes_call_at(const struct probes *probes, uint64_t address)
{
    struct probe_span span = probes_between(probes, address, address + 1);
    VECTOR_EACH(probe, &span)
        if (probe->kind != PROBE_BLOCK)
            return probe;
    return NULL;
}
