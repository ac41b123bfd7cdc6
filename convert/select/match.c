#include "convert/select/match.h"

#include "base/text.h"
#include "binary/bolt_map.h"
#include "binary/names/debug_package.h"
#include "convert/select/architecture.h"
#include "convert/select/bolt_original.h"

#include <string.h>

/* In another build about a quarter of x86 addresses start an instruction, by chance. */
static const double LEAST_FIT = 0.95, LEAST_DISTINCT_FIT = 0.90;
/* The kernel replaces some of its instructions with others of different lengths. */
static const double LEAST_PATCHED_FIT = 0.75;

struct error *match_no_debug_info(const struct binary *binary)
{
    if (binary_is_from_bolt(binary))
        return bolt_original_missing(binary, "debug info");
    if (binary_goes_by_symbols(binary))
        return error_detail(error_new("%s has no symbol table", binary_path(binary)),
                            "This format names code by its symbols. Do not strip the binary.");
    struct error *error = error_new("%s has no debug info", binary_path(binary));
    AUTO_FREE char *advice = debug_package_advice(binary);
    if (advice)
        return error_detail(error, "It is a distribution's file: %s.", advice);
    if (binary_debug_link(binary))
        return error_detail(
            error, "It was moved to %s. Put that file beside the binary, or name its directory with --debug-dir.",
            binary_debug_link(binary));
    return error_detail(error, "Samples cannot be mapped to source lines without it. Build with the flags from "
                               "'hotfeed flags --compiler clang', and do not strip the binary.");
}

struct error *match_no_debug_info_for(const struct subject *subject, const struct conversion *conversion,
                                      const struct module *module)
{
    CLEANUP(hot_symbols_deinit)
    hot_symbols symbols =
        hot_symbols_find(subject->binary, module, subject->program, conversion->counts, &conversion->scale);
    return hot_symbols_detail(match_no_debug_info(subject->binary), &symbols, conversion->counts, &conversion->scale);
}

struct error *match_wrong_binary(const struct binary *binary, const struct ranked_module *recorded,
                                 const struct conversion *conversion)
{
    struct error *error = error_new("%s is not the binary that was recorded", binary_path(binary));
    error_detail(error, "recorded: %s, build ID %s, %s of %s samples", recorded->module->path,
                 build_id_format(&recorded->module->build_id).text, text_of_share(recorded->share).text,
                 text_of_count(conversion->scale.samples).text);
    error_detail(error, "given:    build ID %s",
                 binary_build_id(binary)->size ? build_id_format(binary_build_id(binary)).text : "none");
    return error_detail(error, "Pass the recorded build with --binary, or record again.");
}

static double fit_share(const struct subject *subject)
{
    const struct code_fit *fit = &subject->hot.fit;
    uint64_t good = fit->counted + fit->impossible;
    /* Without mappings, the samples of every other binary are in the same module. */
    uint64_t foreign = subject->modules.items[0]->kind == MODULE_UNMAPPED ? 0 : fit->outside_code;
    double share = share_of(good, good + fit->off_boundary + foreign);
    double agreement = architecture_has_fixed_width(subject->binary) ? architecture_branch_agreement(&subject->hot) : 1;
    return MIN_OF(share, agreement);
}

bool match_fits(const struct subject *subject)
{
    const struct code_fit *fit = &subject->hot.fit;
    double distinct_share = share_of(fit->distinct - fit->distinct_off_boundary, fit->distinct);
    if (subject->hot.is_patched)
        return fit_share(subject) >= LEAST_PATCHED_FIT && distinct_share >= LEAST_PATCHED_FIT;
    return fit_share(subject) >= LEAST_FIT && distinct_share >= LEAST_DISTINCT_FIT;
}

bool match_fit_is_evidence(const struct subject *subject, const struct conversion *conversion)
{
    return conversion->scale.from_stacks || !architecture_has_fixed_width(subject->binary);
}

struct error *match_misfit(const struct subject *subject, const struct conversion *conversion)
{
    const struct code_fit *fit = &subject->hot.fit;
    struct error *error = error_new("%s is not the binary that was recorded", binary_path(subject->binary));
    double share = MIN_OF(fit_share(subject), share_of(fit->distinct - fit->distinct_off_boundary, fit->distinct));
    error_detail(error, "There is no build ID to compare, and only %s of the %s in %s fall on its instructions.",
                 text_of_share(share).text, scale_unit(&conversion->scale), module_name(subject->modules.items[0]));
    if (subject->modules.items[0]->kind == MODULE_UNMAPPED)
        error_detail(
            error,
            "For a PIE, a library or a relocated kernel, the text must come from 'perf script --show-mmap-events'.");
    return error_detail(error, "Pass the recorded build with --binary, or record again.");
}

/* With the module itself. */
static size_t count_namesakes(const struct module *module, const struct counts *counts)
{
    size_t count = 0;
    VECTOR_EACH(other, &counts->modules)
        count += (*other)->kind == module->kind && strcmp((*other)->path, module->path) == 0;
    return count;
}

void match_warn_of_fit(const struct subject *subject, const struct conversion *conversion)
{
    struct error *warning = error_new("%s was matched to %s without a build ID: %s of the %s fall on its instructions",
                                      binary_path(subject->binary), module_name(subject->modules.items[0]),
                                      text_of_share(fit_share(subject)).text, scale_unit(&conversion->scale));
    if (!match_fit_is_evidence(subject, conversion))
        error_detail(warning,
                     "Any AArch64 build would fit samples without branch stacks: make sure that this one ran.");
    if (subject->modules.count > 1)
        error_detail(warning, "The recordings have %zu files under that path which fit, and are taken for copies.",
                     subject->modules.count);
    if (count_namesakes(subject->modules.items[0], conversion->counts) > subject->modules.count)
        error_detail(warning, "Different files ran under that path, and only %s of them %s counted.",
                     subject->modules.count > 1 ? "some" : "one", subject->modules.count > 1 ? "are" : "is");
    if (binary_build_id(subject->binary)->size == 0)
        error_detail(warning, "Link with -Wl,--build-id to make the match certain.");
    warnings_add(conversion->warnings, warning);
}

struct error *match_decode_as(struct subject *subject, const struct conversion *conversion, const struct module *module)
{
    subject->modules.count = 0;
    VECTOR_PUSH(&subject->modules, module);
    return subject_decode(subject, conversion);
}

struct error *match_check_listed_id(const struct subject *subject, const struct conversion *conversion)
{
    const struct module *module = subject->modules.items[0];
    if (!module->inode.number || inode_matches(module->inode, binary_inode(subject->binary)) ||
        subject->hot.fit.distinct < MATCH_LEAST_EVIDENCE || match_fits(subject))
        return NULL;
    struct error *error = error_new("%s is not the binary that was recorded", binary_path(subject->binary));
    error_detail(error, "The recording lists its build ID, but too few of the %s fall on its instructions.",
                 scale_unit(&conversion->scale));
    return error_detail(error, "%s was probably rebuilt during the run. Record again.", module->path);
}
