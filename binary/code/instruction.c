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

void decoder_print(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address, bool intel_syntax,
                   struct buffer *text)
{
    if (!decoder->print(decoder, bytes, size, address, intel_syntax, text))
        buffer_text(text, "(bad)");
}
