#include "convert/select/bolt_original.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/bolt_map.h"
#include "binary/code/probes.h"
#include "convert/select/ranking.h"
#include "convert/select/recorded_file.h"

static struct error *check_map(const struct binary *rewritten)
{
    CLEANUP(bolt_map_deinit) struct bolt_map map = {0};
    return bolt_map_read(&map, rewritten);
}

static void try_original(struct subject *subject, const struct conversion *conversion, const char *path)
{
    if (subject->original || !path || !file_is_regular(path))
        return;
    /* Most candidates are something else, which is no matter for a warning or a download. */
    struct binary_options quiet = conversion->options.binaries;
    quiet.warnings = NULL;
    quiet.debuginfod = false;
    struct binary *binary = NULL;
    error_destroy(binary_open(path, &quiet, &binary));
    bool fits = binary && bolt_is_rewrite_of(subject->binary, binary);
    binary_destroy(binary);
    binary = NULL;
    if (fits)
        error_destroy(binary_open(path, &conversion->options.binaries, &binary));
    if (binary && binary_describes_its_code(binary) && binary_has_symbol_table(binary))
        subject->original = binary;
    else
        binary_destroy(binary);
}

/* An original without a build ID is held under the ID that it would have, if its rewrite's were a real one. */
static void try_held(struct subject *subject, const struct conversion *conversion)
{
    const struct held_files *files = conversion->options.source.held;
    const struct held_file *rewritten =
        held_files_find(files, binary_build_id(subject->binary), binary_inode(subject->binary));
    struct build_id id = rewritten ? bolt_other_build_id(&rewritten->build_id) : (struct build_id){0};
    const struct held_file *held =
        id.size && !subject->original ? held_files_find(files, &id, (struct inode){0}) : NULL;
    struct binary *binary = NULL;
    if (held)
        error_destroy(held_file_open(held, binary_path(subject->binary), &conversion->options.binaries, &binary));
    if (binary && bolt_is_rewrite_of(subject->binary, binary) && binary_describes_its_code(binary) &&
        binary_has_symbol_table(binary))
        subject->original = binary;
    else
        binary_destroy(binary);
}

static void try_where_bolt_ran(struct subject *subject, const struct conversion *conversion)
{
    const char *path = binary_path(subject->binary);
    int folder = (int)(path_base_name(path) - path);
    CLEANUP(string_vector_deinit) string_vector words = bolt_arguments(subject->binary);
    VECTOR_EACH(word, &words) {
        AUTO_FREE char *beside = string_format("%.*s%s", folder, path, path_base_name(*word));
        try_original(subject, conversion, beside);
        try_original(subject, conversion, *word);
    }
}

void bolt_original_find(struct subject *subject, const struct conversion *conversion, string_list named)
{
    /* Contexts are unwound along the recorded branches, which only the rewritten code has. */
    if (subject->original || !binary_is_from_bolt(subject->binary) || conversion->options.contexts)
        return;
    struct error *error = check_map(subject->binary);
    if (error) {
        error_destroy(error);
        return;
    }
    VECTOR_EACH(path, &named)
        try_original(subject, conversion, *path);
    try_held(subject, conversion);
    if (binary_source_is_store(&conversion->options.source) || conversion->options.binaries.stays_in_file)
        return;
    try_where_bolt_ran(subject, conversion);
    struct build_id id = bolt_other_build_id(binary_build_id(subject->binary));
    struct binary_options quiet = conversion->options.binaries;
    quiet.warnings = NULL;
    AUTO_FREE char *found = id.size && !subject->original ? binary_find_by_build_id(&id, &quiet) : NULL;
    try_original(subject, conversion, found);
}

static bool is_file_of(const struct module *module, const struct binary *binary)
{
    const struct build_id *id = binary_build_id(binary);
    return id->size ? build_id_matches(&module->build_id, id) : inode_matches(module->inode, binary_inode(binary));
}

static bool was_sampled(const struct binary *binary, const struct conversion *conversion)
{
    AUTO_VECTOR ranking modules = rank_modules(conversion, NULL);
    VECTOR_EACH(ranked, &modules)
        if (is_file_of(ranked->module, binary))
            return true;
    return false;
}

/* The module's file among the named ones, else where it was recorded. NULL if it is gone or has changed. */
static struct binary *open_module(const struct conversion *conversion, const struct module *module, string_list named)
{
    for (size_t i = 0; i <= named.count; i++) {
        struct binary *binary = NULL;
        error_destroy(i < named.count ? binary_open(named.items[i], &conversion->options.binaries, &binary)
                                      : recorded_file_open(conversion, module, &binary));
        bool is_unknown = i == named.count && !module->build_id.size && !module->inode.number;
        if (binary && (is_unknown || is_file_of(module, binary)))
            return binary;
        binary_destroy(binary);
    }
    return NULL;
}

static struct error *explain_lost_rewrite(const struct binary *original, const struct module *module)
{
    struct error *error =
        error_new("%s is not the binary that was recorded, but seems to be BOLT's input", binary_path(original));
    error_detail(error,
                 "Its build ID is one bit from that of %s, which has the address map and is gone or has changed.",
                 module->path);
    return error_detail(error, "Pass BOLT's output with --binary as well, or its root folder with --symfs.");
}

static struct error *adopt_rewrite(struct subject *subject, struct binary *rewritten,
                                   const struct conversion *conversion)
{
    subject->original = subject->binary;
    subject->binary = rewritten;
    TRY(check_map(rewritten));
    if (!binary_has_symbol_table(subject->original))
        return error_detail(error_new("%s has no symbol table", binary_path(subject->original)),
                            "BOLT's address map needs it. Pass the very file that BOLT read.");
    if (conversion->options.contexts)
        return error_detail(error_new("--context cannot follow BOLT's address map in %s", binary_path(rewritten)),
                            "Leave --context out, or record the original.");
    return NULL;
}

struct error *bolt_original_find_rewrite(struct subject *subject, const struct conversion *conversion,
                                         string_list named)
{
    if (binary_is_from_bolt(subject->binary) || was_sampled(subject->binary, conversion))
        return NULL;
    struct conversion quiet = *conversion;
    quiet.options.binaries.warnings = NULL;
    struct build_id id = bolt_other_build_id(binary_build_id(subject->binary));
    AUTO_VECTOR ranking modules = rank_modules(conversion, NULL);
    VECTOR_EACH(ranked, &modules) {
        const struct module *module = ranked->module;
        bool may_be = id.size ? build_id_matches(&module->build_id, &id) : !module->build_id.size;
        if (module->kind != MODULE_FILE || !may_be)
            continue;
        struct binary *recorded = open_module(&quiet, module, named);
        if (!recorded && id.size)
            return explain_lost_rewrite(subject->binary, module);
        if (recorded && bolt_is_rewrite_of(recorded, subject->binary))
            return adopt_rewrite(subject, recorded, conversion);
        binary_destroy(recorded);
    }
    return NULL;
}

struct error *bolt_original_missing(const struct binary *rewritten, const char *lacks)
{
    TRY(check_map(rewritten));
    struct error *error = error_new("%s was rewritten by BOLT, and has no %s", binary_path(rewritten), lacks);
    error_detail(error, "Its original has what is needed, and was not found.");
    return error_detail(error, "Pass the file that BOLT read with --binary. For --context, record that file.");
}

struct error *bolt_original_lost_calls(const struct subject *subject)
{
    static const char *const options[] = {"inline-all", "inline-small-functions", "force-inline",
                                          "indirect-call-promotion", "icp"};
    const struct binary *rewritten = subject->rewritten ? subject->rewritten : subject->binary;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (bolt_ran_with(rewritten, options[i]))
            return error_detail(
                error_detail(
                    error_new("BOLT has replaced hot calls in %s, with -%s", binary_path(rewritten), options[i]),
                    "Its address map leaves them out, so they and their targets would look cold."),
                "Record the original, or a rewrite without that option.");
    return NULL;
}

struct error *bolt_original_check(const struct selection *selection)
{
    VECTOR_EACH(subject, &selection->subjects) {
        TRY(bolt_original_lost_calls(*subject));
        const struct binary *binary = (*subject)->binary;
        if (!binary_is_from_bolt(binary))
            continue;
        if (binary_goes_by_symbols(binary))
            return bolt_original_missing(binary, "block address map that fits its code");
        if (binary_has_probes(binary))
            return bolt_original_missing(binary, "pseudo probes that can be trusted");
        if (bolt_ran_with(binary, "icf"))
            return bolt_original_missing(binary, "debug info for the functions that -icf folded");
        TRY(check_map(binary));
    }
    return NULL;
}
