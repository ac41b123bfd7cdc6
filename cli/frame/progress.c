#include "cli/frame/progress.h"

#include "base/file.h"
#include "base/text.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum {
    TICKS_PER_SECOND = 4,
    QUIET_TICKS = 2,
    USUAL_COLUMNS = 80,
    NANOSECONDS = 1000000000,
};

static const char ERASE_LINE[] = "\r\033[K";

/* A thread draws, so that the line moves also while the work has nothing to report. */
static struct {
    bool running;
    pthread_t thread;
    sem_t stop;
    struct buffer task;
    _Atomic uint64_t done, total;
} progress;

/* A job in the background must not draw over what the user is typing. tcgetpgrp() fails on others' terminals. */
static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* A line that wraps could not be erased. */
static void cut_to_width(struct buffer *line)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    size_t most = strlen(ERASE_LINE) + (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1;
    if (line->count <= most)
        return;
    for (line->count = most; (line->items[line->count] & 0xc0) == 0x80;) /* inside a UTF-8 character */
        line->count--;
}

static void draw(unsigned seconds)
{
    uint64_t done = progress.done, total = progress.total;
    AUTO_FREE char *amount = total  ? string_format(", %.0f%%", 100.0 * (double)MIN_OF(done, total) / (double)total)
                             : done ? string_format(", %.1f MB", (double)done / 1e6)
                                    : string_copy("");
    AUTO_FREE char *start = string_format("%shotfeed: [%u s%s] ", ERASE_LINE, seconds, amount);
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_text(&line, start);
    buffer_append(&line, progress.task.items, progress.task.count);
    cut_to_width(&line);
    (void)file_write_all(STDERR_FILENO, line.items, line.count);
}

static bool wait_for_tick(void)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += NANOSECONDS / TICKS_PER_SECOND;
    until.tv_sec += until.tv_nsec / NANOSECONDS;
    until.tv_nsec %= NANOSECONDS;
    return sem_timedwait(&progress.stop, &until) != 0;
}

static void *keep_drawing(void *unused)
{
    bool drawn = false;
    for (unsigned ticks = 1; wait_for_tick(); ticks++) {
        if (ticks >= QUIET_TICKS && !is_in_background()) {
            draw(ticks / TICKS_PER_SECOND);
            drawn = true;
        }
    }
    if (drawn && !is_in_background())
        (void)file_write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
    return unused;
}

void progress_begin(const char *verb, const char *name)
{
    progress_end();
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return;
    AUTO_FREE char *task = string_format("%s %s", verb, name);
    text_append_printable(&progress.task, task);
    progress_set_bytes(0, 0);
    sem_init(&progress.stop, 0, 0);
    progress.running = pthread_create(&progress.thread, NULL, keep_drawing, NULL) == 0;
}

void progress_set_bytes(uint64_t done, uint64_t total)
{
    progress.done = done;
    progress.total = total;
}

void progress_end(void)
{
    if (progress.running) {
        sem_post(&progress.stop);
        pthread_join(progress.thread, NULL);
        sem_destroy(&progress.stop);
        progress.running = false;
    }
    buffer_deinit(&progress.task);
}

const struct listener terminal_listener = {progress_begin, progress_set_bytes, progress_end};
