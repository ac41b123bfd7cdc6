/* Settings and credentials, from the options or else from Amazon's credentials and config files. */
#pragma once

#include "fleet/store/store.h"

struct s3_credentials {
    char *access_key, *secret_key;
    char *session_token; /* NULL if there is none */
};

/*
 * The value of a setting in a file's text, or NULL if it is absent or empty. The caller frees it.
 * A setting that is indented under another is named as in "s3.endpoint_url".
 */
char *s3_profile_find(const char *text, const char *section, const char *name);
/* Either is NULL if nothing sets it. The caller frees them, also after an error. */
MUST_USE struct error *s3_profile_locate(const struct store_options *options, char **endpoint, char **region);
/* Reads the files anew. After an error, *credentials is as it was. */
MUST_USE struct error *s3_credentials_load(const struct store_options *options, struct s3_credentials *credentials);
struct s3_credentials s3_credentials_copy(const struct s3_credentials *credentials);
bool s3_credentials_equal(const struct s3_credentials *a, const struct s3_credentials *b);
/* Overwrites with stars whatever in the text repeats a secret, or a good part of one. */
void s3_credentials_hide(const struct s3_credentials *credentials, char *text);
void s3_credentials_deinit(struct s3_credentials *credentials);
