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
        bool is_slot = type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT;
        if (!is_slot || index >= symbols.size / sizeof(Elf64_Sym))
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
    /* A static program's section gives no size, but a short stub ends in a two-byte nop. */
    bool is_short = section->header.sh_entsize == 8 || (bytes.size >= 8 && memcmp(bytes.bytes, "\xff\x25", 2) == 0 &&
                                                        memcmp(bytes.bytes + 6, "\x66\x90", 2) == 0);
    size_t size = is_short ? 8 : 16;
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

/* [bti c] adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716] br x17 */
static void add_aarch64_stubs(plt_stubs *stubs, const plt_slots *slots, const struct binary *binary,
                              const struct section *section)
{
    const uint32_t bti = 0xd503245f, br = 0xd61f0220;
    struct byte_span bytes = binary_section_bytes(binary, section);
    struct cursor code = cursor_over(bytes.bytes, bytes.size);
    for (uint32_t before = 0, adrp = 0; cursor_left(&code); before = adrp) {
        uint64_t address = section->header.sh_addr + code.position;
        adrp = cursor_u32(&code);
        if ((adrp & 0x9f00001f) != 0x90000010)
            continue;
        uint32_t ldr = cursor_u32(&code);
        cursor_u32(&code);
        bool ends = cursor_u32(&code) == br;
        ends = ends || cursor_u32(&code) == br;
        uint64_t pages = (adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3), sign = 1 << 20;
        uint64_t page = (address >> 12) + (pages ^ sign) - sign;
        const struct plt_slot *slot = MAP_FIND(slots, (page << 12) + (uint64_t)(ldr >> 10 & 0xfff) * 8, 0);
        if (ends && (ldr & 0xffc003ff) == 0xf9400211 && slot && slot->symbol && *slot->symbol)
            VECTOR_PUSH(stubs, (struct plt_stub){address - (before == bti ? 4 : 0),
                                                 section->header.sh_addr + code.position, slot->symbol});
    }
}

/* By the addresses of their resolvers. Of several names, a global one is the best known. */
static plt_slots list_indirect_functions(const struct binary *binary)
{
    plt_slots functions = {0};
    for (size_t i = 0; i < binary->symbols->count; i++) {
        GElf_Sym entry;
        const char *name = symbol_table_read(binary->symbols, i, &entry);
        if (!name || GELF_ST_TYPE(entry.st_info) != STT_GNU_IFUNC)
            continue;
        struct plt_slot *function = MAP_PUT(&functions, entry.st_value, 0);
        if (!function->symbol || GELF_ST_BIND(entry.st_info) == STB_GLOBAL)
            function->symbol = name;
    }
    return functions;
}

static void add_indirect_slots(plt_slots *slots, const plt_slots *functions, struct byte_span entries)
{
    for (size_t at = 0; functions->count && at + sizeof(Elf64_Rela) <= entries.size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela entry;
        memcpy(&entry, entries.bytes + at, sizeof entry);
        uint64_t type = ELF64_R_TYPE(entry.r_info);
        if (type != R_X86_64_IRELATIVE && type != R_AARCH64_IRELATIVE)
            continue;
        const struct plt_slot *function = MAP_FIND(functions, (uint64_t)entry.r_addend, 0);
        if (function)
            MAP_PUT(slots, entry.r_offset, 0)->symbol = function->symbol;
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

static plt_stubs stubs_through(const plt_slots *slots, const struct binary *binary)
{
    plt_stubs stubs = {0};
    VECTOR_EACH(section, &binary->sections)
        if (is_plt(section))
            (binary->machine == EM_AARCH64 ? add_aarch64_stubs : add_stubs)(&stubs, slots, binary, section);
    VECTOR_SORT_BY_KEY(&stubs);
    return stubs;
}

plt_stubs plt_find_stubs(const struct binary *binary)
{
    AUTO_MAP plt_slots slots = plt_find_slots(binary);
    return stubs_through(&slots, binary);
}

plt_stubs plt_find_all_stubs(const struct binary *binary)
{
    if ((binary->machine != EM_X86_64 && binary->machine != EM_AARCH64) || gelf_getclass(binary->elf) != ELFCLASS64)
        return (plt_stubs){0};
    AUTO_MAP plt_slots functions = list_indirect_functions(binary);
    AUTO_MAP plt_slots slots = {0};
    VECTOR_EACH(section, &binary->sections)
        if (section->header.sh_type == SHT_RELA && section->header.sh_flags & SHF_ALLOC) {
            add_slots(&slots, binary, section);
            add_indirect_slots(&slots, &functions, binary_section_bytes(binary, section));
        }
    return stubs_through(&slots, binary);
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
