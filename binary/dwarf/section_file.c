#include "binary/dwarf/section_file.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>
#include <zstd.h>

static const uint64_t MOST_SECTION_BYTES = UINT64_C(16) << 30;

/* "line" for both .debug_line and .zdebug_line. NULL for other sections. */
static const char *debug_kind(const char *name)
{
    if (text_starts_with(name, ".debug_"))
        return name + strlen(".debug_");
    return text_starts_with(name, ".zdebug_") ? name + strlen(".zdebug_") : NULL;
}

static bool is_needed(const char *kind)
{
    static const char *const needed[] = {
        "info",    "types",           "abbrev",      "line", "line_str", "str",      "str_offsets",
        "addr",    "ranges",          "rnglists",    "sup",  "cu_index", "info.dwo", "abbrev.dwo",
        "str.dwo", "str_offsets.dwo", "rnglists.dwo"};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (strcmp(kind, needed[i]) == 0)
            return true;
    return false;
}

static struct error *unpack_zstd(struct section_file *file, Elf_Scn *section, uint64_t size)
{
    Elf_Data *data = elf_getdata(section, NULL);
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!data || data->d_size < skipped)
        return error_new("it is cut short");
    if (size / SECTION_MOST_GROWTH > data->d_size)
        return error_new("its size is more than its bytes can hold");
    if (size > MOST_SECTION_BYTES)
        return error_new("it would exceed the limit of 16 GiB");
    /* The size may be a lie, so a refusal is an error and not exhaustion. */
    void *bytes = malloc(size + 1);
    if (!bytes)
        return error_new("it does not fit in memory");
    VECTOR_PUSH(&file->decompressed, bytes);
    size_t result = ZSTD_decompress(bytes, size, (const char *)data->d_buf + skipped, data->d_size - skipped);
    if (result != size)
        return error_new("%s", ZSTD_isError(result) ? ZSTD_getErrorName(result) : "its size is wrong");
    data->d_buf = bytes;
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
    return NULL;
}

/* libdw would skip, without a word, both zstd sections and those that fail to decompress. */
static struct error *decompress(struct section_file *file, Elf_Scn *section, GElf_Shdr header)
{
    GElf_Chdr compression;
    if (!gelf_getchdr(section, &compression))
        return error_new("%s", elf_errmsg(-1));
    if (compression.ch_type != COMPRESSION_ZSTD)
        return elf_compress(section, 0, 0) < 0 ? error_new("%s", elf_errmsg(-1)) : NULL;
    TRY(unpack_zstd(file, section, compression.ch_size));
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header.sh_size = compression.ch_size;
    return gelf_update_shdr(section, &header) ? NULL : error_new("%s", elf_errmsg(-1));
}

static struct error *add_section(struct section_file *file, Elf_Scn *section, GElf_Shdr header, const char *name)
{
    const char *kind = debug_kind(name);
    if (!kind || header.sh_type == SHT_NOBITS)
        return NULL;
    bool old_style = text_starts_with(name, ".zdebug_");
    if (!is_needed(kind)) {
        /* Hidden, or libdw would spend time and memory on decompressing it. */
        header.sh_type = SHT_NOBITS;
        if (old_style || (header.sh_flags & SHF_COMPRESSED))
            gelf_update_shdr(section, &header);
        return NULL;
    }
    if (header.sh_flags & SHF_COMPRESSED)
        TRY(decompress(file, section, header));
    else if (old_style && elf_compress_gnu(section, 0, 0) < 0)
        return error_new("%s", elf_errmsg(-1));
    const Elf_Data *data = elf_getdata(section, NULL);
    if (data && data->d_buf)
        VECTOR_PUSH(&file->sections, (struct debug_section){kind, {data->d_buf, data->d_size}});
    return NULL;
}

struct error *section_file_open(struct section_file *file, int descriptor)
{
    return section_file_open_only(file, descriptor, NULL);
}

struct error *section_file_open_only(struct section_file *file, int descriptor, const char *kind)
{
    /* A private mapping, because decompressing changes it. */
    *file = (struct section_file){.elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL)};
    size_t names = 0;
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || elf_getshdrstrndx(file->elf, &names) != 0)
        return error_new("it is no ELF file, or a damaged one");
    for (Elf_Scn *section = elf_nextscn(file->elf, NULL); section; section = elf_nextscn(file->elf, section)) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        if (name && (!kind || (debug_kind(name) && strcmp(debug_kind(name), kind) == 0)))
            TRY(error_context(add_section(file, section, header, name), "cannot decompress %s", name));
    }
    /* Also keeps libdw from looking for other files by itself. */
    elf_cntl(file->elf, ELF_C_FDREAD);
    return NULL;
}

struct error *section_file_open_path(struct section_file *file, const char *path)
{
    *file = (struct section_file){0};
    AUTO_CLOSE int descriptor = file_open_to_read(path);
    if (descriptor < 0)
        return error_from_errno(errno, "cannot open %s", path);
    return error_context(section_file_open(file, descriptor), "cannot read %s", path);
}

struct byte_span section_file_find(const struct section_file *file, const char *kind)
{
    VECTOR_EACH(section, &file->sections)
        if (strcmp(section->kind, kind) == 0)
            return section->content;
    return (struct byte_span){0};
}

struct line_sections section_file_lines(const struct section_file *file)
{
    return (struct line_sections){.line = section_file_find(file, "line"),
                                  .line_str = section_file_find(file, "line_str"),
                                  .str = section_file_find(file, "str")};
}

void section_file_deinit(struct section_file *file)
{
    elf_end(file->elf);
    VECTOR_EACH(bytes, &file->decompressed)
        free(*bytes);
    VECTOR_DEINIT(&file->decompressed);
    VECTOR_DEINIT(&file->sections);
    file->elf = NULL;
}

/* An ELF file that has only names: section 1 is their table, and the given sections follow, a byte long each. */
static struct buffer make_image(const struct debug_section *sections, size_t count)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    struct buffer image = {0};
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_REL,
                         .e_version = EV_CURRENT,
                         .e_ehsize = sizeof header,
                         .e_shoff = sizeof header,
                         .e_shentsize = sizeof(Elf64_Shdr),
                         .e_shnum = (uint16_t)(count + 2),
                         .e_shstrndx = 1};
    buffer_append(&image, &header, sizeof header);
    buffer_zeros(&image, 2 * sizeof(Elf64_Shdr));
    buffer_u8(&names, 0);
    for (size_t i = 0; i < count; i++) {
        Elf64_Shdr section = {.sh_name = (uint32_t)names.count,
                              .sh_size = 1,
                              .sh_type = sections[i].content.size ? SHT_PROGBITS : SHT_NOBITS};
        buffer_append(&image, &section, sizeof section);
        buffer_text(&names, ".debug_");
        buffer_string(&names, sections[i].kind);
    }
    Elf64_Shdr table = {.sh_type = SHT_STRTAB, .sh_offset = image.count, .sh_size = names.count};
    memcpy(image.items + sizeof header + sizeof table, &table, sizeof table);
    buffer_append(&image, names.items, names.count);
    return image;
}

struct error *section_view_open(struct section_view *view, const struct debug_section *sections, size_t count)
{
    struct buffer image = make_image(sections, count);
    *view = (struct section_view){.image = image.items, .elf = elf_memory((char *)image.items, image.count)};
    for (size_t i = 0; i < count; i++) {
        Elf_Data *data = elf_getdata(elf_getscn(view->elf, i + 2), NULL);
        if (!data)
            return error_new("cannot set up the debug sections: %s", elf_errmsg(-1));
        data->d_buf = (void *)sections[i].content.bytes;
        data->d_size = sections[i].content.size;
    }
    view->handle = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    return view->handle ? NULL : error_new("cannot read the debug sections: %s", dwarf_errmsg(-1));
}

void section_view_deinit(struct section_view *view)
{
    dwarf_end(view->handle);
    elf_end(view->elf);
    free(view->image);
    *view = (struct section_view){0};
}
