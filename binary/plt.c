#include "binary/plt.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"
#include "binary/elf_file.h"

struct slot {
    uint64_t address, unused_key;
    const char *symbol;
};
typedef MAP(struct slot) slot_map;

static void add_slots(slot_map *slots, const struct binary *binary, const struct section *relocations)
{
    if (relocations->header.sh_link >= binary->sections.count)
        return;
    const struct section *table = &binary->sections.items[relocations->header.sh_link];
    if (table->header.sh_type != SHT_DYNSYM)
        return;
    struct byte_span entries = binary_section_bytes(binary, relocations), symbols = binary_section_bytes(binary, table);
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= entries.size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela entry;
        memcpy(&entry, entries.bytes + at, sizeof entry);
        uint64_t type = ELF64_R_TYPE(entry.r_info), index = ELF64_R_SYM(entry.r_info);
        if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) || index >= symbols.size / sizeof(Elf64_Sym))
            continue;
        Elf64_Sym symbol;
        memcpy(&symbol, symbols.bytes + index * sizeof symbol, sizeof symbol);
        MAP_PUT(slots, entry.r_offset, 0)->symbol = elf_strptr(binary->elf, table->header.sh_link, symbol.st_name);
    }
}

static bool skip(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return cursor_left(code) >= size && memcmp(code->bytes + code->position, bytes, size) == 0 &&
           cursor_take(code, size);
}

/* A stub starts with [endbr64] [bnd] jmp *slot(%rip). */
static void add_stubs(plt_stubs *stubs, const slot_map *slots, const struct binary *binary,
                      const struct section *section)
{
    struct byte_span bytes = binary_section_bytes(binary, section);
    size_t size = section->header.sh_entsize == 8 ? 8 : 16;
    for (size_t at = 0; at + size <= bytes.size; at += size) {
        struct cursor code = cursor_over(bytes.bytes + at, size);
        skip(&code, "\xf3\x0f\x1e\xfa");
        skip(&code, "\xf2");
        if (!skip(&code, "\xff\x25"))
            continue;
        int64_t distance = (int32_t)cursor_u32(&code);
        uint64_t start = section->header.sh_addr + at;
        const struct slot *slot = MAP_FIND(slots, start + code.position + (uint64_t)distance, 0);
        if (slot && slot->symbol && *slot->symbol)
            VECTOR_PUSH(stubs, (struct plt_stub){start, start + size, slot->symbol});
    }
}

plt_stubs plt_find_stubs(const struct binary *binary)
{
    plt_stubs stubs = {0};
    if (binary->machine != EM_X86_64 || gelf_getclass(binary->elf) != ELFCLASS64)
        return stubs;
    slot_map slots = {0};
    VECTOR_EACH(section, &binary->sections)
        if (section->header.sh_type == SHT_RELA)
            add_slots(&slots, binary, section);
    VECTOR_EACH(section, &binary->sections)
        if (text_starts_with(section->name, ".plt"))
            add_stubs(&stubs, &slots, binary, section);
    MAP_DEINIT(&slots);
    VECTOR_SORT_BY_KEY(&stubs);
    return stubs;
}
