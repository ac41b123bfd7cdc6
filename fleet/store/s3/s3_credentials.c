#include "fleet/store/s3/s3_credentials.h"

#include "base/text.h"

#include <string.h>

enum {
    SHORTEST_HIDDEN_PART = 8,
    LONGEST_QUOTE = 300,
};

#define BLANKS " \t\r\n"

char *s3_trimmed_copy(const char *text)
{
    text = text_or_empty(text);
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    return length ? string_copy_length(text, length) : NULL;
}

struct s3_credentials s3_credentials_of(const char *access_key, const char *secret_key, const char *session_token)
{
    return (struct s3_credentials){.access_key = s3_trimmed_copy(access_key),
                                   .secret_key = s3_trimmed_copy(secret_key),
                                   .session_token = s3_trimmed_copy(session_token)};
}

struct s3_credentials s3_credentials_copy(const struct s3_credentials *credentials)
{
    struct s3_credentials copy =
        s3_credentials_of(credentials->access_key, credentials->secret_key, credentials->session_token);
    copy.expiry = credentials->expiry;
    copy.is_of_role = credentials->is_of_role;
    return copy;
}

static bool fits_in_header(const char *text)
{
    for (; text && *text; text++)
        if ((uint8_t)*text <= ' ' || (uint8_t)*text > '~')
            return false;
    return true;
}

struct error *s3_credentials_check(const struct s3_credentials *credentials, const char *origin)
{
    if (!credentials->access_key || !credentials->secret_key)
        return error_new("%s lacks %s", origin,
                         credentials->access_key ? "AWS_SECRET_ACCESS_KEY" : "AWS_ACCESS_KEY_ID");
    if (!fits_in_header(credentials->access_key) || !fits_in_header(credentials->session_token))
        return error_new("the access key or session token in %s holds a blank or another stray character", origin);
    return NULL;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool s3_credentials_equal(const struct s3_credentials *a, const struct s3_credentials *b)
{
    return same_text(a->access_key, b->access_key) && same_text(a->secret_key, b->secret_key) &&
           same_text(a->session_token, b->session_token);
}

void s3_credentials_hide(const struct s3_credentials *credentials, char *text)
{
    AUTO_FREE char *original = string_copy(text);
    size_t length = strlen(text);
    const char *secrets[] = {credentials->secret_key, credentials->session_token};
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        size_t secret_length = secrets[i] ? strlen(secrets[i]) : 0;
        size_t part = MIN_OF(secret_length, SHORTEST_HIDDEN_PART);
        for (size_t at = 0; part && at + part <= length; at++)
            if (memmem(secrets[i], secret_length, original + at, part))
                memset(text + at, '*', part);
    }
}

char *s3_credentials_quote(const struct s3_credentials *credentials, const char *before, const char *text)
{
    AUTO_FREE char *copy = string_copy_length(text ? text : "", text ? strnlen(text, 2 * (size_t)LONGEST_QUOTE) : 0);
    s3_credentials_hide(credentials, copy);
    return string_format("%s%.*s", *copy ? before : "", LONGEST_QUOTE, copy);
}

void s3_credentials_deinit(struct s3_credentials *credentials)
{
    free(credentials->access_key);
    free(credentials->secret_key);
    free(credentials->session_token);
    *credentials = (struct s3_credentials){0};
}
