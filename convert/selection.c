#include "convert/selection.h"

#include "base/file.h"
#include "base/text.h"
#include "convert/architecture.h"
#include "convert/debug_only.h"
#include "convert/kernel.h"
#include "convert/ranking.h"
#include "convert/recorded_file.h"

#include <string.h>

/* In another build about a quarter of x86 addresses start an instruction, by chance. */
static const double LEAST_FIT = 0.95, LEAST_DISTINCT_FIT = 0.90;
/* The kernel replaces some of its instructions with others of different lengths. */
static const double LEAST_PATCHED_FIT = 0.75;
/* With fewer distinct places than this, a stranger can fit by chance. */
enum {
    LEAST_EVIDENCE = 8
};
/* Below this share, a library is not worth a warning and a named binary is as good as idle. */
static const double NOTABLE_SHARE = 0.01;

static struct error *no_debug_info(const struct binary *binary)
{
    struct error *error = error_new("%s has no debug info", binary_path(binary));
    if (binary_debug_link(binary))
        return error_detail(
            error, "It was moved to %s. Put that file beside the binary, or name its directory with --debug-dir.",
            binary_debug_link(binary));
    return error_detail(error, "Samples cannot be mapped to source lines without it. Build with the flags from "
                               "'hotfeed flags --compiler clang', and do not strip the binary.");
}

/* The same, with what was hot in it. */
static struct error *no_debug_info_for(const struct subject *subject, const struct conversion *conversion,
                                       const struct module *module)
{
    CLEANUP(hot_symbols_deinit)
    hot_symbols symbols =
        hot_symbols_find(subject->binary, module, subject->program, conversion->counts, &conversion->scale);
    return hot_symbols_detail(no_debug_info(subject->binary), &symbols, conversion->counts, &conversion->scale);
}

static struct error *wrong_binary(const struct binary *binary, const struct ranked_module *recorded,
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

static bool fits(const struct subject *subject)
{
    const struct code_fit *fit = &subject->hot.fit;
    double distinct_share = share_of(fit->distinct - fit->distinct_off_boundary, fit->distinct);
    if (subject->hot.is_patched)
        return fit_share(subject) >= LEAST_PATCHED_FIT && distinct_share >= LEAST_PATCHED_FIT;
    return fit_share(subject) >= LEAST_FIT && distinct_share >= LEAST_DISTINCT_FIT;
}

static bool fit_is_evidence(const struct subject *subject, const struct conversion *conversion)
{
    return conversion->scale.from_stacks || !architecture_has_fixed_width(subject->binary);
}

static const char *unit_of(const struct conversion *conversion)
{
    return conversion->scale.from_stacks ? "ranges" : "samples";
}

static struct error *misfit(const struct subject *subject, const struct conversion *conversion)
{
    const struct code_fit *fit = &subject->hot.fit;
    struct error *error = error_new("%s is not the binary that was recorded", binary_path(subject->binary));
    double share = MIN_OF(fit_share(subject), share_of(fit->distinct - fit->distinct_off_boundary, fit->distinct));
    error_detail(error, "There is no build ID to compare, and only %s of the %s in %s fall on its instructions.",
                 text_of_share(share).text, unit_of(conversion), module_name(subject->modules.items[0]));
    if (subject->modules.items[0]->kind == MODULE_UNMAPPED)
        error_detail(
            error,
            "For a PIE, a library or a relocated kernel, the text must come from 'perf script --show-mmap-events'.");
    return error_detail(error, "Pass the recorded build with --binary, or record again.");
}

static void warn_of_match_by_fit(const struct subject *subject, const struct conversion *conversion)
{
    struct error *warning = error_new("%s was matched to %s without a build ID: %s of the %s fall on its instructions",
                                      binary_path(subject->binary), module_name(subject->modules.items[0]),
                                      text_of_share(fit_share(subject)).text, unit_of(conversion));
    if (!fit_is_evidence(subject, conversion))
        error_detail(warning,
                     "Any AArch64 build would fit samples without branch stacks: make sure that this one ran.");
    if (subject->modules.items[0]->shares_path)
        error_detail(warning, "Different files ran under that path, and only one of them is counted.");
    if (binary_build_id(subject->binary)->size == 0)
        error_detail(warning, "Link with -Wl,--build-id to make the match certain.");
    warnings_add(conversion->warnings, warning);
}

static struct error *decode_as(struct subject *subject, const struct conversion *conversion,
                               const struct module *module)
{
    subject->modules.count = 0;
    VECTOR_PUSH(&subject->modules, module);
    return subject_decode(subject, conversion);
}

static struct error *other_version(const struct binary *binary, const struct ranked_module *recorded)
{
    struct error *error = error_new("%s is not the file that took %s of the samples under that path",
                                    binary_path(binary), text_of_share(recorded->share).text);
    return error_detail(error, "Different files ran as %s. Name the one to cover with --binary, or record again.",
                        recorded->module->path);
}

/* perf reads build IDs when it ends, so a file that was rebuilt meanwhile lends its ID to the old one's samples. */
static struct error *check_listed_id(const struct subject *subject, const struct conversion *conversion)
{
    const struct module *module = subject->modules.items[0];
    if (!module->inode.number || inode_matches(module->inode, binary_inode(subject->binary)) ||
        subject->hot.fit.distinct < LEAST_EVIDENCE || fits(subject))
        return NULL;
    struct error *error = error_new("%s is not the binary that was recorded", binary_path(subject->binary));
    error_detail(error, "The recording lists its build ID, but too few of the %s fall on its instructions.",
                 unit_of(conversion));
    return error_detail(error, "%s was probably rebuilt during the run. Record again.", module->path);
}

/* perf script prints a call chain's frames as file offsets, and without mmap lines nothing turns them back. */
static struct error *retry_as_offsets(struct subject *subject, const struct conversion *conversion)
{
    subject->unmapped_are_offsets = true;
    TRY(subject_decode(subject, conversion));
    if (fits(subject) && subject->hot.fit.distinct >= LEAST_EVIDENCE)
        return NULL;
    subject->unmapped_are_offsets = false;
    return subject_decode(subject, conversion);
}

static bool has_name_of(const struct module *module, const struct binary *binary)
{
    if (module->kind == MODULE_KERNEL)
        return kernel_has_name_of(module, binary);
    return module->kind == MODULE_FILE &&
           (strcmp(path_base_name(module->path), path_base_name(binary_path(binary))) == 0 ||
            file_is_same(module->path, binary_path(binary)));
}

static bool could_be(const struct module *module, const struct binary *binary)
{
    bool same_sort = module->kind == MODULE_FILE       ? !binary_is_kernel(binary)
                     : module->kind == MODULE_UNMAPPED ? !binary_is_kernel_module(binary)
                                                       : kernel_could_be(module, binary);
    return same_sort && (module->build_id.size == 0 || binary_build_id(binary)->size == 0);
}

static bool was_mapped(const struct binary *binary, const struct conversion *conversion)
{
    struct inode inode = binary_inode(binary);
    VECTOR_EACH(module, &conversion->counts->modules)
        if (build_id_matches(&(*module)->build_id, binary_build_id(binary)) ||
            (inode_matches((*module)->inode, inode) && has_name_of(*module, binary)))
            return true;
    return false;
}

/* The inode tells a file without a build ID from the others of its name. */
static bool is_namesake(const struct module *module, const struct binary *binary, const struct conversion *conversion)
{
    return module->inode.number && !inode_matches(module->inode, binary_inode(binary)) &&
           was_mapped(binary, conversion);
}

/* Leaves the subject's modules empty if none fits. *refusal then says why the likeliest did not. */
static struct error *match_by_fit(struct subject *subject, const struct conversion *conversion, const ranking *modules,
                                  bool same_name, struct error **refusal)
{
    VECTOR_EACH(ranked, modules) {
        const struct module *module = ranked->module;
        if (!could_be(module, subject->binary) || has_name_of(module, subject->binary) != same_name)
            continue;
        if (!same_name && module->kind != MODULE_UNMAPPED && !fit_is_evidence(subject, conversion))
            continue;
        if (is_namesake(module, subject->binary, conversion))
            continue;
        TRY(decode_as(subject, conversion, module));
        if (module->kind == MODULE_UNMAPPED && !conversion->scale.from_stacks && !fits(subject))
            TRY(retry_as_offsets(subject, conversion));
        bool likely = same_name || ranked == modules->items;
        if (fits(subject) && (likely || subject->hot.fit.distinct >= LEAST_EVIDENCE)) {
            warn_of_match_by_fit(subject, conversion);
            return NULL;
        }
        if (likely && !*refusal)
            *refusal = misfit(subject, conversion);
    }
    subject->modules.count = 0;
    return NULL;
}

static struct error *explain_no_match(const struct subject *subject, const struct conversion *conversion,
                                      const ranking *modules)
{
    VECTOR_EACH(ranked, modules)
        if (has_name_of(ranked->module, subject->binary) && !could_be(ranked->module, subject->binary))
            return wrong_binary(subject->binary, ranked, conversion);
    struct error *error =
        was_mapped(subject->binary, conversion)
            ? error_new("%s was idle: it has no samples in the recording", binary_path(subject->binary))
            : error_new("%s is not a binary that was recorded: no sample has its build ID (%s)",
                        binary_path(subject->binary),
                        binary_build_id(subject->binary)->size ? build_id_format(binary_build_id(subject->binary)).text
                                                               : "none");
    return error_detail(ranking_detail(error, conversion), "Pass a hot file with --binary, or record again.");
}

static struct error *match(struct subject *subject, const struct conversion *conversion)
{
    CLEANUP(ranking_deinit) ranking modules = rank_modules(conversion, NULL);
    double share = 0;
    VECTOR_EACH(ranked, &modules) {
        if (build_id_matches(&ranked->module->build_id, binary_build_id(subject->binary))) {
            VECTOR_PUSH(&subject->modules, ranked->module);
            share += ranked->share;
        }
    }
    if (subject->modules.count && share < NOTABLE_SHARE)
        warnings_add(conversion->warnings,
                     ranking_detail(error_new("%s was nearly idle, with %s of the %s", binary_path(subject->binary),
                                              text_of_share(share).text, unit_of(conversion)),
                                    conversion));
    if (subject->modules.count) {
        TRY(subject_decode(subject, conversion));
        return check_listed_id(subject, conversion);
    }

    struct error *refusal = NULL;
    struct error *error = match_by_fit(subject, conversion, &modules, true, &refusal);
    if (!error && !subject->modules.count && !was_mapped(subject->binary, conversion))
        error = match_by_fit(subject, conversion, &modules, false, &refusal);
    if (error || subject->modules.count) {
        error_destroy(refusal);
        return error;
    }
    return refusal ? refusal : explain_no_match(subject, conversion, &modules);
}

struct error *select_open_binary(const char *path, const struct binary_options *options, struct binary **binary)
{
    TRY(binary_open(path, options, binary));
    if (binary_has_debug_info(*binary))
        return NULL;
    struct error *error = no_debug_info(*binary);
    binary_destroy(*binary);
    *binary = NULL;
    return error;
}

static struct error *open_named(struct subject *subject, const struct conversion *conversion, const char *path)
{
    TRY(binary_open(path, &conversion->options.binaries, &subject->binary));
    if (binary_has_debug_info(subject->binary))
        return debug_only_join_code(&subject->binary, conversion);
    VECTOR_EACH(module, &conversion->counts->modules)
        if (build_id_matches(&(*module)->build_id, binary_build_id(subject->binary)))
            return no_debug_info_for(subject, conversion, *module);
    return no_debug_info(subject->binary);
}

static bool is_selected(const struct selection *selection, const struct module *module)
{
    VECTOR_EACH(subject, &selection->subjects)
        VECTOR_EACH(other, &(*subject)->modules)
            if (*other == module && module->kind != MODULE_UNMAPPED)
                return true;
    return false;
}

struct error *select_binary(struct selection *selection, const struct conversion *conversion, const char *path)
{
    VECTOR_EACH(earlier, &selection->subjects)
        if (file_is_same(binary_path((*earlier)->binary), path))
            return NULL;
    struct subject *subject = NEW(struct subject);
    struct error *error = open_named(subject, conversion, path);
    if (!error)
        error = architecture_check(subject->binary, conversion->counts);
    if (!error)
        error = match(subject, conversion);
    /* A second copy of one binary must not double its counts. */
    if (error || !subject->modules.count || is_selected(selection, subject->modules.items[0]))
        subject_destroy(subject);
    else
        VECTOR_PUSH(&selection->subjects, subject);
    return error;
}

static struct error *open_recorded(struct subject *subject, const struct conversion *conversion,
                                   const struct ranked_module *recorded, enum omission *why)
{
    const struct module *module = recorded->module;
    *why = OMIT_UNUSABLE;
    TRY(recorded_file_open(conversion, module, &subject->binary));
    TRY(architecture_check(subject->binary, conversion->counts));
    if (!module->build_id.size && recorded_file_is_other_version(conversion, module, subject->binary))
        return other_version(subject->binary, recorded);
    if (module->build_id.size && !build_id_matches(&module->build_id, binary_build_id(subject->binary)))
        return wrong_binary(subject->binary, recorded, conversion);
    if (!binary_has_debug_info(subject->binary)) {
        *why = OMIT_NO_DEBUG_INFO;
        return error_detail(no_debug_info_for(subject, conversion, module),
                            "If you have an unstripped copy, pass it with --binary.");
    }
    TRY(decode_as(subject, conversion, module));
    if (module->build_id.size)
        return check_listed_id(subject, conversion);
    if (!fits(subject))
        return misfit(subject, conversion);
    warn_of_match_by_fit(subject, conversion);
    return NULL;
}

struct error *select_program(struct selection *selection, const struct conversion *conversion,
                             const struct module *program)
{
    CLEANUP(ranking_deinit) ranking modules = rank_modules(conversion, program);
    CLEANUP(warnings_deinit) struct warnings problems = {0};
    double program_share = 0;
    VECTOR_EACH(ranked, &modules)
        program_share += ranked->share;
    VECTOR_EACH(ranked, &modules) {
        const struct module *module = ranked->module;
        if (module->kind != MODULE_FILE || (module != program && module_is_system_library(module)))
            continue;
        struct subject *subject = NEW(struct subject);
        subject->program = program;
        enum omission why;
        struct error *error = open_recorded(subject, conversion, ranked, &why);
        if (!error) {
            VECTOR_PUSH(&selection->subjects, subject);
            continue;
        }
        struct omitted_module *omitted = MAP_PUT(&selection->omitted, (uintptr_t)module, 0);
        omitted->why = why;
        if (why == OMIT_NO_DEBUG_INFO && !omitted->symbols.count)
            omitted->symbols =
                hot_symbols_find(subject->binary, module, program, conversion->counts, &conversion->scale);
        subject_destroy(subject);
        if (module == program && why == OMIT_UNUSABLE && !module_is_system_program(program))
            return error;
        if (ranked->share >= NOTABLE_SHARE * program_share || module == program)
            warnings_add(&problems, error);
        else
            error_destroy(error);
    }
    if (selection->subjects.count == 0 && problems.list.count == 0)
        return error_detail(ranking_detail(error_new("no sample fell in a program's own code"), conversion),
                            "Give the program a few seconds of real work, or name a system library with --binary.");
    struct error *cause = NULL;
    VECTOR_EACH(problem, &problems.list) {
        if (selection->subjects.count == 0 && !cause)
            cause = *problem;
        else
            warnings_add(conversion->warnings, *problem);
    }
    problems.list.count = 0;
    return cause;
}

struct error *select_hottest_program(struct selection *selection, const struct conversion *conversion)
{
    CLEANUP(ranking_deinit) ranking modules = rank_modules(conversion, NULL);
    if (modules.count && modules.items[0].module->kind == MODULE_UNMAPPED)
        return error_detail(error_new("the recording does not say which binary ran: it has no mmap records"),
                            "Pass the binary with --binary, or use 'perf script --show-mmap-events'.");
    CLEANUP(ranking_deinit) ranking programs = rank_programs(conversion);
    if (programs.count == 0)
        return select_program(selection, conversion, NULL);
    struct error *first_error = NULL;
    VECTOR_EACH(program, &programs) {
        struct error *error = select_program(selection, conversion, program->module);
        if (!error || !module_is_system_program(program->module)) {
            error_destroy(first_error);
            return programs.count > 1 ? ranking_detail(error, conversion) : error;
        }
        selection_deinit(selection);
        if (first_error)
            error_destroy(error);
        else
            first_error = error;
    }
    return first_error;
}
