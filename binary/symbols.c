#include "binary/elf_file.h"

#include <limits.h>
#include <string.h>

static bool use_table(struct symbol_table *table, const struct binary *binary, uint32_t type)
{
    for (size_t i = 0; i < binary->sections.count; i++) {
        const GElf_Shdr *header = &binary->sections.items[i].header;
        if (header->sh_type != type || header->sh_link >= binary->sections.count)
            continue;
        struct byte_span names = binary_section_bytes(binary, &binary->sections.items[header->sh_link]);
        Elf_Data *entries = elf_getdata(elf_getscn(binary->elf, i), NULL);
        if (!entries || names.size == 0 || names.bytes[names.size - 1] != 0)
            continue;
        table->entries = entries;
        table->count = MIN_OF(entries->d_size / gelf_fsize(binary->elf, ELF_T_SYM, 1, EV_CURRENT), INT_MAX);
        table->names = names;
        return true;
    }
    return false;
}

struct symbol_table *symbol_table_create(const struct binary *binary)
{
    struct symbol_table *table = NEW(struct symbol_table);
    pthread_mutex_init(&table->lock, NULL);
    if (!use_table(table, binary, SHT_SYMTAB))
        use_table(table, binary, SHT_DYNSYM);
    return table;
}

void symbol_table_destroy(struct symbol_table *table)
{
    if (!table)
        return;
    pthread_mutex_destroy(&table->lock);
    VECTOR_DEINIT(&table->sorted);
    free(table);
}

const char *symbol_table_read(const struct symbol_table *table, size_t index, GElf_Sym *entry)
{
    if (!gelf_getsym(table->entries, (int)index, entry) || entry->st_shndx == SHN_UNDEF ||
        entry->st_name >= table->names.size || GELF_ST_TYPE(entry->st_info) == STT_FILE)
        return NULL;
    return (const char *)table->names.bytes + entry->st_name;
}

/* Assembly routines and clang's basic-block sections may have no type; mere labels are local and have no size. */
static bool is_function(const GElf_Sym *entry)
{
    int type = GELF_ST_TYPE(entry->st_info);
    if (type == STT_NOTYPE)
        return entry->st_shndx != SHN_ABS && (entry->st_size || GELF_ST_BIND(entry->st_info) != STB_LOCAL);
    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static uint8_t rank_of(const GElf_Sym *entry)
{
    int binding = GELF_ST_BIND(entry->st_info);
    return (uint8_t)((entry->st_size == 0) << 3 | (GELF_ST_TYPE(entry->st_info) != STT_FUNC) << 2 |
                     (binding == STB_LOCAL) << 1 | (binding == STB_WEAK));
}

static void collect_functions(struct symbol_table *table, const struct binary *binary)
{
    for (size_t i = 0; i < table->count; i++) {
        GElf_Sym entry;
        const char *name = symbol_table_read(table, i, &entry);
        if (!name || !*name || !is_function(&entry))
            continue;
        const struct code_region *region = VECTOR_RANGE_AT(&binary->code, entry.st_value);
        if (!region)
            continue;
        uint64_t size = MIN_OF(entry.st_size, region->end - entry.st_value);
        struct symbol symbol = {entry.st_value, entry.st_value + size, name, GELF_ST_BIND(entry.st_info) == STB_LOCAL,
                                false};
        VECTOR_PUSH(&table->sorted, (struct symbol_entry){.symbol = symbol, .rank = rank_of(&entry)});
    }
}

static int compare_entries(const void *first, const void *second)
{
    const struct symbol_entry *a = first;
    const struct symbol_entry *b = second;
    if (a->symbol.start != b->symbol.start)
        return compare_u64(a->symbol.start, b->symbol.start);
    if (a->symbol.end != b->symbol.end)
        return compare_u64(b->symbol.end, a->symbol.end);
    return a->rank != b->rank ? a->rank - b->rank : strcmp(a->symbol.name, b->symbol.name);
}

/* Keeps one symbol for each address, and no symbol without a size inside one that has a size. */
static void drop_aliases(struct symbol_table *table)
{
    size_t kept = 0;
    uint64_t reach = 0;
    VECTOR_EACH(entry, &table->sorted) {
        const struct symbol *symbol = &entry->symbol;
        bool is_alias = kept && table->sorted.items[kept - 1].symbol.start == symbol->start;
        if (is_alias)
            table->sorted.items[kept - 1].symbol.has_aliases = true;
        if (is_alias || (symbol->end == symbol->start && symbol->start < reach))
            continue;
        reach = MAX_OF(reach, symbol->end);
        table->sorted.items[kept++] = *entry;
    }
    table->sorted.count = kept;
}

static const struct symbol_entry *entry_covering(const struct symbol_entry *entry, uint64_t address)
{
    while (entry && address >= entry->symbol.end)
        entry = entry->outer;
    return entry;
}

static void settle_ends(struct symbol_table *table, const struct binary *binary)
{
    const struct symbol_entry *previous = NULL;
    VECTOR_EACH(entry, &table->sorted) {
        struct symbol *symbol = &entry->symbol;
        if (symbol->end == symbol->start) {
            symbol->end = VECTOR_RANGE_AT(&binary->code, symbol->start)->end;
            if (entry != VECTOR_LAST(&table->sorted))
                symbol->end = MIN_OF(symbol->end, entry[1].symbol.start);
        }
        entry->outer = entry_covering(previous, symbol->start);
        entry->reach = previous ? MAX_OF(previous->reach, symbol->end) : symbol->end;
        previous = entry;
    }
}

static const struct symbol_table *sorted_table(struct symbol_table *table, const struct binary *binary)
{
    if (atomic_load(&table->ready))
        return table;
    pthread_mutex_lock(&table->lock);
    if (!atomic_load(&table->ready)) {
        collect_functions(table, binary);
        VECTOR_SORT(&table->sorted, compare_entries);
        drop_aliases(table);
        settle_ends(table, binary);
        atomic_store(&table->ready, true);
    }
    pthread_mutex_unlock(&table->lock);
    return table;
}

const struct symbol *binary_symbol_at(const struct binary *binary, uint64_t address)
{
    const struct symbol_table *table = sorted_table(binary->symbols, binary);
    size_t count = VECTOR_COUNT_UP_TO(&table->sorted, address);
    const struct symbol_entry *entry = count ? entry_covering(&table->sorted.items[count - 1], address) : NULL;
    return entry ? &entry->symbol : NULL;
}

const struct symbol *symbol_table_narrow(struct symbol_table *table, const struct binary *binary, uint64_t address,
                                         uint64_t *start, uint64_t *end)
{
    sorted_table(table, binary);
    size_t count = VECTOR_COUNT_UP_TO(&table->sorted, address);
    const struct symbol_entry *entry = count ? entry_covering(&table->sorted.items[count - 1], address) : NULL;
    if (count)
        *start = MAX_OF(*start, entry ? entry->symbol.start : table->sorted.items[count - 1].reach);
    if (entry || count < table->sorted.count)
        *end = MIN_OF(*end, entry ? entry->symbol.end : table->sorted.items[count].symbol.start);
    return entry ? &entry->symbol : NULL;
}

static int compare_symbols(const void *first, const void *second)
{
    const struct symbol *a = first, *b = second;
    return a->start != b->start ? compare_u64(a->start, b->start) : strcmp(a->name, b->name);
}

symbol_list binary_code_symbols(const struct binary *binary)
{
    symbol_list symbols = {0};
    for (size_t i = 0; i < binary->symbols->count; i++) {
        GElf_Sym entry;
        const char *name = symbol_table_read(binary->symbols, i, &entry);
        if (name && *name && GELF_ST_TYPE(entry.st_info) != STT_TLS && VECTOR_RANGE_AT(&binary->code, entry.st_value))
            VECTOR_PUSH(&symbols, (struct symbol){entry.st_value, add_saturating(entry.st_value, entry.st_size), name,
                                                  GELF_ST_BIND(entry.st_info) == STB_LOCAL, false});
    }
    VECTOR_SORT(&symbols, compare_symbols);
    return symbols;
}

void binary_visit_functions(const struct binary *binary, symbol_visitor *visit, void *context)
{
    for (size_t i = 0; i < binary->symbols->count; i++) {
        GElf_Sym entry;
        const char *name = symbol_table_read(binary->symbols, i, &entry);
        if (name && *name && GELF_ST_TYPE(entry.st_info) == STT_FUNC)
            visit(context, &(struct symbol){entry.st_value, add_saturating(entry.st_value, entry.st_size), name,
                                            GELF_ST_BIND(entry.st_info) == STB_LOCAL, false});
    }
}

bool binary_defines(const struct binary *binary, const char *name)
{
    uint64_t address;
    return binary_symbol_address(binary, name, &address);
}

bool binary_symbol_address(const struct binary *binary, const char *name, uint64_t *address)
{
    for (size_t i = 0; i < binary->symbols->count; i++) {
        GElf_Sym entry;
        const char *defined = symbol_table_read(binary->symbols, i, &entry);
        if (defined && strcmp(defined, name) == 0) {
            *address = entry.st_value;
            return true;
        }
    }
    return false;
}

bool binary_code_extent(const struct binary *binary, uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct code_region *region = VECTOR_RANGE_AT(&binary->code, address);
    if (!region)
        return false;
    *start = region->start;
    *end = region->end;
    symbol_table_narrow(binary->symbols, binary, address, start, end);
    return true;
}
