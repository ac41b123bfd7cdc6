/*
 * Where things lie in a store. Times are UTC, and a service's name is escaped.
 *
 *     windows/SERVICE/YYYY-MM-DD/HH/LANE/WRITER-START-ID.counts
 *     packs/SERVICE/YYYY-MM-DD/HH/LANE/WINDOWS-ID.counts
 *     binaries/BUILD_ID/KIND-ID
 *
 * WRITER is a hash of an agent's labels, and LANE one hex digit of a hash of its host. ID is a checksum of the object.
 * WINDOWS is how many windows a pack holds, padded with zeros so that a pack sorts after those that it replaces.
 */
#pragma once

#include "base/clock.h"
#include "counts/file/counts_file.h"

/* Finds names that are empty, too long or not valid text. */
MUST_USE struct error *service_check_name(const char *service);
struct window_id window_id_of(struct byte_span object);
/*
 * The key of a window's object, which the caller frees. `labels` are those that all its entries share, with `service`
 * and `host`. The same bytes get the same key, so a retry counts nothing twice.
 */
char *key_of_window(const label_list *labels, uint64_t start, struct byte_span object);

#define WINDOWS_PREFIX "windows/"
#define PACKS_PREFIX "packs/"
#define HOUR_NS (3600 * SECOND_NS)
#define DAY_NS (24 * HOUR_NS)

enum {
    SERVICE_MOST_BYTES = 80 /* escaped, it still fits a file name */
};

/* What the key of a window or a pack says. */
struct key_parts {
    bool is_pack;
    char service[SERVICE_MOST_BYTES + 1];
    uint64_t hour;
    unsigned lane;
    uint32_t writer;  /* of a window */
    uint64_t start;   /* of a window, in whole seconds' worth of nanoseconds */
    uint64_t windows; /* of a pack */
    struct window_id id;
};

/* False for any key that key_format() would not give. */
bool key_parse(const char *key, struct key_parts *parts);
/* The caller frees these three. */
char *key_format(const struct key_parts *parts);
/* "windows/SERVICE/" or "packs/SERVICE/". */
char *key_of_service(const char *prefix, const char *service);
/* The folder of one service, hour and lane. */
char *key_of_partition(const char *prefix, const char *service, uint64_t hour, unsigned lane);
/* These two read the name of a folder. */
bool key_parse_service(const char *folder, char service[SERVICE_MOST_BYTES + 1]);
bool key_parse_day(const char *folder, uint64_t *start);
/* The label's value, or "". */
const char *key_label(const label_list *labels, const char *name);
/* In a sorted list. */
bool window_ids_hold(const window_ids *ids, const struct window_id *id);
/* Whether a value is UTF-8 without control characters. */
bool label_is_plain(const char *text);
