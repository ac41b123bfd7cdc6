#include "binary/identity.h"

#include "binary/binary.h"

#include <errno.h>
#include <gelf.h>
#include <sha2.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void end_elf_at(Elf **elf)
{
    elf_end(*elf);
}

static struct error *begin(int descriptor, const char *name, Elf **elf, GElf_Ehdr *header)
{
    elf_version(EV_CURRENT);
    *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (!*elf || elf_kind(*elf) != ELF_K_ELF || !gelf_getehdr(*elf, header))
        return error_new("%s is not an ELF executable or shared library", name);
    return NULL;
}

struct error *binary_identify(int descriptor, const char *name, struct binary_identity *identity)
{
    CLEANUP(end_elf_at) Elf *elf = NULL;
    GElf_Ehdr header;
    TRY(begin(descriptor, name, &elf, &header));
    *identity = (struct binary_identity){.build_id = binary_read_build_id_from(descriptor),
                                         .is_linked = header.e_type == ET_EXEC || header.e_type == ET_DYN};
    identity->has_code = identity->is_linked;
    size_t names = 0;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    GElf_Shdr section;
    for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each)) && gelf_getshdr(each, &section);) {
        const char *title = elf_strptr(elf, names, section.sh_name);
        bool is_held = section.sh_type != SHT_NOBITS;
        if (title && strcmp(title, ".text") == 0)
            identity->has_code = is_held;
        if (title && is_held && section.sh_size && (!strcmp(title, ".debug_info") || !strcmp(title, ".zdebug_info")))
            identity->has_debug_info = true;
        identity->has_split_units |= title && strstr(title, "debug_info.dwo");
        identity->is_package |= title && strstr(title, "debug_cu_index");
        identity->has_symbols |= section.sh_type == SHT_SYMTAB;
    }
    return NULL;
}

static struct error *hash_stretch(SHA2_CTX *context, int descriptor, const char *name, uint64_t from, uint64_t to)
{
    uint8_t block[1 << 15];
    while (from < to) {
        ssize_t size = pread(descriptor, block, MIN_OF(sizeof block, to - from), (off_t)from);
        if (size < 0 && errno == EINTR)
            continue;
        if (size <= 0)
            return size ? error_from_errno(errno, "cannot read %s", name) : error_new("%s is cut short", name);
        SHA256Update(context, block, (size_t)size);
        from += (uint64_t)size;
    }
    return NULL;
}

static struct build_id finish(SHA2_CTX *context, size_t size)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256Final(digest, context);
    return build_id_from(digest, MIN_OF(size, sizeof digest));
}

struct error *binary_hash_segments(int descriptor, const char *name, struct build_id *hash)
{
    CLEANUP(end_elf_at) Elf *elf = NULL;
    GElf_Ehdr header = {0};
    TRY(begin(descriptor, name, &elf, &header));
    /* Some linkers put the headers, which stripping rewrites, in the segment of the code. */
    uint64_t headers_end = header.e_ehsize;
    if (header.e_phoff == headers_end)
        headers_end += (uint64_t)header.e_phnum * header.e_phentsize;
    SHA2_CTX context;
    SHA256Init(&context);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        SHA256Update(&context, (const uint8_t *)&segment.p_vaddr, sizeof segment.p_vaddr);
        TRY(hash_stretch(&context, descriptor, name, MAX_OF(segment.p_offset, headers_end),
                         add_saturating(segment.p_offset, segment.p_filesz)));
    }
    *hash = finish(&context, BUILD_ID_PERF_BYTES);
    return NULL;
}

struct error *binary_hash_file(int descriptor, const char *name, size_t size, struct build_id *hash)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_from_errno(errno, "cannot read %s", name);
    SHA2_CTX context;
    SHA256Init(&context);
    TRY(hash_stretch(&context, descriptor, name, 0, (uint64_t)status.st_size));
    *hash = finish(&context, size);
    return NULL;
}
