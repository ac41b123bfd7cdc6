#include "toolchain/check/check_build.h"

#include "base/file.h"
#include "base/text.h"
#include "toolchain/check/check_binary.h"
#include "toolchain/check/check_overview.h"
#include "toolchain/check/compile_commands.h"
#include "toolchain/compiler.h"
#include "toolchain/edits.h"

#include <string.h>

static const double least_foreign_share = 0.9;

/* Asks each compiler once. */
static struct error *require_clang(const ir_sources *sources)
{
    CLEANUP(interner_deinit) struct interner asked = {0};
    VECTOR_EACH(source, sources) {
        const char *name = source->command.items[0];
        AUTO_FREE char *path =
            *name != '/' && strchr(name, '/') ? string_format("%s/%s", source->directory, name) : string_copy(name);
        size_t known = asked.entries.count;
        if (interner_add(&asked, path, strlen(path)) < known)
            continue;
        struct compiler compiler = {0};
        struct error *unknown = compiler_identify(path, &compiler);
        if (!unknown && compiler.family == COMPILER_CLANG)
            continue;
        struct error *error =
            unknown && unknown->system_code
                ? error_from_errno(unknown->system_code, "cannot run %s, which compiles %s", name, source->file)
                : error_new("%s is compiled by %s, which is not clang and makes no LLVM IR", source->file, name);
        error_destroy(unknown);
        return error_detail(error, "Build the program with -g, and check it with --binary.");
    }
    return NULL;
}

static struct error *read_build(const char *build, ir_sources *sources)
{
    bool names_file = file_is_regular(build);
    AUTO_FREE char *path = names_file ? string_copy(build) : string_format("%s/compile_commands.json", build);
    AUTO_FREE char *folder = string_format("%.*s.", (int)(path_base_name(path) - path), path);
    CLEANUP(buffer_deinit) struct buffer json = {0};
    TRY(error_detail(file_read(path, &json),
                     "CMake writes it when given -DCMAKE_EXPORT_COMPILE_COMMANDS=ON; for Make, use bear."));
    TRY(error_context(compile_commands_parse(buffer_as_string(&json), folder, sources), "%s", path));
    return require_clang(sources);
}

/* The check runs LLVM's probe pass itself, but the compiler would ignore the whole profile. */
static struct error *check_probe_flag(const ir_sources *sources, const char *build)
{
    VECTOR_EACH(source, sources)
        VECTOR_EACH(word, &source->command)
            if (strcmp(*word, "-fpseudo-probe-for-profiling") == 0)
                return NULL;
    return error_detail(error_new("the profile is made of pseudo probes, but %s is built without them", build),
                        "It applies only once the build has the flags from 'hotfeed flags --use'.");
}

static struct error *learn_from_ir(struct check_facts *facts, const struct check_request *request,
                                   struct warnings *warnings)
{
    CLEANUP(ir_sources_deinit) ir_sources sources = {0};
    VECTOR_EACH(file, &request->ir)
        VECTOR_PUSH(&sources, (struct ir_source){.file = string_copy(*file)});
    if (request->build) {
        TRY(read_build(request->build, &sources));
        facts->may_skip_none = false;
    }
    if (request->build && facts->profile->kind == PROFILE_PROBES)
        warnings_add(warnings, check_probe_flag(&sources, request->build));
    /* A pipe cannot be read again. */
    const char *profile_path = file_is_regular(request->path) ? request->path : NULL;
    return check_ir(facts, &sources,
                    &(struct check_ir_options){request->library, profile_path, request->jobs, warnings});
}

static struct error *learn_from_binaries(struct check_facts *facts, const struct check_request *request,
                                         struct warnings *warnings)
{
    struct binary_options options = {.warnings = warnings, .debug_directories = request->debug_directories};
    VECTOR_EACH(path, &request->binaries) {
        struct binary *binary;
        TRY(binary_open(*path, &options, &binary));
        struct error *error = check_binary(facts, binary, request->jobs, warnings);
        binary_destroy(binary);
        TRY(error);
    }
    return NULL;
}

struct error *check_build(const struct check_request *request, const struct profile *profile, struct warnings *warnings,
                          struct buffer *text, struct check_outcome *outcome)
{
    if (consumer_is_gcc(profile->consumer) && !request->binaries.count)
        return error_detail(error_new("%s is a profile for GCC, which LLVM cannot apply", request->path),
                            "Build the program with -g, and check it with --binary.");
    CLEANUP(profile_deinit) struct profile moved = {0};
    size_t followed = edits_follow(request->path, profile, request->source_maps, &moved, warnings).followed;
    if (followed && !request->follows_edits)
        warnings_note(
            warnings,
            error_detail(
                error_new("%s function%s changed since %s was made, and this judges the profile as it is",
                          COUNTED(followed), request->path),
                "'hotfeed flags --use' builds with a copy that follows the edits. To judge that, add --follow-edits."));
    CLEANUP(check_facts_deinit) struct check_facts facts = {0};
    check_facts_init(&facts, followed && request->follows_edits ? &moved : profile, profile, request->own_profiles);
    facts.is_just_built = request->is_just_built;
    TRY(request->binaries.count ? learn_from_binaries(&facts, request, warnings)
                                : learn_from_ir(&facts, request, warnings));
    CLEANUP(check_report_deinit) struct check_report report = {0};
    check_report_build(&report, &facts);
    if (!report.samples)
        warnings_add(warnings, error_new("%s has no samples that a compiler could use", request->path));
    check_overview_write(&report, request->json, text);
    *outcome =
        (struct check_outcome){.applied = share_of(report.applied, report.samples),
                               .set_aside = share_of(report.set_aside, report.samples),
                               .is_foreign = share_of(report.unknown_code, report.samples) >= least_foreign_share,
                               .is_other_program = report.other_program != NULL};
    return NULL;
}
