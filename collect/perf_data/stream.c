#include "collect/perf_data/stream.h"

#include "base/cursor.h"

static struct error *read_more(struct record_stream *stream)
{
    size_t room;
    uint8_t *target = splitter_room(&stream->plain, &room);
    size_t size = 0;
    if (stream->bytes_left)
        TRY(input_read(stream->input, target, MIN_OF(room, stream->bytes_left), &size));
    stream->plain.end += size;

    bool size_known = stream->bytes_left != STREAM_SIZE_UNKNOWN;
    if (size_known)
        stream->bytes_left -= size;
    if (!size) {
        bool inside = splitter_is_inside_record(&stream->plain) || splitter_is_inside_record(&stream->unpacked);
        bool early = size_known ? stream->bytes_left > 0 : input_was_cut(stream->input);
        stream->state = inside || early ? STREAM_CUT_SHORT : STREAM_COMPLETE;
    }
    return NULL;
}

static struct error *unpack_more(struct record_stream *stream)
{
    ZSTD_outBuffer output = {0};
    output.dst = splitter_room(&stream->unpacked, &output.size);
    if (ZSTD_isError(ZSTD_decompressStream(stream->decoder, &output, &stream->packed))) {
        stream->state = STREAM_DAMAGED;
        return NULL;
    }
    stream->unpacked.end += output.pos;
    /* A full output may mean that the decoder holds more. */
    stream->unpacking = stream->packed.pos < stream->packed.size || output.pos == output.size;
    stream->unpacked_bytes += output.pos;
    if (!input_expands_too_far(stream->input, stream->unpacked_bytes))
        return NULL;
    return error_detail(error_new("the compressed records of %s expand to more than %d times the file's size",
                                  input_name(stream->input), INPUT_MOST_EXPANSION),
                        "If it really is that large, record without -z, or pass the output of `perf script`.");
}

static void start_unpacking(struct record_stream *stream, uint32_t type, struct cursor *body)
{
    uint64_t size = type == TOOL_RECORD_COMPRESSED2 ? cursor_u64(body) : cursor_left(body);
    stream->packed = (ZSTD_inBuffer){.src = cursor_take(body, size), .size = size};
    stream->unpacking = true;
    if (!stream->decoder)
        stream->decoder = ZSTD_createDCtx();
    if (!stream->decoder)
        memory_exhausted();
}

/* Deals with the records that change how the following bytes are read. Returns false for all others. */
static bool follow_framing(struct record_stream *stream, struct splitter *source, const struct stored_record *record)
{
    struct cursor body = cursor_over(record->bytes, record->header.size);
    cursor_take(&body, sizeof record->header);
    switch (record->header.type) {
    case TOOL_RECORD_AUXTRACE:
        source->to_skip = cursor_u64(&body);
        break;
    case TOOL_RECORD_TRACING_DATA:
        source->to_skip = cursor_u32(&body);
        break;
    case TOOL_RECORD_COMPRESSED:
    case TOOL_RECORD_COMPRESSED2:
        if (source == &stream->unpacked)
            cursor_fail(&body);
        else
            start_unpacking(stream, record->header.type, &body);
        break;
    default:
        return false;
    }
    if (body.failed)
        stream->state = STREAM_DAMAGED;
    return true;
}

struct error *record_stream_next(struct record_stream *stream, struct stored_record *record)
{
    while (stream->state == STREAM_OPEN) {
        struct splitter *source = &stream->unpacked;
        record->bytes = stream->decoder ? splitter_next(source, &record->header) : NULL;
        if (!record->bytes && !source->damaged && !stream->unpacking) {
            source = &stream->plain;
            record->bytes = splitter_next(source, &record->header);
        }
        record->chunk = source->chunk;
        if (record->bytes) {
            if (!follow_framing(stream, source, record))
                return NULL;
        } else if (source->damaged) {
            stream->state = STREAM_DAMAGED;
        } else if (stream->unpacking) {
            TRY(unpack_more(stream));
        } else {
            TRY(read_more(stream));
        }
    }
    record->bytes = NULL;
    return NULL;
}

void record_stream_deinit(struct record_stream *stream)
{
    chunk_release(stream->plain.pool, stream->plain.chunk);
    chunk_release(stream->unpacked.pool, stream->unpacked.chunk);
    ZSTD_freeDCtx(stream->decoder);
}
