#include "convert/context/context_profile.h"

#include "base/parallel.h"
#include "base/text.h"
#include "convert/context/context_finish.h"
#include "convert/context/context_gains.h"
#include "convert/context/context_lines.h"
#include "convert/context/context_probes.h"
#include "convert/context/context_unfold.h"
#include "convert/context/unwind.h"
#include "convert/linker/unlink.h"
#include "convert/llvm/hot_probes.h"
#include "convert/select/binary_kind.h"
#include "lbr/stacks.h"

struct error *context_check_recording(const struct conversion *conversion)
{
    bool has_stacks = false, has_chains = false;
    VECTOR_EACH(series, &conversion->counts->series)
        if (scale_uses_stacks(&conversion->scale, *series) && stack_holds_every_branch(&(*series)->event)) {
            has_stacks = true;
            has_chains |= (*series)->event.has_call_chains;
        }
    if (!has_stacks)
        return error_detail(error_new("--context needs branch stacks, and the recording has none"),
                            "Record with 'hotfeed record -g --source software' (or hardware), or leave out --context.");
    if (!has_chains)
        return error_detail(error_new("--context needs call chains, and the recording has none"),
                            "Record with 'hotfeed record -g', or leave out --context.");
    if (conversion->scale.samples_by_source[SOURCE_TIMER])
        warnings_add(conversion->warnings,
                     error_new("--context leaves out the %s timer samples, which have no branch stacks",
                               text_of_count(conversion->scale.samples_by_source[SOURCE_TIMER]).text));
    return NULL;
}

struct error *context_check_losses(const struct subject *subject)
{
    const struct context_losses *losses = &subject->context_losses;
    uint64_t kept = losses->samples;
    for (enum context_loss loss = 0; loss < CONTEXT_BROKEN_STACK; loss++)
        kept -= losses->lost[loss];
    if (kept || !losses->samples)
        return NULL;
    struct error *error = error_new("no sample of %s has a usable call chain", binary_path(subject->binary));
    for (enum context_loss loss = 0; loss < CONTEXT_LOSS_COUNT; loss++)
        if (losses->lost[loss])
            error_detail(error, "%s of samples %s", text_of_share(share_of(losses->lost[loss], losses->samples)).text,
                         context_loss_reason(loss));
    return error_detail(error, "Record for longer with 'hotfeed record -g', or leave out --context.");
}

struct reading {
    struct subject *subject;
    const struct conversion *conversion;
    const struct context_cuts *cuts;
    struct unwound *unwound;
    struct probes *probes;
};

/* Neither needs the other's result. */
static struct error *read_paths_or_probes(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct reading *reading = context;
    return index ? hot_code_read_probes(&reading->subject->hot, reading->probes, reading->conversion->warnings)
                 : unwind_subject(reading->unwound, reading->subject, reading->conversion, reading->cuts);
}

struct error *context_profile_build(struct profile *profile, struct subject *subject,
                                    const struct conversion *conversion)
{
    struct hot_code *hot = &subject->hot;
    profile_take_kind_of(profile, hot->binary);
    profile->contexts = CONTEXTS_FLAT;
    CLEANUP(context_cuts_deinit) struct context_cuts cuts = {0};
    /* A compiler merges flat contexts itself. Raw counts are llvm-profgen's, which counts on LTO. */
    bool has_cuts = !conversion->options.flat_contexts && !conversion->options.raw_counts;
    if (has_cuts)
        context_cuts_init(&cuts, hot);
    CLEANUP(unwound_deinit) struct unwound unwound = {0};
    CLEANUP(probes_deinit) struct probes probes = {0};
    TRY(parallel_for(profile->kind == PROFILE_PROBES ? 2 : 1, conversion->options.jobs, read_paths_or_probes,
                     &(struct reading){subject, conversion, has_cuts ? &cuts : NULL, &unwound, &probes}));
    subject->context_losses = unwound.losses;
    if (conversion->scale.weighs_traces)
        context_gains_apply(&unwound, hot);
    CLEANUP(folded_deinit) struct folded folded = {0};
    CLEANUP(unlinked_deinit) struct unlinked code;
    unlinked_init(&code, hot, &probes);
    if (!conversion->options.raw_counts)
        TRY(unlink_code(&code, &folded, &(struct selection){0}, conversion->options.jobs));
    if (code.twins.count) {
        context_unfold(&unwound, &code);
        hot = &code.hot;
    }

    if (profile->kind == PROFILE_PROBES)
        context_probes_build(profile, hot, &code.probes, &unwound);
    else
        context_lines_build(profile, hot, &unwound);
    struct context_options options = {conversion->options.flat_contexts, conversion->options.merge_cold_contexts,
                                      has_cuts};
    context_profile_finish(profile, hot, profile->kind == PROFILE_PROBES ? &probes : NULL, &options);
    return NULL;
}
