#include "counts/file/counts_frame.h"

#include <pthread.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    LEVEL = 3,
    UNCHECKED_BYTES = 1 << 16,
    MOST_EXPANSION = 100,
    SMALL_BLOCK_BYTES = 256, /* a block takes at least 4 bytes, so these stay within MOST_EXPANSION */
    DESCRIPTOR_OFFSET = 4,
    HAS_CHECKSUM = 1 << 2,
};

static bool expands_too_far(uint64_t content_size, size_t frame_size)
{
    return content_size > UNCHECKED_BYTES && content_size > multiply_saturating(frame_size, MOST_EXPANSION);
}

static void compress(struct byte_span content, size_t step, struct buffer *frame)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        memory_exhausted();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(context, content.size);
    ZSTD_inBuffer in = {content.bytes, 0, 0};
    size_t pending = 0;
    do {
        if (!pending)
            in.size += MIN_OF(step, content.size - in.size);
        VECTOR_RESERVE(frame, ZSTD_compressBound(in.size - in.pos));
        ZSTD_outBuffer out = {frame->items, frame->capacity, frame->count};
        pending = ZSTD_compressStream2(context, &out, &in, in.size == content.size ? ZSTD_e_end : ZSTD_e_flush);
        if (ZSTD_isError(pending))
            memory_exhausted(); /* nothing else can go wrong with these parameters */
        frame->count = out.pos;
    } while (pending || in.size < content.size);
    ZSTD_freeCCtx(context);
}

void counts_frame_pack(struct byte_span content, struct buffer *frame)
{
    size_t start = frame->count;
    compress(content, SIZE_MAX, frame);
    if (expands_too_far(content.size, frame->count - start)) {
        frame->count = start;
        compress(content, SMALL_BLOCK_BYTES, frame);
    }
}

uint64_t counts_frame_content_size(struct byte_span frame)
{
    return ZSTD_getFrameContentSize(frame.bytes, frame.size);
}

struct error *counts_frame_find(struct byte_span bytes, struct byte_span *frame)
{
    const uint32_t magic = ZSTD_MAGICNUMBER;
    if (bytes.size <= DESCRIPTOR_OFFSET)
        return error_new("it is cut short");
    if (memcmp(bytes.bytes, &magic, sizeof magic) != 0)
        return error_new("a zstd frame is missing");
    size_t size = ZSTD_findFrameCompressedSize(bytes.bytes, bytes.size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_srcSize_wrong)
        return error_new("it is cut short");
    if (ZSTD_isError(size))
        return error_new("zstd says: %s", ZSTD_getErrorName(size));
    *frame = (struct byte_span){bytes.bytes, size};
    uint64_t content_size = counts_frame_content_size(*frame);
    if (!(bytes.bytes[DESCRIPTOR_OFFSET] & HAS_CHECKSUM) || content_size >= ZSTD_CONTENTSIZE_ERROR)
        return error_new("a frame lacks its checksum or its size");
    if (expands_too_far(content_size, size))
        return error_new("a frame would grow more than %d times", MOST_EXPANSION);
    return NULL;
}

static pthread_key_t context_key;

static void free_context(void *context)
{
    ZSTD_freeDCtx(context);
}

static void create_context_key(void)
{
    if (pthread_key_create(&context_key, free_context) != 0)
        memory_exhausted();
}

/* Making one asks the CPU for its features, which in a virtual machine takes longer than unpacking a window. */
static ZSTD_DCtx *context_of_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_context_key);
    ZSTD_DCtx *context = pthread_getspecific(context_key);
    if (!context) {
        context = ZSTD_createDCtx();
        if (!context || pthread_setspecific(context_key, context) != 0)
            memory_exhausted();
    }
    return context;
}

struct error *counts_frame_unpack(struct byte_span frame, struct buffer *content)
{
    content->count = 0;
    size_t size = counts_frame_content_size(frame);
    VECTOR_RESERVE(content, size);
    size = ZSTD_decompressDCtx(context_of_thread(), content->items, size, frame.bytes, frame.size);
    if (ZSTD_isError(size))
        return error_new("zstd says: %s", ZSTD_getErrorName(size));
    content->count = size;
    return NULL;
}
