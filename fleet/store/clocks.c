#include "fleet/store/clocks.h"

#include "fleet/store/keys.h"
#include "fleet/store/moment.h"
#include "fleet/store/store_backend.h"

#include <inttypes.h>
#include <string.h>

#define TOLERANCE_NS (CLOCK_TOLERANCE_SECONDS * SECOND_NS)
/* An hourly compaction rewrites a window within this time. */
#define PROMPT_NS (3 * HOUR_NS)
/* Archives and images that are to be reproducible give their files a date before this, in 2001. */
#define EARLIEST_REAL_NS (1000000000 * SECOND_NS)
#define PROBES_PREFIX "clock/"

static int compare_key(const void *key, const void *object)
{
    return strcmp(key, ((const struct stored_object *)object)->key);
}

static uint64_t time_in(const stored_objects *objects, const char *key)
{
    const struct stored_object *found =
        objects->count ? bsearch(key, objects->items, objects->count, sizeof *found, compare_key) : NULL;
    return found && found->stored >= EARLIEST_REAL_NS ? found->stored : UINT64_MAX;
}

uint64_t partition_stored_time(const struct partition *partition, const char *key)
{
    return MIN_OF(time_in(&partition->windows, key), time_in(&partition->packs, key));
}

bool clock_was_ahead(uint64_t start, uint64_t stored)
{
    return start > add_saturating(stored, TOLERANCE_NS);
}

enum clock_verdict clock_judge(const struct counts_entry *entry, uint64_t stored)
{
    const char *minutes = key_label(&entry->labels, CLOCK_ERROR_LABEL);
    if (*minutes == '-')
        return CLOCK_WAS_BEHIND;
    return *minutes || clock_was_ahead(entry->start, stored) ? CLOCK_WAS_AHEAD : CLOCK_WAS_RIGHT;
}

bool clock_is_confirmed(uint64_t end, uint64_t stored)
{
    return stored <= add_saturating(end, PROMPT_NS);
}

struct error *clock_explain(const char *host, enum clock_verdict verdict)
{
    if (verdict == CLOCK_WAS_BEHIND)
        return error_new("the clock of host '%s' was behind: its agent found the store's clock to be later", host);
    return error_new("the clock of host '%s' was ahead: it dated windows later than the store got them", host);
}

static uint64_t latest_of(const stored_objects *objects, uint64_t latest)
{
    VECTOR_EACH(object, objects)
        latest = MAX_OF(latest, object->stored);
    return latest;
}

static struct error *ask_time(struct store *store, uint64_t *now)
{
    AUTO_FREE char *key = string_format(PROBES_PREFIX "%016" PRIx64, store_random());
    TRY(store_put(store, key, "\n", 1));
    CLEANUP(stored_objects_deinit) stored_objects probes = {0};
    struct error *error = store_list(store, PROBES_PREFIX, &probes);
    *now = time_in(&probes, key);
    /* A killed compaction may have left one. A recent one is another's, which still needs it. */
    VECTOR_EACH(probe, &probes)
        if (!error && (strcmp(probe->key, key) == 0 || !clock_is_confirmed(probe->stored, *now)))
            error = store_delete(store, probe->key);
    return error;
}

struct error *clock_check_own(struct store *store, const partitions *listed, uint64_t now)
{
    uint64_t latest = 0;
    VECTOR_EACH(partition, listed)
        latest = latest_of(&partition->windows, latest_of(&partition->packs, latest));
    TRY(clock_was_ahead(now, latest) ? ask_time(store, &latest) : NULL);
    if (!clock_was_ahead(now, latest))
        return NULL;
    return error_detail(error_new("this machine's clock says %s and the store's %s, so no window is expired",
                                  moment_format(now).text, moment_format(latest).text),
                        "Set the clock that is wrong.");
}
