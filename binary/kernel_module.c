#include "binary/kernel_module.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/dwarf/section_file.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum {
    UNDEFINED_ADDRESS = 0x1000, /* stands for the kernel's own symbols */
    UNPLACED_BASE = 0x6000000,  /* past any module's code, yet within reach of an AArch64 call */
    MOST_SECTION_BYTES = 1 << 30,
    MOST_ALIGNMENT = 1 << 21,
};

struct linker {
    Elf *elf;
    Elf64_Ehdr header;
    struct buffer image;
    VECTOR(Elf64_Shdr) sections;
};

static const char *section_name(Elf *elf, size_t name)
{
    size_t names;
    const char *text = elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, name) : NULL;
    return text ? text : "";
}

bool elf_is_kernel_module(Elf *elf, const char *path)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_type != ET_REL)
        return false;
    GElf_Shdr section;
    for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each)) && gelf_getshdr(each, &section);)
        if (strcmp(section_name(elf, section.sh_name), ".modinfo") == 0)
            return true;
    return text_ends_with(path, ".ko");
}

static bool image_holds(const struct linker *linker, uint64_t offset, uint64_t size)
{
    return offset <= linker->image.count && size <= linker->image.count - offset;
}

static struct error *read_image(struct linker *linker)
{
    size_t size = 0, count = 0;
    const char *bytes = elf_rawfile(linker->elf, &size);
    const Elf64_Ehdr *header = elf64_getehdr(linker->elf);
    if (!bytes || !header || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64))
        return error_new("only modules for x86-64 and AArch64 are supported");
    linker->header = *header;
    buffer_append(&linker->image, bytes, size);
    if (elf_getshdrnum(linker->elf, &count) != 0 || !count ||
        !image_holds(linker, header->e_shoff, count * sizeof(Elf64_Shdr)))
        return error_new("its section table is cut short or damaged");
    for (size_t i = 0; i < count; i++) {
        Elf64_Shdr section;
        memcpy(&section, bytes + header->e_shoff + i * sizeof section, sizeof section);
        if (i && section.sh_type != SHT_NOBITS && !image_holds(linker, section.sh_offset, section.sh_size))
            return error_new("a section lies past its end");
        VECTOR_PUSH(&linker->sections, section);
    }
    return NULL;
}

/* The kernel packs code in the order of the section table, except that it keeps code for initialization elsewhere. */
static void place_sections(struct linker *linker)
{
    uint64_t placed = KERNEL_MODULE_BASE, unplaced = UNPLACED_BASE;
    bool lost_track = false;
    VECTOR_EACH(section, &linker->sections) {
        const char *name = section_name(linker->elf, section->sh_name);
        section->sh_addr = 0;
        /* On AArch64 these get their size only as the module is loaded. */
        if (strcmp(name, ".plt") == 0 || strcmp(name, ".text.ftrace_trampoline") == 0) {
            lost_track |= placed > KERNEL_MODULE_BASE;
            section->sh_flags &= ~(uint64_t)SHF_EXECINSTR;
        }
        if (!(section->sh_flags & SHF_ALLOC) || !(section->sh_flags & SHF_EXECINSTR))
            continue;
        uint64_t *next = lost_track || text_starts_with(name, ".init") ? &unplaced : &placed;
        uint64_t alignment = MIN_OF(MAX_OF(section->sh_addralign, 1), (uint64_t)MOST_ALIGNMENT);
        section->sh_addr = (*next + alignment - 1) / alignment * alignment;
        *next = section->sh_addr + section->sh_size;
    }
}

static void place_symbols(struct linker *linker, const Elf64_Shdr *table)
{
    for (uint64_t i = 1; i < table->sh_size / sizeof(Elf64_Sym); i++) {
        uint8_t *stored = linker->image.items + table->sh_offset + i * sizeof(Elf64_Sym);
        Elf64_Sym symbol;
        memcpy(&symbol, stored, sizeof symbol);
        if (symbol.st_shndx == SHN_UNDEF)
            symbol.st_value = UNDEFINED_ADDRESS;
        else if (symbol.st_shndx < MIN_OF(linker->sections.count, (size_t)SHN_LORESERVE))
            symbol.st_value += linker->sections.items[symbol.st_shndx].sh_addr;
        /* Data has no address here, and must not pass for code. */
        if (symbol.st_shndx < linker->sections.count && GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE &&
            !linker->sections.items[symbol.st_shndx].sh_addr)
            symbol.st_info = (uint8_t)GELF_ST_INFO(GELF_ST_BIND(symbol.st_info), STT_OBJECT);
        memcpy(stored, &symbol, sizeof symbol);
    }
}

/* Relocations apply to a section's plain bytes, which go to the end of the image. */
static struct error *decompress(struct linker *linker, Elf64_Shdr *section)
{
    Elf64_Chdr header;
    if (section->sh_size < sizeof header)
        return error_new("a compressed section is cut short");
    memcpy(&header, linker->image.items + section->sh_offset, sizeof header);
    if (header.ch_size / SECTION_MOST_GROWTH > section->sh_size)
        return error_new("a compressed section is damaged");
    if (header.ch_size > MOST_SECTION_BYTES)
        return error_new("a compressed section would exceed the limit of 1 GiB");
    AUTO_FREE uint8_t *plain = memory_zeroed(header.ch_size + 1, 1);
    const uint8_t *packed = linker->image.items + section->sh_offset + sizeof header;
    uLongf size = header.ch_size;
    if (header.ch_type == COMPRESSION_ZSTD)
        size = ZSTD_decompress(plain, size, packed, section->sh_size - sizeof header);
    else if (uncompress(plain, &size, packed, section->sh_size - sizeof header) != Z_OK)
        size = header.ch_size + 1;
    if (size != header.ch_size)
        return error_new("a compressed section is damaged");
    buffer_zeros(&linker->image, -linker->image.count % sizeof(uint64_t));
    section->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    section->sh_offset = linker->image.count;
    section->sh_size = size;
    buffer_append(&linker->image, plain, size);
    return NULL;
}

/* A relocation stores `bits` bits of its value, less the lowest `dropped`, from bit `position` on. */
struct relocation_form {
    uint16_t machine;
    uint32_t type;
    bool relative;
    uint8_t bits, dropped, position;
};

/* Those of debug info and of branches. The others only say where data is. */
static const struct relocation_form *form_of(uint16_t machine, uint64_t type)
{
    static const struct relocation_form forms[] = {
        {EM_X86_64, R_X86_64_32, false, 32, 0, 0},        {EM_X86_64, R_X86_64_64, false, 64, 0, 0},
        {EM_X86_64, R_X86_64_PC32, true, 32, 0, 0},       {EM_X86_64, R_X86_64_PLT32, true, 32, 0, 0},
        {EM_AARCH64, R_AARCH64_ABS32, false, 32, 0, 0},   {EM_AARCH64, R_AARCH64_ABS64, false, 64, 0, 0},
        {EM_AARCH64, R_AARCH64_CALL26, true, 26, 2, 0},   {EM_AARCH64, R_AARCH64_JUMP26, true, 26, 2, 0},
        {EM_AARCH64, R_AARCH64_CONDBR19, true, 19, 2, 5}, {EM_AARCH64, R_AARCH64_TSTBR14, true, 14, 2, 5},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (forms[i].machine == machine && forms[i].type == type)
            return &forms[i];
    return NULL;
}

static struct error *relocate(struct linker *linker, const Elf64_Shdr *section, const Elf64_Shdr *symbols,
                              const Elf64_Rela *entry)
{
    const struct relocation_form *form = form_of(linker->header.e_machine, ELF64_R_TYPE(entry->r_info));
    if (!form)
        return NULL;
    size_t size = form->bits == 64 ? sizeof(uint64_t) : sizeof(uint32_t);
    Elf64_Sym symbol;
    if (ELF64_R_SYM(entry->r_info) >= symbols->sh_size / sizeof symbol || section->sh_size < size ||
        entry->r_offset > section->sh_size - size)
        return error_new("a relocation is damaged");
    memcpy(&symbol, linker->image.items + symbols->sh_offset + ELF64_R_SYM(entry->r_info) * sizeof symbol,
           sizeof symbol);
    uint64_t value = symbol.st_value + (uint64_t)entry->r_addend;
    value -= form->relative ? section->sh_addr + entry->r_offset : 0;
    uint8_t *place = linker->image.items + section->sh_offset + entry->r_offset;
    uint64_t stored = 0, mask = UINT64_MAX >> (64 - form->bits) << form->position;
    memcpy(&stored, place, size);
    stored = (stored & ~mask) | (value >> form->dropped << form->position & mask);
    memcpy(place, &stored, size);
    return NULL;
}

static struct error *relocate_section(struct linker *linker, const Elf64_Shdr *table)
{
    if (!table->sh_info || table->sh_info >= linker->sections.count || !table->sh_link ||
        table->sh_link >= linker->sections.count || linker->sections.items[table->sh_link].sh_type != SHT_SYMTAB)
        return error_new("a table of relocations is damaged");
    Elf64_Shdr *section = &linker->sections.items[table->sh_info];
    const char *name = section_name(linker->elf, section->sh_name);
    if (text_starts_with(name, ".zdebug_"))
        return error_new("its debug info is in .zdebug sections; undo that with objcopy --decompress-debug-sections");
    if (section->sh_type != SHT_PROGBITS || !(section->sh_addr || text_starts_with(name, ".debug_")))
        return NULL;
    if (section->sh_flags & SHF_COMPRESSED)
        TRY(decompress(linker, section));
    for (uint64_t i = 0; i < table->sh_size / sizeof(Elf64_Rela); i++) {
        Elf64_Rela entry;
        memcpy(&entry, linker->image.items + table->sh_offset + i * sizeof entry, sizeof entry);
        TRY(relocate(linker, section, &linker->sections.items[table->sh_link], &entry));
    }
    return NULL;
}

static struct error *link_image(struct linker *linker)
{
    TRY(read_image(linker));
    place_sections(linker);
    for (size_t i = 1; i < linker->sections.count; i++)
        if (linker->sections.items[i].sh_type == SHT_SYMTAB)
            place_symbols(linker, &linker->sections.items[i]);
    for (size_t i = 1; i < linker->sections.count; i++)
        if (linker->sections.items[i].sh_type == SHT_RELA)
            TRY(relocate_section(linker, &linker->sections.items[i]));
    linker->header.e_type = ET_DYN;
    memcpy(linker->image.items + linker->header.e_shoff, linker->sections.items,
           linker->sections.count * sizeof(Elf64_Shdr));
    memcpy(linker->image.items, &linker->header, sizeof linker->header);
    return NULL;
}

static struct error *store(const struct buffer *image, int *descriptor)
{
    int copy = memfd_create("module", MFD_CLOEXEC);
    int code = copy < 0 ? errno : file_write_all(copy, image->items, image->count);
    if (code) {
        close_descriptor_at(&copy);
        return error_from_errno(code, "cannot copy it into memory");
    }
    *descriptor = copy;
    return NULL;
}

struct error *kernel_module_link(Elf *elf, int *descriptor)
{
    struct linker linker = {.elf = elf};
    struct error *error = link_image(&linker);
    if (!error)
        error = store(&linker.image, descriptor);
    buffer_deinit(&linker.image);
    VECTOR_DEINIT(&linker.sections);
    return error;
}
