#include "binary/names/packed_symbols.h"

#include "binary/elf_file.h"

#include <lzma.h>

enum {
#ifdef HOTFEED_FUZZ
    MOST_MIB = 1,
#else
    MOST_MIB = 256,
#endif
    MOST_DECODER_BYTES = 128 << 20, /* xz -9 needs half of this */
    STEP_BYTES = 1 << 16,
};

static struct error *unpack(struct byte_span packed, struct buffer *image)
{
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MOST_DECODER_BYTES, 0);
    stream.next_in = packed.bytes;
    stream.avail_in = packed.size;
    while (status == LZMA_OK && image->count < (size_t)MOST_MIB << 20) {
        VECTOR_RESERVE(image, STEP_BYTES);
        stream.next_out = image->items + image->count;
        stream.avail_out = STEP_BYTES;
        status = lzma_code(&stream, LZMA_FINISH);
        image->count += STEP_BYTES - stream.avail_out;
    }
    if (status == LZMA_OK || status == LZMA_MEMLIMIT_ERROR)
        return error_new("it needs more than %d MiB to unpack",
                         status == LZMA_OK ? MOST_MIB : MOST_DECODER_BYTES >> 20);
    return status == LZMA_STREAM_END ? NULL : error_new("it is damaged, or not in the xz format");
}

struct error *packed_symbols_read(struct packed_symbols *symbols, struct byte_span section)
{
    TRY(unpack(section, &symbols->image));
    return binary_open_symbols(symbols->image.items, symbols->image.count, "its content", &symbols->file);
}

const struct symbol *packed_symbols_narrow(const struct packed_symbols *symbols, const struct binary *binary,
                                           uint64_t address, uint64_t *start, uint64_t *end)
{
    return symbols->file ? symbol_table_narrow(symbols->file->symbols, binary, address, start, end) : NULL;
}

void packed_symbols_deinit(struct packed_symbols *symbols)
{
    binary_destroy(symbols->file);
    buffer_deinit(&symbols->image);
    symbols->file = NULL;
}
