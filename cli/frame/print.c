#include "cli/frame/print.h"

#include "base/text.h"

#include <stdio.h>

static void print_line(FILE *stream, const char *prefix, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    text_append_line(&line, "%s%s", prefix, text);
    fwrite(line.items, 1, line.count, stream);
}

#define PRINT_FORMATTED(stream, prefix, format)                                                                        \
    va_list arguments;                                                                                                 \
    va_start(arguments, format);                                                                                       \
    AUTO_FREE char *text = string_format_list(format, arguments);                                                      \
    va_end(arguments);                                                                                                 \
    print_line(stream, prefix, text)

void print_result(const char *format, ...)
{
    PRINT_FORMATTED(stdout, "", format);
}

void print_note(const char *format, ...)
{
    PRINT_FORMATTED(stderr, "hotfeed: ", format);
}

void print_detail(const char *format, ...)
{
    PRINT_FORMATTED(stderr, "  ", format);
}

static void print_problem(const char *prefix, const struct error *error)
{
    print_line(stderr, prefix, error->message);
    VECTOR_EACH(line, &error->details)
        print_line(stderr, "  ", *line);
}

int print_failure(struct error *error, int status)
{
    print_problem("hotfeed: error: ", error);
    error_destroy(error);
    return status;
}

void print_warnings(struct warnings *warnings)
{
    VECTOR_EACH(warning, &warnings->list)
        print_problem("hotfeed: warning: ", *warning);
    VECTOR_EACH(note, &warnings->notes)
        print_problem("hotfeed: ", *note);
    warnings_deinit(warnings);
}
