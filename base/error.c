#include "base/error.h"

#include <errno.h>
#include <string.h>

#define FORMAT_ARGUMENTS(text, format)                                                                                 \
    do {                                                                                                               \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        (text) = string_format_list(format, arguments);                                                                \
        va_end(arguments);                                                                                             \
    } while (0)

struct error *error_new(const char *format, ...)
{
    struct error *error = NEW(struct error);
    FORMAT_ARGUMENTS(error->message, format);
    return error;
}

struct error *error_from_errno(int code, const char *format, ...)
{
    AUTO_FREE char *what = NULL;
    FORMAT_ARGUMENTS(what, format);
    char reason[128];
    struct error *error = error_new("%s: %s", what, strerror_r(code, reason, sizeof reason));
    error->system_code = code;
    return error;
}

struct error *error_detail(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    char *line = NULL;
    FORMAT_ARGUMENTS(line, format);
    VECTOR_PUSH(&error->details, line);
    return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO_FREE char *context = NULL;
    FORMAT_ARGUMENTS(context, format);
    AUTO_FREE char *old = error->message;
    error->message = string_format("%s: %s", context, old);
    return error;
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    string_vector_deinit(&error->details);
    free(error->message);
    free(error);
}

void warnings_add(struct warnings *warnings, struct error *warning)
{
    if (!warning)
        return;
    bool wanted = warnings != NULL;
    for (size_t i = 0; wanted && i < warnings->list.count; i++)
        wanted = strcmp(warnings->list.items[i]->message, warning->message) != 0;
    if (wanted)
        VECTOR_PUSH(&warnings->list, warning);
    else
        error_destroy(warning);
}

void warnings_note(struct warnings *warnings, struct error *note)
{
    VECTOR_PUSH(&warnings->notes, note);
}

void warnings_absorb(struct warnings *warnings, struct warnings *other)
{
    VECTOR_EACH(warning, &other->list)
        warnings_add(warnings, *warning);
    VECTOR_DEINIT(&other->list);
}

void warnings_deinit(struct warnings *warnings)
{
    VECTOR_EACH(note, &warnings->notes)
        error_destroy(*note);
    VECTOR_DEINIT(&warnings->notes);
    VECTOR_EACH(warning, &warnings->list)
        error_destroy(*warning);
    VECTOR_DEINIT(&warnings->list);
}

bool error_take_if_gone(struct error *error)
{
    if (!error || error->system_code != ENOENT)
        return false;
    error_destroy(error);
    return true;
}
