/* One set of keys, and keeping its secrets out of messages. */
#pragma once

#include "base/error.h"

struct s3_credentials {
    char *access_key, *secret_key;
    char *session_token; /* NULL if there is none */
    uint64_t expiry;     /* in nanoseconds since 1970; 0 if none is known */
    bool is_of_role;
};

/* Copies the texts without the blanks around them. What is then empty counts as absent. */
struct s3_credentials s3_credentials_of(const char *access_key, const char *secret_key, const char *session_token);
struct s3_credentials s3_credentials_copy(const struct s3_credentials *credentials);
/* Whether a request could carry them. `origin` is where they come from, for the message. */
MUST_USE struct error *s3_credentials_check(const struct s3_credentials *credentials, const char *origin);
bool s3_credentials_equal(const struct s3_credentials *a, const struct s3_credentials *b);
/* Overwrites with stars whatever in the text repeats a secret, or a good part of one. */
void s3_credentials_hide(const struct s3_credentials *credentials, char *text);
/* The start of a service's text, which may repeat parts of a request, fit for a message. Empty if the text is. */
char *s3_credentials_quote(const struct s3_credentials *credentials, const char *before, const char *text);
void s3_credentials_deinit(struct s3_credentials *credentials);
/* A value that was filled from a file often ends in a line feed. NULL if nothing else is there. */
char *s3_trimmed_copy(const char *text);
