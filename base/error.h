/* Errors are returned objects, NULL for success. The first line says what happened; later ones why, and what to do. */
#pragma once

#include "base/macros.h"
#include "base/vector.h"

struct error {
    char *message;
    string_vector details; /* owned lines, printed indented under the message */
    int system_code;       /* the errno behind it, or 0 */
};

#define RETURNS_ERROR __attribute__((warn_unused_result, returns_nonnull))

RETURNS_ERROR struct error *error_new(const char *format, ...) PRINTF_LIKE(1);
/* Appends ": " and the system's text for the code. */
RETURNS_ERROR struct error *error_from_errno(int code, const char *format, ...) PRINTF_LIKE(2);
/* Adds a line of cause or remedy. Returns the same error, and passes NULL through. */
struct error *error_detail(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts "context: " before the message. Returns the same error, and passes NULL through. */
struct error *error_context(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_destroy(struct error *error);
/* Destroys an error that says that something does not exist. Any other is left. */
bool error_take_if_gone(struct error *error);

#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        struct error *try_error = (call);                                                                              \
        if (try_error)                                                                                                 \
            return try_error;                                                                                          \
    } while (0)

/* Problems that did not stop the work. They have the form of errors, and cli/ prints them. */
struct warnings {
    VECTOR(struct error *) list;
    VECTOR(struct error *) notes; /* what the user should know, though nothing is wrong */
};

/* Takes the error over. A repeat of an earlier message is dropped, and so is everything if warnings is NULL. */
void warnings_add(struct warnings *warnings, struct error *warning);
/* Takes the note over. */
void warnings_note(struct warnings *warnings, struct error *note);
/* Takes over the warnings of `other`, but not its notes. */
void warnings_absorb(struct warnings *warnings, struct warnings *other);
void warnings_deinit(struct warnings *warnings);
