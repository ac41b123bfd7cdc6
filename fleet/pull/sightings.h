/*
 * When each build first ran, which decides which is the newest. One host whose clock is behind must not make a new
 * build the oldest, so an hour counts only if the store's clock or a second host bears it out.
 */
#pragma once

#include "convert/select/binary_source.h"

struct sighting {
    uint64_t hour;
    const char *host;    /* NULL if there is no sighting */
    uint64_t start, end; /* of the build's windows in one entry */
};

struct build_sightings {
    uint64_t hash, unused_key;
    struct build_id_text id;
    struct sighting first, second; /* by different hosts */
    struct sighting confirmed;     /* the first that the store bears out */
    uint64_t last;
};

/* All zeros is empty. */
struct sightings {
    MAP(struct build_sightings) builds;
    struct interner hosts;
};

void sightings_add(struct sightings *all, const struct build_id *id, struct sighting sighting, bool is_confirmed);
void sightings_absorb(struct sightings *all, const struct sightings *other);
/* Fills `debuts`, and names the hosts whose word was not taken against the store's. */
void sightings_settle(struct sightings *all, build_debuts *debuts, struct warnings *warnings);
void sightings_deinit(struct sightings *all);
