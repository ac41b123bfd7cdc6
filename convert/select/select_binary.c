/* Finds what was recorded of a binary that the user named. */
#include "base/file.h"
#include "base/text.h"
#include "binary/bolt_map.h"
#include "convert/select/architecture.h"
#include "convert/select/bolt_original.h"
#include "convert/select/debug_only.h"
#include "convert/select/kernel.h"
#include "convert/select/match.h"
#include "convert/select/selection.h"

#include <string.h>

/* perf script prints a call chain's frames as file offsets, and without mmap lines nothing turns them back. */
static struct error *retry_as_offsets(struct subject *subject, const struct conversion *conversion)
{
    subject->unmapped_are_offsets = true;
    TRY(subject_decode(subject, conversion));
    if (match_fits(subject) && subject->hot.fit.distinct >= MATCH_LEAST_EVIDENCE)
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

/*
 * Recordings from several machines have one binary under several inodes, and so have recordings of several builds.
 * Each must fit by itself, or a large recording would carry a small one of another build.
 */
static struct error *add_copies(struct subject *subject, const struct conversion *conversion, const ranking *modules)
{
    const struct module *first = subject->modules.items[0];
    if (first->kind != MODULE_FILE || !match_fit_is_evidence(subject, conversion))
        return NULL;
    VECTOR_EACH(ranked, modules) {
        const struct module *module = ranked->module;
        if (module == first || strcmp(module->path, first->path) != 0 || !could_be(module, subject->binary))
            continue;
        bool may_be_copy =
            !first->shares_path && !module->shares_path && !is_namesake(module, subject->binary, conversion);
        if (!may_be_copy && !inode_matches(module->inode, first->inode))
            continue;
        struct subject trial = {.binary = subject->binary, .original = subject->original};
        struct error *error = match_decode_as(&trial, conversion, module);
        if (!error && match_fits(&trial))
            VECTOR_PUSH(&subject->modules, module);
        subject_forget_code(&trial);
        VECTOR_DEINIT(&trial.modules);
        TRY(error);
    }
    return subject->modules.count > 1 ? subject_decode(subject, conversion) : NULL;
}

/* Leaves the subject's modules empty if none fits. *refusal then says why the likeliest did not. */
static struct error *match_by_fit(struct subject *subject, const struct conversion *conversion, const ranking *modules,
                                  bool same_name, struct error **refusal)
{
    VECTOR_EACH(ranked, modules) {
        const struct module *module = ranked->module;
        if (!could_be(module, subject->binary) || has_name_of(module, subject->binary) != same_name)
            continue;
        if (!same_name && module->kind != MODULE_UNMAPPED && !match_fit_is_evidence(subject, conversion))
            continue;
        if (is_namesake(module, subject->binary, conversion))
            continue;
        TRY(match_decode_as(subject, conversion, module));
        if (module->kind == MODULE_UNMAPPED && !conversion->scale.from_stacks && !match_fits(subject))
            TRY(retry_as_offsets(subject, conversion));
        bool likely = same_name || ranked == modules->items;
        if (match_fits(subject) && (likely || subject->hot.fit.distinct >= MATCH_LEAST_EVIDENCE)) {
            TRY(add_copies(subject, conversion, modules));
            match_warn_of_fit(subject, conversion);
            return NULL;
        }
        if (likely && !*refusal)
            *refusal = match_misfit(subject, conversion);
    }
    subject->modules.count = 0;
    return NULL;
}

static struct error *explain_no_match(const struct subject *subject, const struct conversion *conversion,
                                      const ranking *modules)
{
    VECTOR_EACH(ranked, modules)
        if (has_name_of(ranked->module, subject->binary) && !could_be(ranked->module, subject->binary))
            return match_wrong_binary(subject->binary, ranked, conversion);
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
    AUTO_VECTOR ranking modules = rank_modules(conversion, NULL);
    double share = 0;
    VECTOR_EACH(ranked, &modules) {
        if (build_id_matches(&ranked->module->build_id, binary_build_id(subject->binary))) {
            VECTOR_PUSH(&subject->modules, ranked->module);
            share += ranked->share;
        }
    }
    if (subject->modules.count && share < MATCH_NOTABLE_SHARE)
        warnings_add(conversion->warnings,
                     ranking_detail(error_new("%s was nearly idle, with %s of the %s", binary_path(subject->binary),
                                              text_of_share(share).text, scale_unit(&conversion->scale)),
                                    conversion));
    if (subject->modules.count) {
        TRY(subject_decode(subject, conversion));
        return match_check_listed_id(subject, conversion);
    }

    if (conversion->options.skip_idle && binary_build_id(subject->binary)->size)
        return NULL;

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
    /* Its original may have the debug info. */
    if (binary_describes_its_code(*binary) ||
        (binary_is_from_bolt(*binary) && binary_has_section(*binary, ".note.bolt_bat")))
        return NULL;
    struct error *error = match_no_debug_info(*binary);
    binary_destroy(*binary);
    *binary = NULL;
    return error;
}

static struct error *open_named(struct subject *subject, const struct conversion *conversion, const char *path,
                                string_list named)
{
    TRY(binary_open(path, &conversion->options.binaries, &subject->binary));
    if (conversion->options.debug_file)
        TRY(binary_use_debug_file(subject->binary, conversion->options.debug_file));
    if (binary_describes_its_code(subject->binary)) {
        TRY(debug_only_join_code(&subject->binary, conversion));
        TRY(bolt_original_find_rewrite(subject, conversion, named));
    }
    bolt_original_find(subject, conversion, named);
    if (binary_describes_its_code(subject_described(subject)))
        return NULL;
    VECTOR_EACH(module, &conversion->counts->modules)
        if (build_id_matches(&(*module)->build_id, binary_build_id(subject->binary)))
            return match_no_debug_info_for(subject, conversion, *module);
    return match_no_debug_info(subject->binary);
}

static bool is_selected(const struct selection *selection, const struct module *module)
{
    VECTOR_EACH(subject, &selection->subjects)
        VECTOR_EACH(other, &(*subject)->modules)
            if (*other == module && (module->kind != MODULE_UNMAPPED || module->build_id.size))
                return true;
    return false;
}

struct error *select_binary(struct selection *selection, const struct conversion *conversion, const char *path)
{
    VECTOR_EACH(earlier, &selection->subjects)
        if (file_is_same(binary_path((*earlier)->binary), path))
            return NULL;
    struct subject *subject = NEW(struct subject);
    subject->is_named = true;
    struct error *error = open_named(subject, conversion, path, selection->named);
    if (!error)
        error = architecture_check(subject->binary, conversion->counts);
    if (!error)
        error = kernel_check_placed(subject->binary, conversion->counts);
    if (!error)
        error = match(subject, conversion);
    /* A second copy of one binary must not double its counts. */
    if (error || !subject->modules.count || is_selected(selection, subject->modules.items[0]))
        subject_destroy(subject);
    else
        VECTOR_PUSH(&selection->subjects, subject);
    return error;
}
