/* What the passes of a conversion work on: its request, and the binaries that were chosen for a profile. */
#pragma once

#include "convert/flow/hot_code.h"
#include "convert/select/binary_source.h"
#include "convert/select/context_losses.h"
#include "convert/select/hot_symbols.h"
#include "profile/profile.h"

/* Zero is the default. */
struct conversion_options {
    uint64_t jobs;
    string_list events;     /* as --event names them; none stands for all that tell how often code ran */
    bool symbol_list;       /* of every function, however few the samples */
    bool no_symbol_list;    /* not even where there are enough */
    bool raw_counts;        /* no correction of counts */
    bool uses_callers;      /* of timer samples, for the targets of indirect calls; conversion_init() sets it */
    bool skip_idle;         /* a named binary whose build ID has no samples is left out */
    const char *debug_file; /* of the one binary that is named */
    bool contexts;          /* the counts must then keep paths */
    bool flat_contexts;     /* with `contexts`: no pre-inliner, and no nesting */
    bool merge_cold_contexts;
    uint64_t window_weight; /* by which a half-life has multiplied the counts, on average */
    struct binary_options binaries;
    struct binary_source source;
};

/* What all steps of one conversion share. */
struct conversion {
    const struct counts *counts;
    struct scale scale;
    struct conversion_options options;
    struct warnings *warnings;
};

/* A binary, matched with what was recorded of it. */
struct subject {
    struct binary *binary;
    struct binary *original;  /* what BOLT made `binary` from, until bolt_translate() */
    struct binary *rewritten; /* from then on, what BOLT made of `binary` */
    VECTOR(const struct module *) modules;
    const struct module *program; /* only this program's runs count; NULL for all */
    bool is_named;                /* by the user */
    bool unmapped_are_offsets;
    struct code_counts code; /* what `hot` was decoded from, until its traces are corrected */
    struct hot_code hot;
    struct context_losses context_losses;
};

/* Why a module is not in the profile. */
enum omission {
    OMIT_NOT_CHOSEN,
    OMIT_NO_DEBUG_INFO,
    OMIT_UNUSABLE,   /* its file is gone, or is another build */
    OMIT_OTHER_KIND, /* it needs another kind of profile than the rest */
};

struct omitted_module {
    uint64_t module, unused_key;
    enum omission why;
    hot_symbols symbols; /* of one that has no debug info */
};

struct ranked_module {
    const struct module *module;
    uint64_t amount; /* as scale_amount() */
    double share;
};

typedef VECTOR(struct ranked_module) ranking;

/* What is kept of a subject that has gone into the profile, and has been closed. */
struct spent_subject {
    VECTOR(const struct module *) modules;
    const struct module *program;
    const char *path, *description;
    struct context_losses context_losses;
};

/* Counts of spent subjects that were not mapped: see coverage.c. */
struct spent_gap {
    uint64_t kind, culprit, amount;
};

/* The binaries that go into one profile. All zeros is empty. */
struct selection {
    VECTOR(struct subject *) subjects;
    MAP(struct omitted_module) omitted;
    string_list named;   /* every binary that the user named; borrowed */
    bool is_one_of_many; /* shares are then those of the programs that ran these binaries */

    /* A store's other builds of the program are selected one at a time, so that memory does not follow their number. */
    ranking waiting;
    VECTOR(struct spent_subject) spent;
    MAP(struct spent_gap) spent_gaps;
    uint64_t spent_amount; /* that was mapped */
    struct interner spent_names;
};

/* Decodes the code that the subject's modules touch, in place of any decoded before. */
MUST_USE struct error *subject_decode(struct subject *subject, const struct conversion *conversion);
/* The binary whose debug info or symbols the profile will go by. */
static inline struct binary *subject_described(const struct subject *subject)
{
    return subject->original ? subject->original : subject->binary;
}
/* The file name under which it is built, as far as that is known. */
const char *subject_program_name(const struct subject *subject);
void subject_forget_code(struct subject *subject);
void subject_destroy(struct subject *subject);
void selection_deinit(struct selection *selection);
bool selection_covers(const struct selection *selection, const struct tally *tally);
