/* Where the recorded binaries come from: this machine or a store. All that follows from that is answered here. */
#pragma once

#include "binary/binary.h"
#include "binary/held_files.h"
#include "counts/counts.h"
#include "profile/profile.h"

/* When a binary was sampled, in nanoseconds since 1970. */
struct build_debut {
    uint64_t hash, unused_key; /* of the build ID */
    uint64_t hour;             /* the start of the first */
    uint64_t first, last;      /* these settle ties; compaction widens them to all that a host did in the hour */
    struct build_id_text id;
};

typedef MAP(struct build_debut) build_debuts;

/* All zeros is the files of this machine. All is borrowed. */
struct binary_source {
    const struct held_files *held; /* the binaries that ran, if they were kept open or fetched */
    const build_debuts *debuts;    /* only a store has them, and its binaries are then all in `held` */
    /* Or NULL. Puts the marks that a store has of a build into an empty profile. */
    struct error *(*read_marks)(void *context, const struct build_id *id, struct profile *marked,
                                struct warnings *warnings);
    void *context;
};

/* A store holds many builds of one program, and what is made of it must not depend on the files of this machine. */
static inline bool binary_source_is_store(const struct binary_source *source)
{
    return source->debuts;
}

/* Whether they are one file or, in a store, builds of one: there, the file name tells. Either may be NULL. */
bool binary_source_joins(const struct binary_source *source, const struct module *a, const struct module *b);
/* All zeros if a store has not seen the build. */
struct build_debut binary_source_debut(const struct binary_source *source, const struct module *build);
/* Appends the path, and the build where paths do not tell builds apart. */
void binary_source_describe(const struct binary_source *source, const struct binary *binary, struct buffer *text);
/* How to supply a binary whose recorded copy is stripped. */
const char *binary_source_remedy(const struct binary_source *source);
