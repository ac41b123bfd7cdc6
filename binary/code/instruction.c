#include "binary/code/decoder.h"

#include <elf.h>

struct error *decoder_create(uint16_t elf_machine, struct decoder **decoder)
{
    *decoder = NULL;
    if (elf_machine == EM_X86_64 || elf_machine == EM_386)
        return x86_decoder_create(elf_machine == EM_X86_64, decoder);
    if (elf_machine == EM_AARCH64)
        return aarch64_decoder_create(decoder);
    return error_detail(error_new("cannot decode the instructions of ELF machine %u", elf_machine),
                        "hotfeed decodes x86-64, i386 and AArch64 code.");
}

void decoder_destroy(struct decoder *decoder)
{
    if (decoder && decoder->release)
        decoder->release(decoder);
    free(decoder);
}

struct instruction decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address)
{
    return decoder->decode(decoder, bytes, size, address);
}

struct counting_effect decoder_effect(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct counting_effect effect = {0};
    bool is_known = decoder->effect && decoder->effect(decoder, bytes, size, address, &effect);
    return is_known ? effect : (struct counting_effect){.written = UINT32_MAX, .sets_flags = true};
}

void decoder_print(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address, bool intel_syntax,
                   struct buffer *text)
{
    if (!decoder->print(decoder, bytes, size, address, intel_syntax, text))
        buffer_text(text, "(bad)");
}
