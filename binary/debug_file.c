#include "binary/debug_file.h"

#include "base/text.h"
#include "binary/elf_file.h"

#include <string.h>
#include <zstd.h>

enum {
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
};

static const uint64_t MOST_SECTION_BYTES = UINT64_C(16) << 30;

bool binary_has_debug_info(const struct binary *binary)
{
    const struct section *section = binary_section(binary, ".debug_info");
    if (!section)
        section = binary_section(binary, ".zdebug_info");
    return section && binary_section_bytes(binary, section).size > 0;
}

struct error *error_from_libdw(const char *what)
{
    return error_new("cannot read %s: %s", what, dwarf_errmsg(-1));
}

/* "line" for both .debug_line and .zdebug_line. NULL for other sections. */
static const char *debug_kind(const char *name)
{
    if (text_starts_with(name, ".debug_"))
        return name + strlen(".debug_");
    return text_starts_with(name, ".zdebug_") ? name + strlen(".zdebug_") : NULL;
}

static bool is_needed(const char *kind)
{
    static const char *const needed[] = {"info", "types",       "abbrev", "line",   "line_str",
                                         "str",  "str_offsets", "addr",   "ranges", "rnglists"};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (strcmp(kind, needed[i]) == 0)
            return true;
    return false;
}

static struct error *unpack_zstd(struct debug_file *file, Elf_Scn *section, uint64_t size)
{
    Elf_Data *data = elf_getdata(section, NULL);
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!data || data->d_size < skipped)
        return error_new("it is cut short");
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
static struct error *decompress(struct debug_file *file, Elf_Scn *section, GElf_Shdr header)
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

static struct error *prepare_sections(struct debug_file *file)
{
    for (size_t i = 0; i < file->binary->sections.count; i++) {
        const struct section *section = &file->binary->sections.items[i];
        const char *kind = debug_kind(section->name);
        GElf_Shdr header = section->header;
        if (!kind || !(header.sh_flags & SHF_COMPRESSED))
            continue;
        if (is_needed(kind)) {
            TRY(error_context(decompress(file, elf_getscn(file->elf, i), header), "cannot decompress %s",
                              section->name));
        } else {
            /* Hidden, or libdw would spend time and memory on decompressing it. */
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(elf_getscn(file->elf, i), &header);
        }
    }
    return NULL;
}

static struct byte_span section_content(const struct debug_file *file, const char *wanted)
{
    for (size_t i = 0; i < file->binary->sections.count; i++) {
        const char *kind = debug_kind(file->binary->sections.items[i].name);
        Elf_Data *data = kind && strcmp(kind, wanted) == 0 ? elf_getdata(elf_getscn(file->elf, i), NULL) : NULL;
        if (data && data->d_buf)
            return (struct byte_span){data->d_buf, data->d_size};
    }
    return (struct byte_span){0};
}

struct error *debug_file_open(struct debug_file *file, const struct binary *binary)
{
    /* A view of its own, because decompressing changes it and other threads may be reading the binary. */
    *file = (struct debug_file){.binary = binary, .elf = elf_begin(binary->descriptor, ELF_C_READ_MMAP_PRIVATE, NULL)};
    if (!file->elf)
        return error_new("cannot map the file: %s", elf_errmsg(-1));
    TRY(prepare_sections(file));
    TRY(debug_file_reserve_handles(file, 1));
    file->lines = (struct line_sections){.line = section_content(file, "line"),
                                         .line_str = section_content(file, "line_str"),
                                         .str = section_content(file, "str")};
    return NULL;
}

struct error *debug_file_reserve_handles(struct debug_file *file, size_t count)
{
    while (file->handles.count < count) {
        Dwarf *handle = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
        if (!handle)
            return error_from_libdw("the debug sections");
        VECTOR_PUSH(&file->handles, handle);
    }
    return NULL;
}

void debug_file_deinit(struct debug_file *file)
{
    VECTOR_EACH(handle, &file->handles)
        dwarf_end(*handle);
    VECTOR_DEINIT(&file->handles);
    elf_end(file->elf);
    VECTOR_EACH(bytes, &file->decompressed)
        free(*bytes);
    VECTOR_DEINIT(&file->decompressed);
    *file = (struct debug_file){0};
}
