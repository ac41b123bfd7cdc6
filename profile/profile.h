/* The profile: the tree of functions, lines and inlined calls that compilers read. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/interner.h"
#include "profile/consumer.h"

/* Readers refuse deeper trees, so code may recurse over one. */
enum {
    PROFILE_MOST_INLINE_DEPTH = 1000
};

enum profile_kind {
    PROFILE_LINES,
    PROFILE_PROBES,
    PROFILE_FLOW_SENSITIVE,
};

enum profile_contexts {
    CONTEXTS_NONE,
    CONTEXTS_FLAT,       /* a function has one profile for each chain of callers, and nothing inlined */
    CONTEXTS_PREINLINED, /* contexts are nested as inlined calls, and their attributes say which to inline */
};

enum {
    ATTRIBUTE_WAS_INLINED = 1,
    ATTRIBUTE_SHOULD_BE_INLINED = 2,
    ATTRIBUTE_ALSO_IN_BASE = 4,
};

/* A line, counted from the function's declaration, or a probe's number. */
struct location {
    uint32_t offset, discriminator;
};

/* A caller in a context, and where it makes the call. */
struct context_frame {
    const char *name;
    struct location at;
};

struct call_target {
    const char *name;
    uint64_t count;
};

struct profile_line {
    struct location at;
    uint64_t count;
    VECTOR(struct call_target) targets; /* in no order */
};

struct inlined_call {
    struct location at;
    struct function_profile *callee;
};

struct function_profile {
    const char *name;
    const char *file; /* the base name of its source, for GCC; or NULL */
    uint64_t total, head;
    uint64_t checksum; /* of its control flow, in a probe profile */
    uint32_t attributes;
    const struct context_frame *callers; /* of a flat context, outermost first */
    size_t caller_count;
    VECTOR(struct profile_line) lines;   /* sorted by location */
    VECTOR(struct inlined_call) inlined; /* sorted by location, then name */
};

struct function_by_name {
    uint64_t name, callers;
    struct function_profile *function;
};

enum correction {
    CORRECTION_UNKNOWN,
    CORRECTION_NONE,
    CORRECTION_MADE,
};

/* How a profile was made, which its counts do not show. All zeros is unknown, as for text and other tools' files. */
struct profile_facts {
    uint64_t samples;           /* that it stands on */
    bool from_stacks;           /* they are branch stacks, each of which counts for many lines */
    enum correction correction; /* of GCC's counts */
};

/* All zeros is an empty line profile. Every name in it is interned in `names`. */
struct profile {
    enum profile_kind kind;
    enum profile_contexts contexts;
    bool has_flow_sensitive_probes; /* discriminators tell the copies of a probe apart */
    bool is_partial;                /* code without samples is unknown, not cold */
    bool has_md5_names;             /* each name is a hash, in decimal */
    bool has_uniq_names;            /* needed with hashes, which hide the .__uniq. suffix */
    enum consumer consumer;
    struct profile_facts facts;
    bool needs_rewriting;   /* its file was in a dialect of that format that no GCC reads */
    bool had_vtable_counts; /* in its file; they are not kept */
    VECTOR(struct function_profile *) functions;
    string_list symbols;         /* the symbol list: functions with code, sampled or not */
    struct buffer source_marks;  /* see source_marks.h */
    struct buffer program_marks; /* see program_marks.h */
    struct interner names, caller_chains;
    MAP(struct function_by_name) by_name;
};

/* These find or add, and copy the name. A line moves when its function gets another. */
struct function_profile *profile_function(struct profile *profile, const char *name);
struct function_profile *profile_context(struct profile *profile, const struct context_frame *callers, size_t count,
                                         const char *name);
/* The same, and faster, for callers whose names are the profile's own copies. */
struct function_profile *profile_own_context(struct profile *profile, const struct context_frame *callers, size_t count,
                                             const char *name);
struct function_profile *profile_inlined(struct profile *profile, struct function_profile *caller, struct location at,
                                         const char *name);
struct profile_line *profile_line(struct function_profile *function, struct location at);
struct call_target *profile_target(struct profile *profile, struct profile_line *line, const char *name);

/*
 * For readers, whose input may come in any order: these two add at the end without looking. profile_sort() must follow
 * before any other use, and joins what was added twice.
 */
struct profile_line *profile_append_line(struct function_profile *function, struct location at);
struct function_profile *profile_append_inlined(struct profile *profile, struct function_profile *caller,
                                                struct location at, const char *name);
/* False if that would give a line more than `most_targets`; the profile is then good only for profile_deinit(). */
MUST_USE bool profile_sort(struct profile *profile, size_t most_targets);

/* NULL if there is none. */
struct function_profile *profile_find(const struct profile *profile, const char *name);
struct profile_line *profile_find_line(const struct function_profile *function, struct location at);
/* Of a function without callers. Does nothing if there is none, or if the new name is taken. */
void profile_rename(struct profile *profile, const char *name, const char *new_name);
/* Takes out the inlined calls, at every depth, of the functions whose names are unwanted. Totals stay as they were. */
void profile_drop_inlined(struct function_profile *function,
                          bool (*is_unwanted)(const struct function_profile *callee, const void *context),
                          const void *context);
/* Adds the symbol list and the flags of `other`. A profile without functions also takes its kind. */
void profile_add_properties(struct profile *profile, const struct profile *other);
/* A line ran at least as often as it made calls. That matters since a stack's oldest call has no range before it. */
void profile_line_raise_to_calls(struct profile_line *line);
/* Rounds, and saturates. */
void profile_add_weighted(uint64_t *sum, uint64_t count, double weight);
/* Adds each count of `other`, times `weight` and rounded. */
void profile_add(struct profile *profile, const struct profile *other, double weight);
/* The same for one function and all that is inlined into it. `other` may belong to any profile. */
void profile_add_function(struct profile *profile, struct function_profile *function,
                          const struct function_profile *other, double weight);
/* Whether its discriminators are the flow-sensitive ones, of lines or of probes. */
static inline bool profile_is_flow_sensitive(const struct profile *profile)
{
    return profile->kind == PROFILE_FLOW_SENSITIVE || profile->has_flow_sensitive_probes;
}
/* Adds to the symbol list those names that it lacks, and copies them. */
void profile_add_symbols(struct profile *profile, const string_list *symbols);
/* The sum of the functions' totals. */
uint64_t profile_total(const struct profile *profile);
void profile_deinit(struct profile *profile);
