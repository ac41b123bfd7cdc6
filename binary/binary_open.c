/* Opens an ELF file and reads its tables, or says why it is of no use. */
#include "base/file.h"
#include "binary/elf_file.h"
#include "binary/kernel_module.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *explain_other_file(const char *path, const char *start, size_t size)
{
    static const struct {
        const char *magic, *kind;
    } kinds[] = {
        {"#!", "a script"},          {"PERFILE2", "a recording"},         {"!<arch>", "a static library"},
        {"BC\xc0\xde", "bitcode"},   {"MZ", "a Windows program"},         {"\xcf\xfa\xed\xfe", "a macOS program"},
        {"\x1f\x8b", "a gzip file"}, {"\x28\xb5\x2f\xfd", "a zstd file"},
    };
    const char *kind = size ? NULL : "empty";
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (size >= strlen(kinds[i].magic) && memcmp(start, kinds[i].magic, strlen(kinds[i].magic)) == 0)
            kind = kinds[i].kind;
    struct error *error = kind ? error_new("%s is %s, not an ELF executable or shared library", path, kind)
                               : error_new("%s is not an ELF executable or shared library", path);
    return error_detail(error, "Name the linked program or library that ran.");
}

static struct error *explain_damage(const struct binary *binary, const char *what)
{
    return error_detail(error_new("%s is cut short or damaged: %s", binary->path, what), "Copy or build it again.");
}

static struct error *open_elf(struct binary *binary)
{
    elf_version(EV_CURRENT);

    if (binary->descriptor < 0)
        binary->descriptor = file_open_to_read(binary->path);
    struct stat status;
    if (binary->descriptor < 0 || fstat(binary->descriptor, &status) != 0)
        return error_from_errno(errno, "cannot open %s", binary->path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is %s, not an ELF executable or shared library", binary->path,
                         S_ISDIR(status.st_mode) ? "a directory" : "a pipe or device");

    char start[EI_NIDENT];
    ssize_t size = pread(binary->descriptor, start, sizeof start, 0);
    if (size < 0)
        return error_from_errno(errno, "cannot read %s", binary->path);
    if (size < SELFMAG || memcmp(start, ELFMAG, SELFMAG) != 0)
        return explain_other_file(binary->path, start, (size_t)size);

    binary->elf = elf_begin(binary->descriptor, ELF_C_READ_MMAP, NULL);
    if (!binary->elf || elf_kind(binary->elf) != ELF_K_ELF)
        return explain_damage(binary, "its ELF header is unreadable");
    return NULL;
}

static struct build_id read_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return size > 0 ? build_id_from(bytes, (size_t)size) : (struct build_id){0};
}

static struct error *read_header(struct binary *binary)
{
    GElf_Ehdr header;
    binary->image.bytes = (const uint8_t *)elf_rawfile(binary->elf, &binary->image.size);
    if (!binary->image.bytes || !gelf_getehdr(binary->elf, &header))
        return explain_damage(binary, "its ELF header is unreadable");
    if (header.e_ident[EI_DATA] != ELFDATA2LSB)
        return error_new("%s is for a big-endian machine, which hotfeed does not support", binary->path);
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN) {
        const char *kind = header.e_type == ET_REL    ? "an object file"
                           : header.e_type == ET_CORE ? "a core dump"
                                                      : "an unknown kind of ELF file";
        return error_detail(error_new("%s is %s, not an executable or shared library", binary->path, kind),
                            "Name the linked program or library that ran.");
    }
    if (!binary_image_holds(binary, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize))
        return explain_damage(binary, "its section table lies past its end");
    binary->machine = header.e_machine;
    return NULL;
}

static struct error *add_region(const struct binary *binary, code_regions *regions, uint64_t address, uint64_t offset,
                                uint64_t size)
{
    if (size == 0)
        return NULL;
    if (!binary_image_holds(binary, offset, size) || size > UINT64_MAX - address)
        return explain_damage(binary, "its code lies past its end");
    VECTOR_PUSH(regions, (struct code_region){address, address + size, offset});
    return NULL;
}

static struct error *read_segments(struct binary *binary)
{
    size_t count = 0;
    if (elf_getphdrnum(binary->elf, &count) != 0)
        return explain_damage(binary, "its segment table is unreadable");
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(binary->elf, (int)i, &segment))
            return explain_damage(binary, "its segment table is unreadable");
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            TRY(add_region(binary, &binary->segments, segment.p_vaddr, segment.p_offset, segment.p_filesz));
    }
    return NULL;
}

static struct error *read_sections(struct binary *binary)
{
    size_t count = 0;
    size_t names = 0;
    if (elf_getshdrnum(binary->elf, &count) != 0 || elf_getshdrstrndx(binary->elf, &names) != 0)
        return explain_damage(binary, "its section table is unreadable");
    for (size_t i = 0; i < count; i++) {
        GElf_Shdr header;
        if (!gelf_getshdr(elf_getscn(binary->elf, i), &header))
            return explain_damage(binary, "its section table is unreadable");
        const char *name = elf_strptr(binary->elf, names, header.sh_name);
        VECTOR_PUSH(&binary->sections, (struct section){name ? name : "", header});
        if ((header.sh_flags & SHF_EXECINSTR) && (header.sh_flags & SHF_ALLOC) && header.sh_type != SHT_NOBITS)
            TRY(add_region(binary, &binary->code, header.sh_addr, header.sh_offset, header.sh_size));
    }
    if (count == 0)
        VECTOR_EACH(segment, &binary->segments)
            VECTOR_PUSH(&binary->code, *segment);
    VECTOR_SORT_BY_KEY(&binary->code);
    return NULL;
}

/* From here on, the linked copy stands in for the file. */
static struct error *link_kernel_module(struct binary *binary)
{
    int linked = -1;
    TRY(error_context(kernel_module_link(binary->elf, &linked), "cannot use the kernel module %s", binary->path));
    elf_end(binary->elf);
    close(binary->descriptor);
    binary->descriptor = linked;
    binary->elf = elf_begin(linked, ELF_C_READ_MMAP, NULL);
    binary->is_kernel_module = true;
    return NULL;
}

static struct error *load(struct binary *binary)
{
    TRY(open_elf(binary));
    if (elf_is_kernel_module(binary->elf, binary->path))
        TRY(link_kernel_module(binary));
    TRY(read_header(binary));
    TRY(read_segments(binary));
    TRY(read_sections(binary));
    binary->build_id = read_build_id(binary->elf);
    binary->symbols = symbol_table_create(binary);
    return NULL;
}

struct error *binary_open_alone(int descriptor, const char *path, struct binary **binary)
{
    *binary = NEW(struct binary);
    (*binary)->path = string_copy(path);
    (*binary)->descriptor = descriptor >= 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    struct error *error = load(*binary);
    if (error) {
        binary_destroy(*binary);
        *binary = NULL;
    }
    return error;
}

static struct error *load_symbols(struct binary *binary)
{
    if (!binary->elf || elf_kind(binary->elf) != ELF_K_ELF)
        return error_new("%s is not an ELF file", binary->path);
    TRY(read_header(binary));
    TRY(read_sections(binary));
    binary->symbols = symbol_table_create(binary);
    return NULL;
}

struct error *binary_open_symbols(void *image, size_t size, const char *name, struct binary **binary)
{
    elf_version(EV_CURRENT);
    *binary = NEW(struct binary);
    **binary = (struct binary){.path = string_copy(name), .descriptor = -1, .elf = elf_memory(image, size)};
    struct error *error = load_symbols(*binary);
    if (error) {
        binary_destroy(*binary);
        *binary = NULL;
    }
    return error;
}

struct error *binary_open(const char *path, const struct binary_options *options, struct binary **binary)
{
    return binary_open_from(-1, path, options, binary);
}

struct error *binary_open_from(int descriptor, const char *path, const struct binary_options *options,
                               struct binary **binary)
{
    TRY(binary_open_alone(descriptor, path, binary));
    if (options)
        (*binary)->options = *options;
    binary_find_debug_file(*binary);
    return NULL;
}

void binary_destroy(struct binary *binary)
{
    if (!binary)
        return;
    symbol_table_destroy(binary->symbols);
    binary_destroy(binary->debug);
    string_vector_deinit(&binary->offered_packages);
    string_vector_deinit(&binary->offered_parts);
    VECTOR_DEINIT(&binary->sections);
    VECTOR_DEINIT(&binary->segments);
    VECTOR_DEINIT(&binary->code);
    elf_end(binary->elf);
    close_descriptor_at(&binary->descriptor);
    free(binary->path);
    free(binary);
}

struct build_id binary_read_build_id(const char *path)
{
    AUTO_CLOSE int descriptor = file_is_regular(path) ? file_open_to_read(path) : -1;
    return binary_read_build_id_from(descriptor);
}

static Elf *begin_elf(int descriptor)
{
    elf_version(EV_CURRENT);
    return elf_begin(descriptor, ELF_C_READ, NULL);
}

struct build_id binary_read_build_id_from(int descriptor)
{
    Elf *elf = begin_elf(descriptor);
    struct build_id id = elf && elf_kind(elf) == ELF_K_ELF ? read_build_id(elf) : (struct build_id){0};
    elf_end(elf);
    return id;
}

load_segments binary_read_segments_from(int descriptor)
{
    load_segments segments = {0};
    Elf *elf = begin_elf(descriptor);
    GElf_Phdr each;
    for (int i = 0; elf && gelf_getphdr(elf, i, &each); i++)
        if (each.p_type == PT_LOAD && each.p_filesz)
            VECTOR_PUSH(&segments,
                        (struct load_segment){each.p_vaddr, each.p_offset, each.p_filesz, (each.p_flags & PF_X) != 0});
    elf_end(elf);
    return segments;
}
