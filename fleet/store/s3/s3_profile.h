/* Settings and the source of credentials, from the options or else from Amazon's credentials and config files. */
#pragma once

#include "fleet/store/s3/s3_credentials.h"
#include "fleet/store/store.h"

enum source_kind {
    SOURCE_KEYS,
    SOURCE_WEB_IDENTITY,
    SOURCE_PROCESS,
    SOURCE_CONTAINER,
    SOURCE_INSTANCE,
};

struct s3_source {
    enum source_kind kind;
    struct s3_credentials keys;
    char *token_file, *role, *session_name, *sts_endpoint; /* of a web identity; the last two may be NULL */
    char *command;                                         /* of a process */
};

/*
 * The value of a setting in a file's text, or NULL if it is absent or empty. The caller frees it.
 * A setting that is indented under another is named as in "s3.endpoint_url".
 */
char *s3_profile_find(const char *text, const char *section, const char *name);
/* Either is NULL if nothing sets it. The caller frees them, also after an error. */
MUST_USE struct error *s3_profile_locate(const struct store_options *options, char **endpoint, char **region);
/* Reads the files anew, and chooses in the order of Amazon's tools. The caller releases the source, also after an
 * error. */
MUST_USE struct error *s3_profile_choose_source(const struct store_options *options, struct s3_source *source);
void s3_source_deinit(struct s3_source *source);
/* `variable` names the file in messages. The caller frees the token. */
MUST_USE struct error *s3_profile_read_token(const char *path, const char *variable, char **token);
