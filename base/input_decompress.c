/* gzip and zstd, with any number of members or frames in a row. */
#define ZLIB_CONST
#include "base/input_filter.h"

#include <limits.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

struct decompressor {
    struct input_filter filter;
    ZSTD_DStream *zstd; /* NULL for gzip */
    z_stream gzip;
    bool inside_member;
    uint64_t packed, unpacked;
};

/* Each step moves the two positions, and returns NULL or what is wrong with the data. */
static const char *step_zstd(struct decompressor *self, ZSTD_inBuffer *from, ZSTD_outBuffer *to)
{
    size_t result = ZSTD_decompressStream(self->zstd, to, from);
    self->inside_member = result != 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *step_gzip(struct decompressor *self, ZSTD_inBuffer *from, ZSTD_outBuffer *to)
{
    z_stream *stream = &self->gzip;
    if (!self->inside_member && *(const uint8_t *)from->src == 0) {
        from->pos = 1; /* padding after a member, which gzip allows */
        return NULL;
    }
    stream->next_in = from->src;
    stream->avail_in = (uInt)MIN_OF(from->size, INT_MAX);
    stream->next_out = to->dst;
    stream->avail_out = (uInt)MIN_OF(to->size, INT_MAX);
    int result = inflate(stream, Z_NO_FLUSH);
    from->pos = (size_t)(stream->next_in - (const uint8_t *)from->src);
    to->pos = (size_t)(stream->next_out - (uint8_t *)to->dst);
    self->inside_member = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        result = inflateReset(stream);
    if (result == Z_OK || result == Z_BUF_ERROR)
        return NULL;
    return stream->msg ? stream->msg : zError(result);
}

static struct error *check_expansion(const struct decompressor *self)
{
    if (self->unpacked <= INPUT_UNCHECKED_BYTES || self->unpacked / INPUT_MOST_EXPANSION <= self->packed)
        return NULL;
    return error_detail(error_new("%s expands to more than %d times its compressed size",
                                  input_name(self->filter.source), INPUT_MOST_EXPANSION),
                        "If it really is that large, decompress it first.");
}

static struct error *decompress(struct input_filter *filter, uint8_t *bytes, size_t room, size_t *size)
{
    struct decompressor *self = (struct decompressor *)filter;
    for (*size = 0; *size == 0;) {
        struct byte_span span;
        TRY(input_peek(filter->source, 1, &span));
        if (span.size == 0 && !self->inside_member)
            return NULL;
        ZSTD_inBuffer from = {.src = span.bytes, .size = span.size};
        ZSTD_outBuffer to = {.dst = bytes, .size = room};
        const char *fault = self->zstd ? step_zstd(self, &from, &to) : step_gzip(self, &from, &to);
        if (fault)
            return error_detail(error_new("cannot decompress %s as %s: %s", input_name(filter->source),
                                          self->zstd ? "zstd" : "gzip", fault),
                                "Copy the file again, or try to decompress it first.");
        input_advance(filter->source, from.pos);
        self->packed += from.pos;
        self->unpacked += to.pos;
        *size = to.pos;
        if (span.size == 0 && to.pos == 0) {
            filter->cut = self->inside_member;
            return NULL;
        }
    }
    return check_expansion(self);
}

static void release(struct input_filter *filter)
{
    struct decompressor *self = (struct decompressor *)filter;
    if (self->zstd)
        ZSTD_freeDStream(self->zstd);
    else
        inflateEnd(&self->gzip);
}

struct input_filter *input_filter_decompress(struct byte_span start)
{
    uint32_t magic = 0;
    memcpy(&magic, start.bytes, MIN_OF(start.size, sizeof magic));
    bool is_zstd = magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    if (!is_zstd && (magic & 0xffffff) != 0x088b1f)
        return NULL;
    struct decompressor *self = NEW(struct decompressor);
    self->filter = (struct input_filter){.read = decompress, .release = release};
    enum {
        GZIP_WRAPPER = 16
    };
    if (is_zstd ? !(self->zstd = ZSTD_createDStream()) : inflateInit2(&self->gzip, GZIP_WRAPPER + MAX_WBITS) != Z_OK)
        memory_exhausted();
    return &self->filter;
}
