/*
 * The credentials to sign with now. Keys in files are reread each time, and a role's are renewed before they expire.
 * The first kind of source that gives credentials is kept, so that a file that is being replaced changes no identity.
 * Safe across threads.
 */
#pragma once

#include "fleet/store/s3/s3_credentials.h"
#include "fleet/store/store.h"

struct s3_keyring;

/* Contacts nobody. The options and the region are borrowed. */
struct s3_keyring *s3_keyring_create(const struct store_options *options, const char *region);
/* Fails only if there are none that are still valid. The error's system_code is ENOKEY. */
MUST_USE struct error *s3_keyring_get(struct s3_keyring *keyring, struct s3_credentials *credentials, bool *may_pass);
/* The service did not take these. They are renewed before their next use, and serve on unless they have expired. */
void s3_keyring_doubt(struct s3_keyring *keyring, const struct s3_credentials *used, bool have_expired);
/* Of renewals that failed while the credentials still served: one until a renewal works. */
void s3_keyring_take_warnings(struct s3_keyring *keyring, struct warnings *warnings);
void s3_keyring_destroy(struct s3_keyring *keyring);
