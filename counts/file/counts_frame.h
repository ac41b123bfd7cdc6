/* The zstd frames of a counts file: each states its size, has a checksum, and expands only so far. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"

void counts_frame_pack(struct byte_span content, struct buffer *frame);
/* Finds the frame that `bytes` start with, without unpacking it. */
MUST_USE struct error *counts_frame_find(struct byte_span bytes, struct byte_span *frame);
/* Of a frame that was packed or found. */
uint64_t counts_frame_content_size(struct byte_span frame);
/* Replaces the content. */
MUST_USE struct error *counts_frame_unpack(struct byte_span frame, struct buffer *content);
