/* Reads every object of a store to its end, and finds what is damaged or missing. */
#pragma once

#include "fleet/upkeep/survey.h"

struct verify_damage {
    char *key;
    struct error *error; /* with system_code ENOTSUP if the object is of a newer version */
};

typedef VECTOR(struct verify_damage) verify_damages;

/* All zeros is empty. */
struct verification {
    uint64_t objects, bytes; /* that were read */
    verify_damages damaged;
    string_vector foreign; /* keys that hotfeed did not write */
    struct survey survey;  /* only its builds count: a damaged binary is a missing one */
};

/* `service` may be NULL for all. `scratch` is a directory for one binary at a time. Fails only if the store does. */
MUST_USE struct error *verify_store(struct store *store, const char *service, size_t jobs, const char *scratch,
                                    struct verification *result);
/* An error if an object is damaged or a binary is missing. */
MUST_USE struct error *verification_judge(const struct verification *result, struct warnings *warnings);
void verification_deinit(struct verification *result);
