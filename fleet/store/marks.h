/*
 * The marks of a build, which 'store add-binary' takes while its source is at hand. They lie in marks/BUILD_ID/ID,
 * where releases that do not know them never look. docs/formats.md has their layout.
 */
#pragma once

#include "base/build_id.h"
#include "fleet/store/store.h"
#include "profile/profile.h"

#define MARKS_PREFIX "marks/"

/* Stores the two kinds of marks that the profile holds. Needs no right but to write. */
MUST_USE struct error *marks_put(struct store *store, const struct build_id *id, const struct profile *marked);
/* Into an empty profile, which stays so if there are none. Damage is an error with system_code EBADMSG. */
MUST_USE struct error *marks_get(struct store *store, const struct build_id *id, struct profile *marked);
/* The same for one object. */
MUST_USE struct error *marks_get_object(struct store *store, const char *key, struct profile *marked);
/* False for a key that is not one of marks. */
bool marks_key_parse(const char *key, struct build_id *id);
