#include "fleet/agent/clock_mark.h"

#include "base/file.h"
#include "base/text.h"
#include "fleet/agent/labels.h"
#include "fleet/agent/window.h"
#include "fleet/store/clocks.h"
#include "fleet/store/keys.h"
#include "fleet/store/store_backend.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>

enum {
    PACKED_ERROR = 1, /* in place of a boot */
    LEAST_BOOT = 2,
};

static uint32_t known_boot;

/* A time namespace has a boot of its own. Without an ID, only this process knows what it has marked. */
static void find_boot(void)
{
    CLEANUP(buffer_deinit) struct buffer id = {0}, offsets = {0};
    uint64_t hash =
        file_try_read("/proc/sys/kernel/random/boot_id", &id) ? hash_bytes(id.items, id.count) : store_random();
    if (file_try_read("/proc/self/timens_offsets", &offsets))
        hash = hash_pair(hash, hash_bytes(offsets.items, offsets.count));
    known_boot = MAX_OF((uint32_t)hash, (uint32_t)LEAST_BOOT);
}

static uint32_t this_boot(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_boot);
    return known_boot;
}

struct clock_mark clock_mark_now(const struct store *store)
{
    struct clock_mark mark = {.boot = this_boot(), .boot_date = boot_date_by_host()};
    clock_mark_settle(&mark, store);
    return mark;
}

bool clock_mark_is_open(struct clock_mark mark)
{
    return mark.boot == this_boot();
}

void clock_mark_settle(struct clock_mark *mark, const struct store *store)
{
    struct boot_dates dates;
    if (!clock_mark_is_open(*mark) || !clock_watch_read(&store->clock, &dates))
        return;
    double seconds = (double)mark->boot_date - dates.by_store;
    *mark = (struct clock_mark){.error = fabs(seconds) > CLOCK_TOLERANCE_SECONDS ? (int32_t)lround(seconds / 60) : 0};
}

uint64_t clock_mark_pack(struct clock_mark mark)
{
    if (mark.boot)
        return (uint64_t)mark.boot << 32 | mark.boot_date;
    return mark.error ? (uint64_t)PACKED_ERROR << 32 | (uint32_t)mark.error : (uint32_t)store_random();
}

struct clock_mark clock_mark_unpack(uint64_t number)
{
    uint32_t boot = (uint32_t)(number >> 32), rest = (uint32_t)number;
    if (boot >= LEAST_BOOT)
        return (struct clock_mark){.boot = boot, .boot_date = rest};
    return (struct clock_mark){.error = boot == PACKED_ERROR ? (int32_t)rest : 0};
}

static uint64_t corrected(uint64_t time, int32_t error)
{
    uint64_t amount = multiply_saturating((uint64_t)llabs(error), 60 * SECOND_NS);
    return error < 0 ? add_saturating(time, amount) : time - MIN_OF(time, amount);
}

/* Under its wrong date, no query for recent days would meet the window and name its host. */
struct error *clock_mark_apply(struct window_object *object)
{
    int32_t error = object->clock.error;
    struct key_parts parts;
    if (!error || !key_parse(object->key, &parts))
        return NULL;
    CLEANUP(counts_file_deinit) struct counts_file file = {0}, marked = {0};
    TRY(counts_file_open(&file, object->key, (struct byte_span){object->bytes.items, object->bytes.count}));
    AUTO_FREE char *minutes = string_format("%" PRId32, error);
    VECTOR_EACH(entry, &file.entries) {
        struct counts_entry copy = *entry;
        copy.labels = (label_list){0};
        labels_set_all(&copy.labels, &entry->labels);
        labels_set(&copy.labels, CLOCK_ERROR_LABEL, minutes);
        copy.start = corrected(entry->start, error);
        copy.end = corrected(entry->end, error);
        counts_file_copy(&marked, &copy);
        VECTOR_DEINIT(&copy.labels);
    }
    object->bytes.count = 0;
    counts_file_write(&marked, &object->bytes);
    parts.start = corrected(parts.start, error);
    parts.hour = parts.start - parts.start % HOUR_NS;
    parts.id = window_id_of((struct byte_span){object->bytes.items, object->bytes.count});
    free(object->key);
    object->key = key_format(&parts);
    return NULL;
}

struct error *clock_mark_explain(struct clock_mark mark)
{
    return error_detail(error_new("this machine's clock was %s minutes %s the store's when it dated a window",
                                  text_of_count((uint64_t)llabs(mark.error)).text,
                                  mark.error < 0 ? "behind" : "ahead of"),
                        "'hotfeed pull' leaves such windows out. Set the clock that is wrong.");
}
