#include "convert/flow/producer.h"

#include "base/text.h"

#include <string.h>

enum {
    MOST_RELEASE = 99
};

/* The first word with a dot after its number. */
static unsigned first_release(const char *text)
{
    for (const char *space = strchr(text, ' '); space; space = strchr(space + 1, ' ')) {
        char *end = NULL;
        unsigned long major = strtoul(space + 1, &end, 10);
        if (*end == '.' && major > 0 && major <= MOST_RELEASE)
            return (unsigned)major;
    }
    return 0;
}

/* As in "GNU C++17 12.2.0 -O2". The assembler writes "GNU AS 2.40". */
unsigned gcc_release_of_producer(const char *producer)
{
    return text_starts_with(producer, "GNU ") && !text_starts_with(producer, "GNU AS ") ? first_release(producer) : 0;
}

/* As in "Debian clang version 19.1.7". rustc writes "clang LLVM (rustc version 1.80.0)". */
unsigned clang_release_of_producer(const char *producer)
{
    const char *name = strstr(producer, "clang version ");
    return name ? first_release(name) : 0;
}

static unsigned release_of_code(const struct hot_code *hot, unsigned (*release_of_producer)(const char *producer))
{
    uint64_t amounts[MOST_RELEASE + 1] = {0};
    unsigned most = 0;
    VECTOR_EACH(graph, &hot->graphs) {
        if (!graph->source)
            continue;
        unsigned release = release_of_producer(graph->source->producer);
        amounts[release] = add_saturating(amounts[release], graph->amount);
        most = amounts[release] > amounts[most] ? release : most;
    }
    return most;
}

unsigned gcc_release_of_code(const struct hot_code *hot)
{
    return release_of_code(hot, gcc_release_of_producer);
}

unsigned clang_release_of_code(const struct hot_code *hot)
{
    return release_of_code(hot, clang_release_of_producer);
}
