#include "convert/context/context_profile.h"

#include "base/cursor.h"
#include "base/text.h"
#include "convert/context/context_finish.h"
#include "convert/context/context_lines.h"
#include "convert/context/context_probes.h"
#include "convert/llvm/hot_probes.h"
#include "convert/select/binary_kind.h"
#include "lbr/stacks.h"

#include <elf.h>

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

/* mov %rsp, %rbp in either encoding, or add x29, sp, #n. */
static bool sets_frame_pointer(const struct binary *binary, const struct instruction *instruction)
{
    struct byte_span code = binary_code_at(binary, instruction->address);
    struct cursor cursor = cursor_over(code.bytes, code.size);
    uint64_t bytes = cursor_unsigned(&cursor, instruction->size);
    switch (binary_machine(binary)) {
    case EM_AARCH64:
        return (bytes & 0xffc003ff) == 0x910003fd;
    case EM_386:
        return bytes == 0xe589 || bytes == 0xec8b;
    default:
        return bytes == 0xe58948 || bytes == 0xec8b48;
    }
}

/* Only functions that make calls can break a chain. The kernel has other ways to walk its stack. */
static struct error *check_frame_pointers(const struct hot_code *hot)
{
    size_t callers = 0, frameless = 0;
    const char *example = "";
    VECTOR_EACH(graph, &hot->graphs) {
        bool calls = false, has_frame = false;
        VECTOR_EACH(instruction, &graph->instructions) {
            calls |= unwound_is_call(instruction);
            has_frame = has_frame || sets_frame_pointer(hot->binary, &instruction->decoded);
        }
        if (!graph->source || !calls)
            continue;
        callers++;
        if (!has_frame && !frameless++)
            example = graph->name;
    }
    if (frameless * 2 <= callers || binary_is_kernel(hot->binary))
        return NULL;
    struct error *error = error_new("--context needs frame pointers, and %s lacks them", binary_path(hot->binary));
    error_detail(error, "Of its %zu recorded function%s with calls, %zu set up no frame, such as %s.", callers,
                 text_plural(callers), frameless, example);
    return error_detail(error, "Build with the flags from 'hotfeed flags --context', and record again.");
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

struct error *context_profile_build(struct profile *profile, struct subject *subject,
                                    const struct conversion *conversion)
{
    struct hot_code *hot = &subject->hot;
    TRY(check_frame_pointers(hot));
    CLEANUP(unwound_deinit) struct unwound unwound = {0};
    unwind_subject(&unwound, subject, conversion);
    subject->context_losses = unwound.losses;

    profile_take_kind_of(profile, hot->binary);
    profile->contexts = CONTEXTS_FLAT;
    CLEANUP(probes_deinit) struct probes probes = {0};
    if (profile->kind == PROFILE_PROBES) {
        TRY(hot_code_read_probes(hot, &probes, conversion->warnings));
        context_probes_build(profile, hot, &probes, &unwound);
    } else {
        context_lines_build(profile, hot, &unwound);
    }
    struct context_options options = {conversion->options.flat_contexts, conversion->options.merge_cold_contexts};
    context_profile_finish(profile, hot, profile->kind == PROFILE_PROBES ? &probes : NULL, &options);
    return NULL;
}
