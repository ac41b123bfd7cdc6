#include "binary/symbol_names.h"

#include "base/text.h"
#include "binary/elf_file.h"

#include <string.h>

static int compare_addresses(const void *left, const void *right)
{
    const struct symbol_name *a = left, *b = right;
    if (a->address != b->address)
        return compare_u64(a->address, b->address);
    return a->is_function != b->is_function ? b->is_function - a->is_function : compare_u64(a->index, b->index);
}

static int compare_texts(const void *left, const void *right)
{
    int order = strcmp(((const struct symbol_name *)left)->text, ((const struct symbol_name *)right)->text);
    return order ? order : compare_addresses(left, right);
}

static void collect(struct symbol_names *names, const struct symbol_table *table)
{
    const char *file = NULL;
    for (size_t i = 0; i < table->count; i++) {
        GElf_Sym entry = {0};
        const char *text = symbol_table_read(table, i, &entry);
        if (GELF_ST_TYPE(entry.st_info) == STT_FILE && entry.st_name < table->names.size)
            file = (const char *)table->names.bytes + entry.st_name;
        if (GELF_ST_BIND(entry.st_info) != STB_LOCAL || (file && !*file))
            file = NULL;
        int type = text ? GELF_ST_TYPE(entry.st_info) : STT_NOTYPE;
        if (text && *text && type != STT_SECTION && type != STT_TLS)
            VECTOR_PUSH(&names->by_text, (struct symbol_name){.address = entry.st_value,
                                                              .text = text,
                                                              .file = file,
                                                              .index = (uint32_t)i,
                                                              .local_number = GELF_ST_BIND(entry.st_info) == STB_LOCAL,
                                                              .is_function = type == STT_FUNC});
    }
}

static void number_namesakes(struct symbol_name *first, const struct symbol_name *end)
{
    uint32_t locals = 0;
    const struct symbol_name *function = NULL;
    bool is_ambiguous = false;
    for (struct symbol_name *name = first; name < end; name++) {
        if (name->local_number)
            name->local_number = ++locals;
        is_ambiguous |= name->is_function && function && function->address != name->address;
        function = name->is_function ? name : function;
    }
    for (struct symbol_name *name = first; name < end; name++)
        name->is_ambiguous = is_ambiguous;
}

void symbol_names_init(struct symbol_names *names, const struct binary *binary)
{
    *names = (struct symbol_names){0};
    collect(names, binary->symbols);
    VECTOR_SORT(&names->by_text, compare_texts);
    struct symbol_name *items = names->by_text.items;
    for (size_t first = 0, end = 0; first < names->by_text.count; first = end) {
        while (end < names->by_text.count && strcmp(items[end].text, items[first].text) == 0)
            end++;
        number_namesakes(items + first, items + end);
    }
    VECTOR_EACH(name, &names->by_text)
        VECTOR_PUSH(&names->by_address, *name);
    VECTOR_SORT(&names->by_address, compare_addresses);
}

const struct symbol_name *symbol_names_at(const struct symbol_names *names, uint64_t address, size_t *count)
{
    size_t first = address ? VECTOR_COUNT_UP_TO(&names->by_address, address - 1) : 0;
    *count = VECTOR_COUNT_UP_TO(&names->by_address, address) - first;
    return *count ? &names->by_address.items[first] : NULL;
}

const struct symbol_name *symbol_names_starting_with(const struct symbol_names *names, const char *prefix,
                                                     size_t *count)
{
    size_t low = 0;
    for (size_t high = names->by_text.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(names->by_text.items[middle].text, prefix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *count = 0;
    while (low + *count < names->by_text.count && text_starts_with(names->by_text.items[low + *count].text, prefix))
        ++*count;
    return *count ? &names->by_text.items[low] : NULL;
}

static const struct symbol_name *namesakes(const struct symbol_names *names, const char *text, size_t *count)
{
    size_t longer_too;
    const struct symbol_name *first = symbol_names_starting_with(names, text, &longer_too);
    for (*count = 0; *count < longer_too && strcmp(first[*count].text, text) == 0;)
        ++*count;
    return first;
}

size_t symbol_names_rank(const struct symbol_names *names, const struct symbol_name *name, bool within_file)
{
    size_t count, rank = 0;
    const struct symbol_name *others = namesakes(names, name->text, &count);
    for (size_t i = 0; i < count; i++)
        rank += others[i].index < name->index && (!within_file || text_compare(others[i].file, name->file) == 0);
    return rank;
}

const struct symbol_name *symbol_names_twin(const struct symbol_names *names, const struct symbol_names *others,
                                            const struct symbol_name *name)
{
    size_t count, rank = symbol_names_rank(others, name, false);
    const struct symbol_name *candidates = namesakes(names, name->text, &count);
    for (size_t i = 0; i < count; i++)
        if (symbol_names_rank(names, &candidates[i], false) == rank)
            return &candidates[i];
    return NULL;
}

void symbol_names_deinit(struct symbol_names *names)
{
    VECTOR_DEINIT(&names->by_address);
    VECTOR_DEINIT(&names->by_text);
}
