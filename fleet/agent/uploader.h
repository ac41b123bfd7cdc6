/* Takes windows and binaries, and sends them to the store from a thread of its own. Only the last call waits for it. */
#pragma once

#include "fleet/agent/spool.h"
#include "fleet/store/store.h"

struct uploader;

struct upload_totals {
    uint64_t windows, bytes, binaries, failures; /* `bytes` are those of windows */
    struct spool_losses dropped;
    uint64_t spooled_windows, spooled_bytes; /* as of the last look */
    uint64_t unspooled_windows;              /* in memory, since the disk refused them */
    uint64_t waiting_binaries, unspooled_binaries;
    uint64_t last_success; /* seconds since 1970, or 0 */
    int64_t clock_error;   /* of the window that was last checked, in seconds; negative if behind */
};

/* Borrows the store. After a failure, it waits up to `most_delay` seconds. */
struct uploader *uploader_create(struct store *store, struct spool spool, double most_delay);
MUST_USE struct error *uploader_start(struct uploader *uploader);
/* Takes the object over. It is in the spool on return, if the disk allows. */
void uploader_add_window(struct uploader *uploader, struct window_object *object);
/* Takes the descriptors over. False if too many wait. */
bool uploader_add_binary(struct uploader *uploader, struct offered_binary binary);
/* Also hands over the warnings since the last call. */
struct upload_totals uploader_report(struct uploader *uploader, struct warnings *warnings);
/* Sends what is left, until a failure or for this long. If false, the thread is stuck: end the process, and free
 * nothing. */
bool uploader_finish(struct uploader *uploader, double seconds);
void uploader_destroy(struct uploader *uploader);
