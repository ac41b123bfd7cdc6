#include "fleet/agent/binary_queue.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "fleet/agent/cut_files.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    MOST_ARRIVALS = 256, /* each has two descriptors */
    MOST_OPEN_FILES = 512,
};

struct arrival {
    int descriptor, root;
    char *path;
    struct spooled_file note;
    uint32_t pid;
};

struct open_file {
    struct companion file;
    struct spooled_file note; /* of the binary that needs it */
};

struct binary_queue {
    struct spool spool;
    void (*announce)(void *context);
    void *context;
    struct thread thread;

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t changed;
    bool is_finishing, has_finished, has_refused;
    VECTOR(struct arrival) arrivals; /* only the thread removes any */
    VECTOR(struct open_file) open;
    struct warnings warnings;
};

static void warn(struct binary_queue *queue, struct error *warning)
{
    HOLD_LOCK(&queue->lock);
    warnings_add(&queue->warnings, warning);
}

/* The lock is held. */
static void remove_note_if_done(struct binary_queue *queue, const struct spooled_file *note)
{
    VECTOR_EACH(other, &queue->open)
        if (strcmp(other->note.name, note->name) == 0)
            return;
    if (*note->name)
        spool_remove(&queue->spool, note);
}

static void find_files(struct binary_queue *queue, struct arrival *arrival, companions *files)
{
    struct companion binary = companion_of(arrival->descriptor);
    struct error *flaw = binary_key_of(arrival->descriptor, arrival->path, &binary.key);
    if (flaw) {
        warn(queue, error_context(flaw, "a binary is not uploaded"));
        return;
    }
    arrival->descriptor = -1;
    binary.name = string_copy(arrival->path);
    VECTOR_PUSH(files, binary);
    AUTO_FREE char *root = arrival->root >= 0 ? string_format("/proc/self/fd/%d", arrival->root)
                           : arrival->pid     ? string_format("/proc/%u/root", arrival->pid)
                                              : NULL;
    AUTO_FREE char *path = string_format("%s%s", root ? root : "", arrival->path);
    struct companion_search search = {.root = root, .scratch = queue->spool.directory};
    CLEANUP(companions_deinit) companions found = {0};
    cut_files_watch();
    struct error *error = companions_find(binary.descriptor, path, &binary.key.id, &search, &found, NULL);
    /* That root is gone once the process has ended, but was often the agent's own. */
    search.root = NULL;
    if (arrival->pid && !error && !found.count)
        error = companions_find(binary.descriptor, arrival->path, &binary.key.id, &search, &found, NULL);
    if (cut_files_end_watch()) {
        error_destroy(error);
        error = error_detail(error_new("a file was cut short while it was read"),
                             "Supply it with 'hotfeed store add-binary'.");
    } else {
        VECTOR_APPEND(files, &found);
        found.count = 0;
    }
    warn(queue, error_context(error, "some debug info of %s is not uploaded", arrival->path));
}

static void close_arrival(struct arrival *arrival)
{
    close_descriptor_at(&arrival->descriptor);
    close_descriptor_at(&arrival->root);
    free(arrival->path);
}

static void keep_first(struct binary_queue *queue, struct arrival arrival)
{
    CLEANUP(companions_deinit) companions files = {0};
    find_files(queue, &arrival, &files);
    VECTOR_EACH(file, &files) {
        if (!spool_add_binary(&queue->spool, file, NULL))
            continue;
        close(file->descriptor);
        file->descriptor = -1;
    }
    HOLD_LOCK(&queue->lock);
    VECTOR_EACH(file, &files) {
        if (file->descriptor < 0)
            continue;
        VECTOR_PUSH(&queue->open, (struct open_file){*file, arrival.note});
        *file = (struct companion){.descriptor = -1};
    }
    remove_note_if_done(queue, &arrival.note);
    close_arrival(&arrival);
    memmove(queue->arrivals.items, queue->arrivals.items + 1, --queue->arrivals.count * sizeof arrival);
}

static bool await_arrival(struct binary_queue *queue, struct arrival *first)
{
    HOLD_LOCK(&queue->lock);
    while (!queue->arrivals.count && !queue->is_finishing)
        pthread_cond_wait(&queue->changed, &queue->lock);
    if (queue->arrivals.count) {
        *first = queue->arrivals.items[0];
        return true;
    }
    queue->has_finished = true;
    pthread_cond_broadcast(&queue->changed);
    return false;
}

static void *run_thread(void *context)
{
    struct binary_queue *queue = context;
    for (struct arrival first; await_arrival(queue, &first);) {
        keep_first(queue, first);
        queue->announce(queue->context);
    }
    return NULL;
}

struct binary_queue *binary_queue_create(struct spool spool, void (*announce)(void *context), void *context)
{
    struct binary_queue *queue = NEW(struct binary_queue);
    *queue = (struct binary_queue){.spool = spool, .announce = announce, .context = context};
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    return queue;
}

bool binary_queue_add(struct binary_queue *queue, struct offered_binary binary)
{
    struct arrival arrival = {binary.descriptor, binary.root, string_copy(binary.path),
                              spool_add_note(&queue->spool, &binary.id, binary.path), binary.pid};
    HOLD_LOCK(&queue->lock);
    bool has_room = queue->arrivals.count < MOST_ARRIVALS && queue->open.count < MOST_OPEN_FILES;
    if (!has_room && !queue->has_refused)
        warnings_add(&queue->warnings,
                     error_detail(error_new("%s is not uploaded: too many binaries are waiting", binary.path),
                                  "It is tried again when it or the agent next starts."));
    queue->has_refused = !has_room;
    if (has_room)
        VECTOR_PUSH(&queue->arrivals, arrival);
    else
        close_arrival(&arrival);
    pthread_cond_broadcast(&queue->changed);
    return has_room;
}

static void take_up_note(struct binary_queue *queue, const struct spooled_file *note)
{
    AUTO_FREE char *path = spool_read_note(&queue->spool, note);
    if (!path)
        return;
    int descriptor = file_is_regular(path) ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    struct binary_key key = {0};
    if (descriptor >= 0)
        error_destroy(binary_key_of(descriptor, path, &key));
    if (build_id_matches(&key.id, &note->key.id)) {
        binary_queue_add(queue, (struct offered_binary){descriptor, -1, path, note->key.id, 0});
        return;
    }
    close_descriptor_at(&descriptor);
    spool_remove(&queue->spool, note);
    warn(queue, error_detail(error_new("%s, build %s, did not get into the spool, and is no longer there", path,
                                       build_id_format(&note->key.id).text),
                             "Unless it still runs, supply it with 'hotfeed store add-binary'."));
}

/* The recording starts first, so some notes are this run's own. */
static bool has_arrived(struct binary_queue *queue, const struct spooled_file *note)
{
    HOLD_LOCK(&queue->lock);
    VECTOR_EACH(arrival, &queue->arrivals)
        if (strcmp(arrival->note.name, note->name) == 0)
            return true;
    return false;
}

struct error *binary_queue_start(struct binary_queue *queue)
{
    AUTO_VECTOR spooled_files files = {0};
    spool_list(&queue->spool, &files);
    VECTOR_EACH(file, &files)
        if (file->is_note && !has_arrived(queue, file))
            take_up_note(queue, file);
    int code = thread_start_without_signals(&queue->thread, run_thread, queue);
    return code ? error_from_errno(code, "cannot start the thread that spools binaries") : NULL;
}

static void close_file(struct open_file *open)
{
    close(open->file.descriptor);
    free(open->file.name);
}

/* The lock is held. */
static void remove_file(struct binary_queue *queue, size_t index)
{
    struct open_file removed = queue->open.items[index];
    queue->open.items[index] = queue->open.items[--queue->open.count];
    remove_note_if_done(queue, &removed.note);
    close_file(&removed);
}

bool binary_queue_peek(struct binary_queue *queue, size_t index, struct companion *file)
{
    HOLD_LOCK(&queue->lock);
    while (index < queue->open.count && companion_was_overwritten(&queue->open.items[index].file)) {
        warnings_add(&queue->warnings, error_detail(error_new("%s was overwritten before it could be uploaded",
                                                              queue->open.items[index].file.name),
                                                    "Supply the earlier build with 'hotfeed store add-binary'."));
        remove_file(queue, index);
    }
    if (index < queue->open.count)
        *file = queue->open.items[index].file;
    return index < queue->open.count;
}

void binary_queue_remove(struct binary_queue *queue, size_t index)
{
    HOLD_LOCK(&queue->lock);
    remove_file(queue, index);
}

size_t binary_queue_rescue(struct binary_queue *queue, struct spool_losses *dropped)
{
    HOLD_LOCK(&queue->lock);
    size_t count = 0;
    VECTOR_EACH(open, &queue->open)
        count += spool_add_binary(&queue->spool, &open->file, dropped);
    return count;
}

size_t binary_queue_report(struct binary_queue *queue, struct warnings *warnings)
{
    HOLD_LOCK(&queue->lock);
    warnings_absorb(warnings, &queue->warnings);
    return queue->arrivals.count + queue->open.count;
}

bool binary_queue_finish(struct binary_queue *queue, double seconds)
{
    uint64_t end = clock_nanoseconds(CLOCK_MONOTONIC) + (uint64_t)(seconds * 1e9);
    const struct timespec at = {(time_t)(end / SECOND_NS), (long)(end % SECOND_NS)};
    HOLD_LOCK(&queue->lock);
    queue->is_finishing = true;
    pthread_cond_broadcast(&queue->changed);
    while (queue->thread.runs && !queue->has_finished)
        if (pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &at) != 0)
            return false;
    thread_join(&queue->thread);
    return true;
}

void binary_queue_destroy(struct binary_queue *queue)
{
    VECTOR_EACH(arrival, &queue->arrivals)
        close_arrival(arrival);
    VECTOR_EACH(open, &queue->open)
        close_file(open);
    VECTOR_DEINIT(&queue->arrivals);
    VECTOR_DEINIT(&queue->open);
    warnings_deinit(&queue->warnings);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}
