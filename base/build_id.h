/* The identity of one build of a binary. */
#pragma once

#include "base/macros.h"

enum {
    BUILD_ID_MOST_BYTES = 64,
    BUILD_ID_PERF_BYTES = 20, /* all that perf.data has room for */
};

struct build_id {
    uint8_t size; /* 0 if there is none */
    uint8_t bytes[BUILD_ID_MOST_BYTES];
};

struct build_id_text {
    char text[2 * BUILD_ID_MOST_BYTES + 1];
};

/* Longer IDs are cut. */
struct build_id build_id_from(const void *bytes, size_t size);
/* Allows for perf.data, which cuts long IDs to 20 bytes and once padded short ones with zeros. None matches nothing. */
bool build_id_matches(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_format(const struct build_id *id);
/* Moves *text past pairs of hex digits. Of size 0 if there are none. */
struct build_id build_id_take(const char **text);
