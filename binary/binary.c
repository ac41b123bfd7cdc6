/* What an open binary says of itself. */
#include "binary/dwarf/source_map.h"
#include "binary/elf_file.h"
#include "binary/kernel_module.h"

#include <string.h>

struct inode binary_inode(const struct binary *binary)
{
    return inode_of_descriptor(binary->descriptor);
}

bool binary_goes_by_symbols(const struct binary *binary)
{
    return binary->options.by_symbols;
}

bool binary_describes_its_code(const struct binary *binary)
{
    return binary->options.by_symbols ? binary_has_symbol_table(binary) : binary_has_debug_info(binary);
}

bool binary_has_symbol_table(const struct binary *binary)
{
    return binary_has_section(binary, ".symtab") || (binary->debug && binary_has_section(binary->debug, ".symtab"));
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

const struct build_id *binary_build_id(const struct binary *binary)
{
    return &binary->build_id;
}

void binary_assume_build_id(struct binary *binary, const struct build_id *id)
{
    if (!binary->build_id.size)
        binary->build_id = *id;
}

uint16_t binary_machine(const struct binary *binary)
{
    return binary->machine;
}

bool binary_is_kernel(const struct binary *binary)
{
    return binary->is_kernel_module || binary_code_start(binary) >> 63;
}

bool binary_is_kernel_module(const struct binary *binary)
{
    return binary->is_kernel_module;
}

uint64_t binary_code_start(const struct binary *binary)
{
    return binary->is_kernel_module ? KERNEL_MODULE_BASE : binary->code.count ? binary->code.items[0].start : 0;
}

/* Exact bounds, not whole pages: segments that share a page of the file lie at different addresses. */
bool binary_address_of_offset(const struct binary *binary, uint64_t offset, uint64_t *address)
{
    VECTOR_EACH(segment, &binary->segments) {
        if (offset >= segment->offset && offset - segment->offset < segment->end - segment->start) {
            *address = segment->start + (offset - segment->offset);
            return true;
        }
    }
    return false;
}

struct byte_span binary_code_at(const struct binary *binary, uint64_t address)
{
    const struct code_region *region = VECTOR_RANGE_AT(&binary->code, address);
    if (!region)
        return (struct byte_span){0};
    return (struct byte_span){binary->image.bytes + region->offset + (address - region->start), region->end - address};
}

const struct section *binary_section(const struct binary *binary, const char *name)
{
    VECTOR_EACH(section, &binary->sections)
        if (strcmp(section->name, name) == 0)
            return section;
    return NULL;
}

struct byte_span binary_section_bytes(const struct binary *binary, const struct section *section)
{
    const GElf_Shdr *header = &section->header;
    if (header->sh_type == SHT_NOBITS || !binary_image_holds(binary, header->sh_offset, header->sh_size))
        return (struct byte_span){0};
    return (struct byte_span){binary->image.bytes + header->sh_offset, header->sh_size};
}

bool binary_has_section(const struct binary *binary, const char *name)
{
    return binary_section(binary, name) != NULL;
}
