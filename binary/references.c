#include "binary/references.h"

#include "binary/elf_file.h"

#include <string.h>

enum {
    FILTER_SIZE = 1 << 16,
    X86_LEA = 0x8d,
    X86_JUMP = 0xe9,
    X86_SHORT_JUMP = 0xeb,
    MODRM_WITHOUT_REGISTER = 0xc7,
    MODRM_RELATIVE = 0x05,
};

struct search {
    references *found;
    const key_set *wanted;
    const bool *filter; /* by an address's low bits, which spares most look-ups */
};

static void consider(const struct search *search, uint64_t from, uint64_t to, bool is_jump)
{
    if (search->filter[to % FILTER_SIZE] && MAP_FIND(search->wanted, to, 0))
        VECTOR_PUSH(search->found, (struct reference){from, to, is_jump});
}

static uint64_t signed_word_at(const uint8_t *bytes)
{
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return (uint64_t)(int64_t)word;
}

static void search_code(const struct search *search, struct byte_span span, uint64_t start, bool is_fixed)
{
    const uint8_t *bytes = span.bytes;
    for (size_t i = 0; i < span.size; i++) {
        uint64_t at = start + i, left = span.size - i;
        if (bytes[i] == X86_LEA && left >= 6 && (bytes[i + 1] & MODRM_WITHOUT_REGISTER) == MODRM_RELATIVE)
            consider(search, at, at + 6 + signed_word_at(bytes + i + 2), false);
        else if (bytes[i] == X86_JUMP && left >= 5)
            consider(search, at, at + 5 + signed_word_at(bytes + i + 1), true);
        else if (bytes[i] == X86_SHORT_JUMP && left >= 2)
            consider(search, at, at + 2 + (uint64_t)(int64_t)(int8_t)bytes[i + 1], true);
        if (is_fixed && left >= 4)
            consider(search, at, signed_word_at(bytes + i), false);
    }
}

/* Dynamic symbols and relocations hold their addresses as aligned words too. */
static void search_data(const struct search *search, struct byte_span span, uint64_t start)
{
    uint64_t word;
    for (size_t i = -start % sizeof word; i + sizeof word <= span.size; i += sizeof word) {
        memcpy(&word, span.bytes + i, sizeof word);
        consider(search, start + i, word, false);
    }
}

bool references_find(references *found, const struct binary *binary, const key_set *wanted)
{
    GElf_Ehdr header;
    if (binary->machine != EM_X86_64 || binary_is_kernel(binary) || !binary->sections.count ||
        !gelf_getehdr(binary->elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    AUTO_FREE bool *filter = memory_zeroed(FILTER_SIZE, sizeof *filter);
    VECTOR_EACH(address, wanted)
        filter[address->key % FILTER_SIZE] = true;
    struct search search = {found, wanted, filter};
    VECTOR_EACH(section, &binary->sections) {
        if (!(section->header.sh_flags & SHF_ALLOC))
            continue;
        struct byte_span bytes = binary_section_bytes(binary, section);
        if (section->header.sh_flags & SHF_EXECINSTR)
            search_code(&search, bytes, section->header.sh_addr, header.e_type == ET_EXEC);
        else
            search_data(&search, bytes, section->header.sh_addr);
    }
    return true;
}
