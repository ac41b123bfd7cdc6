#include "binary/data_symbols.h"

#include "binary/elf_file.h"

#include <string.h>

static void collect_objects(const struct symbol_table *table, symbol_list *objects)
{
    for (size_t i = 0; i < table->count; i++) {
        GElf_Sym entry;
        const char *name = symbol_table_read(table, i, &entry);
        if (name && entry.st_name && entry.st_size && GELF_ST_TYPE(entry.st_info) == STT_OBJECT)
            VECTOR_PUSH(objects, (struct symbol){entry.st_value, add_saturating(entry.st_value, entry.st_size), name,
                                                 GELF_ST_BIND(entry.st_info) == STB_LOCAL, false});
    }
}

static int compare_objects(const void *first, const void *second)
{
    const struct symbol *a = first, *b = second;
    if (a->start != b->start)
        return compare_u64(a->start, b->start);
    if (a->end != b->end)
        return compare_u64(b->end, a->end);
    return a->local != b->local ? a->local - b->local : strcmp(a->name, b->name);
}

void data_symbols_init(struct data_symbols *symbols, const struct binary *binary)
{
    *symbols = (struct data_symbols){0};
    collect_objects(binary->symbols, &symbols->objects);
    if (binary->debug)
        collect_objects(binary->debug->symbols, &symbols->objects);
    VECTOR_SORT(&symbols->objects, compare_objects);
    size_t kept = 0;
    VECTOR_EACH(object, &symbols->objects)
        if (!kept || object->end > symbols->objects.items[kept - 1].end)
            symbols->objects.items[kept++] = *object;
    symbols->objects.count = kept;
    GElf_Phdr each;
    for (int i = 0; gelf_getphdr(binary->elf, i, &each); i++)
        if (each.p_type == PT_LOAD)
            VECTOR_PUSH(&symbols->segments, (struct loaded_range){each.p_vaddr, each.p_offset, each.p_filesz,
                                                                  each.p_memsz, (each.p_flags & PF_X) != 0});
}

bool data_symbols_code_address(const struct data_symbols *symbols, uint64_t offset, uint64_t *address)
{
    VECTOR_EACH(segment, &symbols->segments) {
        if (segment->executable && offset < add_saturating(segment->offset, segment->file_size)) {
            *address = segment->address - segment->offset + offset;
            return true;
        }
    }
    return false;
}

bool data_symbols_cover(const struct data_symbols *symbols, uint64_t address)
{
    VECTOR_EACH(segment, &symbols->segments)
        if (address - segment->address < segment->memory_size)
            return true;
    return false;
}

void data_symbols_deinit(struct data_symbols *symbols)
{
    VECTOR_DEINIT(&symbols->objects);
    VECTOR_DEINIT(&symbols->segments);
}
