/* Asks a role's source for credentials, once. No message shows a token, a key or a reply that may hold one. */
#pragma once

#include "fleet/store/s3/s3_profile.h"

/* The caller releases the credentials, also after an error. `may_pass` is set with one that is worth another attempt.
 */
MUST_USE struct error *s3_role_fetch(const struct s3_source *source, const struct store_options *options,
                                     const char *region, struct s3_credentials *credentials, bool *may_pass);
