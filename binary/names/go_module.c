/* Finds Go's table in a binary, and the runtime's `moduledata`, which has the addresses that the table counts from. */
#include "binary/names/go_table.h"

#include "base/cursor.h"
#include "base/text.h"
#include "binary/elf_file.h"

/* In words of an address's size. */
enum {
    MODULE_TABLE = 0,
    MODULE_NAMES = 1,
    MODULE_CODE = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
    MODULE_WORDS = 48,
};

struct search {
    const struct binary *binary;
    struct go_table table;
    uint64_t table_address, names_address;
    uint64_t module[MODULE_WORDS];
};

/* To the end of the section. */
static struct byte_span loaded_bytes_at(const struct binary *binary, uint64_t address)
{
    VECTOR_EACH(section, &binary->sections) {
        struct byte_span bytes = binary_section_bytes(binary, section);
        uint64_t offset = address - section->header.sh_addr;
        if (section->header.sh_flags & SHF_ALLOC && offset < bytes.size)
            return (struct byte_span){bytes.bytes + offset, bytes.size - offset};
    }
    return (struct byte_span){0};
}

static void read_module(struct search *search, struct byte_span bytes)
{
    struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
    for (size_t i = 0; i < MODULE_WORDS; i++)
        search->module[i] = cursor_unsigned(&cursor, search->table.address_size);
}

static bool module_fits(const struct search *search)
{
    return search->module[MODULE_TABLE] == search->table_address &&
           search->module[MODULE_NAMES] == search->names_address;
}

static bool find_module_in_data(struct search *search, struct byte_span bytes)
{
    size_t size = search->table.address_size;
    for (size_t at = 0; at + size <= bytes.size; at += size) {
        if (memcmp(bytes.bytes + at, &search->table_address, size) != 0)
            continue;
        read_module(search, (struct byte_span){bytes.bytes + at, bytes.size - at});
        if (module_fits(search))
            return true;
    }
    return false;
}

/* In a position-independent program, some linkers leave the pointers to the loader alone. */
static bool find_module_in_relocations(struct search *search, struct byte_span bytes)
{
    Elf64_Rela entry, next;
    size_t at = 0;
    for (;; at += sizeof entry) {
        if (at + 2 * sizeof entry > bytes.size)
            return false;
        memcpy(&entry, bytes.bytes + at, sizeof entry);
        memcpy(&next, bytes.bytes + at + sizeof entry, sizeof next);
        if ((uint64_t)entry.r_addend == search->table_address && (uint64_t)next.r_addend == search->names_address)
            break;
    }
    memset(search->module, 0, sizeof search->module);
    for (at = 0; at + sizeof next <= bytes.size; at += sizeof next) {
        memcpy(&next, bytes.bytes + at, sizeof next);
        uint64_t word = (next.r_offset - entry.r_offset) / sizeof(uint64_t);
        if (word < MODULE_WORDS)
            search->module[word] = (uint64_t)next.r_addend;
    }
    return module_fits(search);
}

static bool find_module(struct search *search)
{
    VECTOR_EACH(section, &search->binary->sections) {
        struct byte_span bytes = binary_section_bytes(search->binary, section);
        if (section->header.sh_type == SHT_RELA
                ? find_module_in_relocations(search, bytes)
                : section->header.sh_flags & SHF_WRITE && find_module_in_data(search, bytes))
            return true;
    }
    return false;
}

/* Since Go 1.26 it lies in the table's own section, so it can be told wherever its field has moved. */
static uint64_t function_data_address(const struct search *search, const struct section *section)
{
    if (!search->table.has_first_lines)
        return search->module[MODULE_FUNCTION_DATA_1_18];
    for (size_t i = MODULE_FUNCTION_DATA_1_20; i < MODULE_WORDS && strcmp(section->name, ".gopclntab") == 0; i++)
        if (search->module[i] - section->header.sh_addr < section->header.sh_size)
            return search->module[i];
    return search->module[MODULE_FUNCTION_DATA_1_20];
}

static bool find_in_section(struct go_table *table, const struct binary *binary, const struct section *section)
{
    struct byte_span bytes = binary_section_bytes(binary, section);
    struct search search = {.binary = binary};
    for (size_t at = 0; at < bytes.size; at += sizeof(uint32_t)) {
        if (!go_table_parse(&search.table, (struct byte_span){bytes.bytes + at, bytes.size - at}))
            continue;
        search.table_address = section->header.sh_addr + at;
        search.names_address = section->header.sh_addr + (uint64_t)(search.table.names.bytes - bytes.bytes);
        if (!find_module(&search))
            return false;
        *table = search.table;
        table->code_start = search.module[MODULE_CODE];
        table->function_data = loaded_bytes_at(binary, function_data_address(&search, section));
        return true;
    }
    return false;
}

bool go_table_find(struct go_table *table, const struct binary *binary)
{
    VECTOR_EACH(section, &binary->sections)
        if (text_ends_with(section->name, ".gopclntab"))
            return find_in_section(table, binary, section);
    /* The system's linker merges it into this one. */
    const struct section *merged = binary_section(binary, ".data.rel.ro");
    return merged && binary_has_section(binary, ".go.buildinfo") && find_in_section(table, binary, merged);
}
