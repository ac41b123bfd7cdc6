#include "binary/plt.h"

#include "base/cursor.h"
#include "base/text.h"
#include "binary/elf_file.h"

static void add_slots(plt_slots *slots, const struct binary *binary, const struct section *relocations)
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

/* The cursor is at the offset that ends an instruction, and its bytes start at the address. */
static const char *slot_after(const plt_slots *slots, struct cursor *code, uint64_t address)
{
    int64_t distance = (int32_t)cursor_u32(code);
    const struct plt_slot *slot = MAP_FIND(slots, address + code->position + (uint64_t)distance, 0);
    return slot && slot->symbol && *slot->symbol ? slot->symbol : NULL;
}

/* A stub starts with [endbr64] [bnd] jmp *slot(%rip), or for a retpoline with mov slot(%rip), %r11. */
static void add_stubs(plt_stubs *stubs, const plt_slots *slots, const struct binary *binary,
                      const struct section *section)
{
    struct byte_span bytes = binary_section_bytes(binary, section);
    size_t size = section->header.sh_entsize == 8 ? 8 : 16;
    for (size_t at = 0; at + size <= bytes.size; at += size) {
        struct cursor code = cursor_over(bytes.bytes + at, size);
        skip(&code, "\xf3\x0f\x1e\xfa");
        skip(&code, "\xf2");
        if (!skip(&code, "\xff\x25") && !skip(&code, "\x4c\x8b\x1d"))
            continue;
        uint64_t start = section->header.sh_addr + at;
        const char *symbol = slot_after(slots, &code, start);
        if (symbol)
            VECTOR_PUSH(stubs, (struct plt_stub){start, start + size, symbol});
    }
}

static bool is_plt(const struct section *section)
{
    return text_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0;
}

plt_slots plt_find_slots(const struct binary *binary)
{
    plt_slots slots = {0};
    if (binary->machine != EM_X86_64 || gelf_getclass(binary->elf) != ELFCLASS64)
        return slots;
    VECTOR_EACH(section, &binary->sections)
        if (section->header.sh_type == SHT_RELA)
            add_slots(&slots, binary, section);
    return slots;
}

plt_stubs plt_find_stubs(const struct binary *binary)
{
    plt_stubs stubs = {0};
    AUTO_MAP plt_slots slots = plt_find_slots(binary);
    VECTOR_EACH(section, &binary->sections)
        if (is_plt(section))
            add_stubs(&stubs, &slots, binary, section);
    VECTOR_SORT_BY_KEY(&stubs);
    return stubs;
}

bool plt_holds(const struct binary *binary, uint64_t address)
{
    VECTOR_EACH(section, &binary->sections)
        if (address - section->header.sh_addr < section->header.sh_size && is_plt(section))
            return true;
    return false;
}

const char *plt_slot_called_at(const plt_slots *slots, const struct binary *binary, uint64_t address)
{
    struct byte_span bytes = binary_code_at(binary, address);
    struct cursor code = cursor_over(bytes.bytes, bytes.size);
    return skip(&code, "\xff\x15") || skip(&code, "\xff\x25") ? slot_after(slots, &code, address) : NULL;
}
