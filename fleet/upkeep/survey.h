/* What a store holds: its services, with their builds and periods, and its binaries. */
#pragma once

#include "base/interner.h"
#include "fleet/store/binaries.h"
#include "fleet/store/catalog.h"
#include "fleet/upkeep/complete_builds.h"

/* What the store has of one build. Each is better than the one before it. */
enum binary_state {
    BINARY_MISSING,
    BINARY_WITHOUT_DEBUG_INFO, /* or without some of it */
    BINARY_WITH_DEBUG_INFO,
};

/* A sampled file, system libraries aside. */
struct survey_build {
    const char *path;
    struct build_id id;
    bool is_program;
    uint64_t samples;
    struct time_range seen;
    enum binary_state binary;
    const char *reason; /* why the store's copy is of no use, where the state does not say it all; or NULL */
};

/* All zeros is empty. */
struct survey_service {
    const char *name;
    uint64_t objects, bytes, windows, samples;
    struct interner hosts, sources, texts;
    VECTOR(struct survey_build) builds;
    VECTOR(struct time_range) periods; /* stretches of time that have windows; sorted and apart once finished */
};

struct survey_binary {
    struct binary_key key;
    uint64_t size;
};

/* All zeros is empty. */
struct survey {
    VECTOR(struct survey_service) services;
    VECTOR(struct survey_binary) binaries;
    struct interner sound_keys; /* of the binaries that were read to judge the builds */
};

/*
 * Reads each window once. `service` may be NULL for all. Damaged objects are left out, with a warning. Complete builds
 * are remembered in the folder `cache`, unless that is NULL.
 */
MUST_USE struct error *survey_store(struct store *store, const char *service, struct time_range range, size_t jobs,
                                    const char *scratch, const char *cache, struct survey *survey,
                                    struct warnings *warnings);
void survey_deinit(struct survey *survey);

/* The parts of that, for a caller that reads the objects itself. */
void survey_add_entry(struct survey_service *service, const struct counts_entry *entry, const struct counts *counts);
/* Adds `part` and leaves it empty. */
void survey_absorb(struct survey_service *service, struct survey_service *part);
void survey_service_deinit(struct survey_service *service);
/* Takes the service over, and sorts its lists. */
void survey_add_service(struct survey *survey, const char *name, struct survey_service *service);
/* Gives each build its state. Unless it is known, it is fetched into the folder `scratch` and opened as by `pull`. */
MUST_USE struct error *survey_judge_builds(struct store *store, size_t jobs, const char *scratch,
                                           const struct complete_builds *known, struct survey *survey);
