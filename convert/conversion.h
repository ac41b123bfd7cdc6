/* Counts and binaries to profiles: the passes, in order. */
#pragma once

#include "base/listener.h"
#include "convert/select/subject.h"

/* What a conversion with these options needs the counts to keep. */
struct counts_request conversion_request(const struct conversion_options *options);
MUST_USE struct error *conversion_init(struct conversion *conversion, const struct counts *counts,
                                       const struct conversion_options *options, struct warnings *warnings);
void conversion_deinit(struct conversion *conversion);

/* Chooses and decodes these binaries or, if there are none, those of the hottest program. */
MUST_USE struct error *conversion_select(const struct conversion *conversion, string_list binaries,
                                         struct selection *selection);
/* Fills an empty profile. Fails, with the cause, if it would stay empty. */
MUST_USE struct error *conversion_run(const struct conversion *conversion, struct selection *selection,
                                      enum consumer consumer, struct profile *profile);

/* Which outputs are wanted, and who makes each. */
struct conversion_plan {
    string_list binaries; /* as for conversion_select() */
    bool is_one_for_each; /* binary, or recorded program */
    const struct listener *listener;
    /* `program` is its path, or NULL if there is to be one output. */
    struct error *(*write)(void *context, struct selection *selection, const char *program);
    void *context;
};

/* Selects the binaries for each output, and has it written. Fails if none is. */
MUST_USE struct error *conversion_write(struct conversion *conversion, const struct conversion_plan *plan);
