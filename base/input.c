#include "base/input.h"

#include "base/input_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
#ifdef HOTFEED_FUZZ
    WINDOW_SIZE = 512, /* so that small inputs cross its edge */
#else
    WINDOW_SIZE = 256 * 1024,
#endif
    LEAST_ROOM = WINDOW_SIZE / 4,
    BYTES_TO_FIND_LINE_FEED = 64 * 1024,
};

/* A window onto a filter, else a descriptor, else memory. */
struct input {
    char *name;
    struct input_filter *filter;
    int descriptor;
    bool owns_descriptor;
    struct byte_span memory;
    input_watcher *watcher;
    uint64_t bytes_read, file_size;

    uint8_t *window;
    size_t start, end, capacity; /* there is always a spare byte at `end`, for the last line's NUL */
    bool ended, is_text, lines_end_in_return, line_was_open;
};

static struct error *read_descriptor(const struct input *input, uint8_t *bytes, size_t room, size_t *size)
{
    ssize_t result;
    while ((result = read(input->descriptor, bytes, room)) < 0) {
        if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = input->descriptor, .events = POLLIN}, 1, -1);
        else if (errno == EISDIR)
            return error_detail(error_new("%s is a directory", input->name), "Name a file in it.");
        else if (errno != EINTR)
            return error_from_errno(errno, "cannot read %s", input->name);
    }
    *size = (size_t)result;
    return NULL;
}

static size_t read_memory(struct byte_span *memory, uint8_t *bytes, size_t room)
{
    size_t size = MIN_OF(room, memory->size);
    if (size) {
        memcpy(bytes, memory->bytes, size);
        *memory = (struct byte_span){memory->bytes + size, memory->size - size};
    }
    return size;
}

static struct error *read_source(struct input *input, uint8_t *bytes, size_t room, size_t *size)
{
    if (input->filter)
        TRY(input->filter->read(input->filter, bytes, room, size));
    else if (input->descriptor >= 0)
        TRY(read_descriptor(input, bytes, room, size));
    else
        *size = read_memory(&input->memory, bytes, room);
    input->bytes_read += *size;
    if (input->watcher)
        input->watcher(input->bytes_read, input->file_size);
    input->ended = *size == 0;
    return NULL;
}

/* Bytes keep their stream position's alignment, so that records can be read in place. */
static void make_room(struct input *input)
{
    if (input->capacity - input->end >= LEAST_ROOM)
        return;
    size_t shift = input->start & ~(size_t)7;
    if (shift)
        memmove(input->window, input->window + shift, input->end - shift);
    input->start -= shift;
    input->end -= shift;
    if (input->capacity - input->end < MAX_OF(LEAST_ROOM, input->capacity / 4))
        input->window = vector_grow(input->window, &input->capacity, WINDOW_SIZE, 1);
}

static struct error *read_more(struct input *input)
{
    if (input->filter && input->end - input->start > INPUT_MOST_PEEKED)
        return error_detail(error_new("%s expands to more than %d MiB", input->name, INPUT_MOST_PEEKED >> 20),
                            "If it really is that large, decompress it first.");
    make_room(input);
    uint8_t *bytes = input->window + input->end;
    size_t room = MIN_OF(input->capacity - input->end - 1, WINDOW_SIZE), size = 0;
    TRY(read_source(input, bytes, room, &size));
    input->end += size;
    return NULL;
}

struct error *input_peek(struct input *input, size_t wanted, struct byte_span *span)
{
    while (input->end - input->start < wanted && !input->ended)
        TRY(read_more(input));
    *span = (struct byte_span){input->window + input->start, input->end - input->start};
    return NULL;
}

void input_advance(struct input *input, size_t size)
{
    input->start += MIN_OF(size, input->end - input->start);
}

struct error *input_read(struct input *input, void *bytes, size_t room, size_t *size)
{
    *size = 0;
    /* Filters count on having some room, so small reads go through the window. */
    if (input->start == input->end && !input->ended && room >= LEAST_ROOM)
        return read_source(input, bytes, room, size);
    struct byte_span span;
    TRY(input_peek(input, 1, &span));
    *size = read_memory(&span, bytes, room);
    input_advance(input, *size);
    return NULL;
}

static struct input with_window(const char *name, struct input input)
{
    input.name = string_copy(name);
    input.window = vector_grow(NULL, &input.capacity, WINDOW_SIZE, 1);
    return input;
}

/* What the input was becomes the filter's source. */
static void add_filter(struct input *input, struct input_filter *filter)
{
    if (!filter)
        return;
    filter->source = memory_copy(input, sizeof *input);
    *input = with_window(input->name, (struct input){.filter = filter, .descriptor = -1});
}

static struct error *start_reading(struct input *input)
{
    struct byte_span start;
    TRY(input_peek(input, sizeof(uint32_t), &start));
    add_filter(input, input_filter_decompress(start));
    TRY(input_peek(input, 1, &start));
    if (start.size)
        return NULL;
    if (input_was_cut(input))
        return error_detail(error_new("%s is cut short: its compressed data ends before any content", input->name),
                            "Copy the file again.");
    return error_detail(error_new("%s is empty", input->name), "Check that the command that wrote it succeeded.");
}

static struct error *create(const char *name, struct input source, struct input **input)
{
    source = with_window(name, source);
    *input = memory_copy(&source, sizeof source);
    struct error *error = start_reading(*input);
    if (error) {
        input_destroy(*input);
        *input = NULL;
    }
    return error;
}

struct error *input_open(const char *path, struct input **input)
{
    *input = NULL;
    if (strcmp(path, "-") == 0)
        return create("standard input", (struct input){.descriptor = STDIN_FILENO}, input);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_from_errno(errno, "cannot open %s", path);
    return create(path, (struct input){.descriptor = descriptor, .owns_descriptor = true}, input);
}

struct error *input_open_memory(const char *name, const void *bytes, size_t size, struct input **input)
{
    return create(name, (struct input){.descriptor = -1, .memory = {bytes, size}}, input);
}

struct error *input_open_filter(struct input_filter *filter, struct input **input)
{
    return create(filter->source->name, (struct input){.filter = filter, .descriptor = -1}, input);
}

void input_destroy(struct input *input)
{
    if (!input)
        return;
    if (input->filter) {
        if (input->filter->release)
            input->filter->release(input->filter);
        if (!input->filter->borrows_source)
            input_destroy(input->filter->source);
        free(input->filter);
    }
    if (input->owns_descriptor)
        close(input->descriptor);
    free(input->window);
    free(input->name);
    free(input);
}

void input_watch(struct input *input, input_watcher *watcher)
{
    while (input->filter)
        input = input->filter->source;
    struct stat status;
    if (input->descriptor >= 0 && fstat(input->descriptor, &status) == 0 && S_ISREG(status.st_mode))
        input->file_size = (uint64_t)status.st_size;
    input->watcher = watcher;
}

const char *input_name(const struct input *input)
{
    return input->name;
}

bool input_was_cut(const struct input *input)
{
    return input->filter && (input->filter->cut || input_was_cut(input->filter->source));
}

bool input_expands_too_far(const struct input *input, uint64_t unpacked)
{
    while (input->filter)
        input = input->filter->source;
    return unpacked > INPUT_UNCHECKED_BYTES && unpacked / INPUT_MOST_EXPANSION > input->bytes_read;
}

struct error *input_decode_text(struct input *input)
{
    if (input->is_text)
        return NULL;
    struct byte_span start;
    TRY(input_peek(input, 2, &start));
    add_filter(input, input_filter_utf16(start));
    input->is_text = true;
    TRY(input_peek(input, 3, &start));
    if (start.size >= 3 && memcmp(start.bytes, "\xef\xbb\xbf", 3) == 0)
        input_advance(input, 3);
    if (!memchr(start.bytes, '\n', start.size))
        TRY(input_peek(input, BYTES_TO_FIND_LINE_FEED, &start));
    input->lines_end_in_return = !memchr(start.bytes, '\n', start.size) && memchr(start.bytes, '\r', start.size);
    return NULL;
}

struct error *input_line(struct input *input, char **line, size_t *length)
{
    *line = NULL;
    *length = 0;
    struct byte_span span;
    const uint8_t *feed = NULL;
    size_t size = 0;
    while (!feed) {
        TRY(input_peek(input, size + 1, &span));
        if (span.size == size)
            break;
        feed = memchr(span.bytes + size, input->lines_end_in_return ? '\r' : '\n', span.size - size);
        size = feed ? (size_t)(feed - span.bytes) : span.size;
        if (size > INPUT_LONGEST_LINE)
            return error_detail(error_new("%s has a line longer than %d MiB", input->name, INPUT_LONGEST_LINE >> 20),
                                "It is probably not text. Check that it is the file you meant.");
    }
    if (span.size == 0)
        return NULL;
    *line = (char *)input->window + input->start;
    input_advance(input, size + 1);
    input->line_was_open = !feed;
    while (size && (*line)[size - 1] == '\r')
        size--;
    (*line)[size] = 0;
    *length = size;
    return NULL;
}

bool input_line_was_open(const struct input *input)
{
    return input->line_was_open;
}
