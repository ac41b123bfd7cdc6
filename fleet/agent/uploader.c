#include "fleet/agent/uploader.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "binary/identity.h"
#include "fleet/agent/binary_queue.h"
#include "fleet/store/store_backend.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_UNSPOOLED_BYTES = 8 << 20,
};

static const double first_delay = 0.5, reminder_seconds = 600;

struct uploader {
    struct store *store;
    struct spool spool;
    struct binary_queue *binaries;
    double most_delay;
    struct thread thread;
    bool is_running;
    struct spooled_file last_failed; /* the next attempt starts after it, so that one file cannot hold up the rest */
    struct spooled_file last_synced;

    pthread_mutex_t lock; /* for all that follows; never held while the store is asked */
    pthread_cond_t changed;
    bool has_news, is_finishing, has_finished;
    window_objects unspooled;
    size_t rescued_binaries; /* of those that stay open, copied into the spool at the end */
    struct upload_totals totals;
    struct warnings warnings;
    double next_store_warning, next_disk_warning, next_drop_warning, next_clock_warning;
};

static void unlock(struct uploader *const *uploader)
{
    pthread_mutex_unlock(&(*uploader)->lock);
}

#define LOCK_UNTIL_RETURN(uploader)                                                                                    \
    pthread_mutex_lock(&(uploader)->lock);                                                                             \
    CLEANUP(unlock) __attribute__((unused)) struct uploader *const locked = (uploader)

/* A lasting trouble is told once in a while. The lock is held. */
static void warn_sparingly(struct uploader *uploader, double *next_time, struct error *warning)
{
    if (seconds_now() < *next_time) {
        error_destroy(warning);
        return;
    }
    *next_time = seconds_now() + reminder_seconds;
    warnings_add(&uploader->warnings, warning);
}

/* The lock is held. */
static void count_dropped(struct uploader *uploader, struct spool_losses dropped, const char *why)
{
    if (!dropped.windows)
        return;
    uploader->totals.dropped.windows += dropped.windows;
    uploader->totals.dropped.samples += dropped.samples;
    uint64_t windows = uploader->totals.dropped.windows;
    struct error *warning =
        error_new("%s, so the oldest windows are dropped: %s so far, with %s samples", why, text_of_count(windows).text,
                  text_of_count(uploader->totals.dropped.samples).text);
    warn_sparingly(uploader, &uploader->next_drop_warning,
                   error_detail(warning, "Make the store reachable, or give the spool more room (--spool-size)."));
}

/* The lock is held. */
static void note_clock(struct uploader *uploader, struct clock_mark mark)
{
    if (clock_mark_is_open(mark))
        return;
    uploader->totals.clock_error = (int64_t)mark.error * 60;
    if (mark.error)
        warn_sparingly(uploader, &uploader->next_clock_warning, clock_mark_explain(mark));
}

static void measure_spool(struct uploader *uploader, spooled_files *files)
{
    LOCK_UNTIL_RETURN(uploader);
    spool_list(&uploader->spool, files);
    struct upload_totals *totals = &uploader->totals;
    totals->spooled_windows = totals->spooled_bytes = totals->waiting_binaries = 0;
    VECTOR_EACH(file, files) {
        totals->spooled_windows += !file->is_binary;
        totals->waiting_binaries += file->is_binary && !file->is_note;
        totals->spooled_bytes += file->size;
    }
}

static void remove_first_unspooled(struct uploader *uploader)
{
    window_objects *objects = &uploader->unspooled;
    window_object_deinit(objects->items);
    memmove(objects->items, objects->items + 1, --objects->count * sizeof *objects->items);
}

/* Moves windows from memory to the disk. */
static void spool_windows(struct uploader *uploader)
{
    LOCK_UNTIL_RETURN(uploader);
    while (uploader->unspooled.count) {
        struct spool_losses dropped = {0};
        struct error *error = spool_add_window(&uploader->spool, uploader->unspooled.items, &dropped);
        count_dropped(uploader, dropped, "the spool is full");
        if (error) {
            warn_sparingly(uploader, &uploader->next_disk_warning,
                           error_detail(error, "Windows wait in memory until the disk or the store takes them."));
            break;
        }
        remove_first_unspooled(uploader);
    }
    size_t bytes = 0;
    VECTOR_EACH(object, &uploader->unspooled)
        bytes += object->bytes.count;
    while (bytes > MOST_UNSPOOLED_BYTES && uploader->unspooled.count > 1) {
        bytes -= uploader->unspooled.items->bytes.count;
        count_dropped(uploader, (struct spool_losses){1, uploader->unspooled.items->samples},
                      "the spool cannot be written");
        remove_first_unspooled(uploader);
    }
}

/* Takes the error over, and returns whether there was none. Without a window, it was a binary. */
static bool note_outcome(struct uploader *uploader, struct error *error, const struct window_object *window)
{
    LOCK_UNTIL_RETURN(uploader);
    if (error) {
        uploader->totals.failures++;
        warn_sparingly(uploader, &uploader->next_store_warning,
                       error_detail(error, "The agent goes on recording, and tries again."));
        return false;
    }
    uploader->totals.windows += window != NULL;
    uploader->totals.binaries += !window;
    uploader->totals.bytes += window ? window->bytes.count : 0;
    uploader->totals.last_success = (uint64_t)time(NULL);
    return true;
}

static bool send_window(struct uploader *uploader, struct window_object *object)
{
    struct error *error = clock_mark_apply(object);
    if (!error)
        error = store_put(uploader->store, object->key, object->bytes.items, object->bytes.count);
    return note_outcome(uploader, error, object);
}

/* Every reply tells the store's time, so it is asked only after a start, and after this machine's clock was set. */
static bool settle_clock(struct uploader *uploader, struct window_object *object)
{
    for (clock_mark_settle(&object->clock, uploader->store); clock_mark_is_open(object->clock);
         clock_mark_settle(&object->clock, uploader->store)) {
        struct error *error = store_ask_time(uploader->store, object->key);
        if (error)
            return note_outcome(uploader, error, NULL);
    }
    LOCK_UNTIL_RETURN(uploader);
    note_clock(uploader, object->clock);
    return true;
}

/* All are settled before any is sent, as a store that refuses them now may take them only after another boot. */
static bool settle_spool(struct uploader *uploader, spooled_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        struct spooled_file *file = &files->items[i];
        if (!clock_mark_is_open(file->clock))
            continue;
        CLEANUP(window_object_deinit) struct window_object object = {0};
        error_destroy(spool_read_window(&uploader->spool, file, &object));
        if (!object.key)
            continue;
        if (!settle_clock(uploader, &object))
            return false;
        spool_mark_window(&uploader->spool, file, object.clock);
    }
    return true;
}

static void warn(struct uploader *uploader, struct error *warning)
{
    LOCK_UNTIL_RETURN(uploader);
    warnings_add(&uploader->warnings, warning);
}

/* True if the file needs no other attempt, as is so for one that is no binary. */
static bool send_binary(struct uploader *uploader, int descriptor, const char *path, struct binary_key key)
{
    struct binary_identity identity;
    struct error *flaw = binary_identify(descriptor, path, &identity);
    if (!flaw && !key.id.size)
        flaw = binary_key_of(descriptor, path, &key);
    if (flaw) {
        warn(uploader, error_context(flaw, "a binary is not uploaded"));
        return true;
    }
    return note_outcome(uploader, binaries_put_as(uploader->store, descriptor, path, &key, &(bool){false}), NULL);
}

static bool send_spooled_window(struct uploader *uploader, const struct spooled_file *file)
{
    CLEANUP(window_object_deinit) struct window_object object = {0};
    struct error *error = spool_read_window(&uploader->spool, file, &object);
    if (!error)
        return !clock_mark_is_open(object.clock) && send_window(uploader, &object);
    if (error_take_if_gone(error))
        return true;
    if (error->system_code != EBADMSG)
        return note_outcome(uploader, error, NULL);
    LOCK_UNTIL_RETURN(uploader);
    warnings_add(&uploader->warnings, error);
    uploader->totals.dropped.windows++;
    uploader->totals.dropped.samples += file->samples;
    return true;
}

static bool send_spooled_binary(struct uploader *uploader, const struct spooled_file *file)
{
    AUTO_CLOSE int descriptor = spool_open(&uploader->spool, file);
    if (descriptor < 0)
        return errno == ENOENT || note_outcome(uploader, error_from_errno(errno, "cannot open %s", file->name), NULL);
    return send_binary(uploader, descriptor, file->name, file->key);
}

/* What has to wait should outlast a power cut too. */
static void sync_new_files(struct uploader *uploader, const spooled_files *files)
{
    VECTOR_EACH(file, files) {
        if (strcmp(file->name, uploader->last_synced.name) <= 0)
            continue;
        AUTO_CLOSE int descriptor = spool_open(&uploader->spool, file);
        if (descriptor >= 0)
            fsync(descriptor);
        uploader->last_synced = *file;
    }
}

static bool send_spool(struct uploader *uploader)
{
    AUTO_VECTOR spooled_files files = {0};
    measure_spool(uploader, &files);
    if (!settle_spool(uploader, &files)) {
        sync_new_files(uploader, &files);
        return false;
    }
    size_t first = 0;
    while (first < files.count && strcmp(files.items[first].name, uploader->last_failed.name) <= 0)
        first++;
    uploader->last_failed = (struct spooled_file){0};
    for (size_t i = 0; i < files.count; i++) {
        const struct spooled_file *file = &files.items[(first + i) % files.count];
        if (file->is_note)
            continue;
        if (!(file->is_binary ? send_spooled_binary(uploader, file) : send_spooled_window(uploader, file))) {
            uploader->last_failed = *file;
            sync_new_files(uploader, &files);
            break;
        }
        spool_remove(&uploader->spool, file);
    }
    measure_spool(uploader, &files);
    return !*uploader->last_failed.name;
}

/* It stays in the list while it is sent, from where it may yet get into the spool. */
static bool copy_first_unspooled(struct uploader *uploader, struct window_object *copy)
{
    LOCK_UNTIL_RETURN(uploader);
    if (!uploader->unspooled.count)
        return false;
    struct window_object *first = uploader->unspooled.items;
    clock_mark_settle(&first->clock, uploader->store);
    copy->clock = first->clock;
    copy->key = string_copy(first->key);
    buffer_append(&copy->bytes, first->bytes.items, first->bytes.count);
    return true;
}

static bool send_unspooled_windows(struct uploader *uploader)
{
    for (;;) {
        CLEANUP(window_object_deinit) struct window_object copy = {0};
        if (!copy_first_unspooled(uploader, &copy))
            return true;
        /* The mark that counts is the one in the list, which the next round settles. */
        if (clock_mark_is_open(copy.clock)) {
            if (!settle_clock(uploader, &copy))
                return false;
            continue;
        }
        AUTO_FREE char *key = string_copy(copy.key);
        if (!send_window(uploader, &copy))
            return false;
        LOCK_UNTIL_RETURN(uploader);
        if (uploader->unspooled.count && strcmp(uploader->unspooled.items->key, key) == 0)
            remove_first_unspooled(uploader);
    }
}

/* Without its binary no window is of use, so once the store fails, one is worth some of those. */
static bool spool_instead(struct uploader *uploader, const struct companion *file)
{
    struct spool_losses dropped = {0};
    bool fits = spool_add_binary(&uploader->spool, file, &dropped);
    LOCK_UNTIL_RETURN(uploader);
    count_dropped(uploader, dropped, "the spool is full");
    return fits;
}

static bool send_open_binaries(struct uploader *uploader, bool store_works)
{
    struct companion file;
    for (size_t index = 0; binary_queue_peek(uploader->binaries, index, &file);) {
        store_works = store_works && send_binary(uploader, file.descriptor, file.name, file.key);
        if (store_works || spool_instead(uploader, &file))
            binary_queue_remove(uploader->binaries, index);
        else
            index++;
    }
    return store_works;
}

static bool send_all(struct uploader *uploader)
{
    spool_windows(uploader);
    bool works = send_unspooled_windows(uploader);
    works = works && send_spool(uploader);
    return send_open_binaries(uploader, works);
}

static struct timespec time_in(double seconds)
{
    double whole, part = modf(seconds_now() + seconds, &whole);
    return (struct timespec){(time_t)whole, (long)(part * 1e9)};
}

/* Waits for the delay if there is one, or else for news. Returns whether the next attempt is the last. */
static bool await_turn(struct uploader *uploader, double delay)
{
    LOCK_UNTIL_RETURN(uploader);
    /* The hosts of a fleet should not all come back at once. */
    struct timespec end = time_in(delay * (0.5 + (double)(store_random() % 1000) / 2000));
    while (!uploader->is_finishing && (delay > 0 || !uploader->has_news)) {
        if (delay <= 0)
            pthread_cond_wait(&uploader->changed, &uploader->lock);
        else if (pthread_cond_timedwait(&uploader->changed, &uploader->lock, &end) == ETIMEDOUT)
            break;
    }
    uploader->has_news = false;
    return uploader->is_finishing;
}

static void *run_thread(void *context)
{
    struct uploader *uploader = context;
    double delay = 0;
    for (bool is_last = false; !is_last;) {
        is_last = await_turn(uploader, delay);
        delay = send_all(uploader) ? 0 : fmin(fmax(2 * delay, first_delay), uploader->most_delay);
    }
    LOCK_UNTIL_RETURN(uploader);
    uploader->has_finished = true;
    pthread_cond_broadcast(&uploader->changed);
    return NULL;
}

static void announce(void *context)
{
    struct uploader *uploader = context;
    LOCK_UNTIL_RETURN(uploader);
    uploader->has_news = true;
    pthread_cond_broadcast(&uploader->changed);
}

struct uploader *uploader_create(struct store *store, struct spool spool, double most_delay)
{
    struct uploader *uploader = NEW(struct uploader);
    *uploader = (struct uploader){.store = store, .spool = spool, .most_delay = most_delay, .has_news = true};
    uploader->binaries = binary_queue_create(spool, announce, uploader);
    pthread_mutex_init(&uploader->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&uploader->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return uploader;
}

struct error *uploader_start(struct uploader *uploader)
{
    int code = thread_start_without_signals(&uploader->thread, run_thread, uploader);
    uploader->is_running = code == 0;
    return code ? error_from_errno(code, "cannot start the thread that uploads")
                : binary_queue_start(uploader->binaries);
}

void uploader_add_window(struct uploader *uploader, struct window_object *object)
{
    object->clock = clock_mark_now(uploader->store);
    pthread_mutex_lock(&uploader->lock);
    note_clock(uploader, object->clock);
    VECTOR_PUSH(&uploader->unspooled, *object);
    pthread_mutex_unlock(&uploader->lock);
    *object = (struct window_object){0};
    spool_windows(uploader);
    AUTO_VECTOR spooled_files files = {0};
    measure_spool(uploader, &files);
    announce(uploader);
}

bool uploader_add_binary(struct uploader *uploader, struct offered_binary binary)
{
    return binary_queue_add(uploader->binaries, binary);
}

struct upload_totals uploader_report(struct uploader *uploader, struct warnings *warnings)
{
    store_take_warnings(uploader->store, warnings);
    LOCK_UNTIL_RETURN(uploader);
    warnings_absorb(warnings, &uploader->warnings);
    struct upload_totals totals = uploader->totals;
    totals.unspooled_windows = uploader->unspooled.count;
    size_t unspooled = binary_queue_report(uploader->binaries, warnings);
    totals.unspooled_binaries = unspooled - MIN_OF(uploader->rescued_binaries, unspooled);
    totals.waiting_binaries += totals.unspooled_binaries;
    return totals;
}

static bool await_end(struct uploader *uploader, double seconds)
{
    LOCK_UNTIL_RETURN(uploader);
    uploader->is_finishing = true;
    pthread_cond_broadcast(&uploader->changed);
    struct timespec end = time_in(seconds);
    while (!uploader->has_finished && pthread_cond_timedwait(&uploader->changed, &uploader->lock, &end) != ETIMEDOUT) {
    }
    if (uploader->has_finished)
        return true;
    /* The thread may still be reading these, so they stay open. */
    struct spool_losses dropped = {0};
    uploader->rescued_binaries = binary_queue_rescue(uploader->binaries, &dropped);
    count_dropped(uploader, dropped, "the spool is full");
    return false;
}

bool uploader_finish(struct uploader *uploader, double seconds)
{
    if (!uploader->is_running)
        return true;
    double end = seconds_now() + seconds;
    bool has_spooled = binary_queue_finish(uploader->binaries, seconds);
    uploader->is_running = !await_end(uploader, fmax(end - seconds_now(), 0));
    if (!uploader->is_running)
        thread_join(&uploader->thread);
    spool_windows(uploader);
    AUTO_VECTOR spooled_files files = {0};
    measure_spool(uploader, &files);
    return has_spooled && !uploader->is_running;
}

void uploader_destroy(struct uploader *uploader)
{
    if (!uploader)
        return;
    binary_queue_destroy(uploader->binaries);
    VECTOR_EACH(object, &uploader->unspooled)
        window_object_deinit(object);
    VECTOR_DEINIT(&uploader->unspooled);
    warnings_deinit(&uploader->warnings);
    pthread_cond_destroy(&uploader->changed);
    pthread_mutex_destroy(&uploader->lock);
    free(uploader);
}
