/* Bytes as text, by RFC 4648, with padding. */
#pragma once

#include "base/buffer.h"

void base64_encode(const uint8_t *bytes, size_t size, struct buffer *text);
/* Appends the bytes. False if the text is not base64. */
MUST_USE bool base64_decode(const char *text, struct buffer *bytes);
