/* hotfeed check: whether a profile will work for a build. */
#include "base/file.h"
#include "base/text.h"
#include "cli/frame/command.h"
#include "cli/frame/print.h"
#include "cli/shared/edits.h"
#include "emit/profile/profile_file.h"
#include "load/inputs.h"
#include "toolchain/check/check_binary.h"
#include "toolchain/check/check_overview.h"
#include "toolchain/check/compile_commands.h"
#include "toolchain/flags/compiler.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct check_settings {
    const char *build, *library;
    string_list binaries, ir, debug_directories, source_maps;
    double least_percent;
    uint64_t jobs;
    bool json, follows_edits;
};

static struct error *read_profile(const char *path, struct profile *profile, enum profile_format *format)
{
    struct input *input;
    TRY(inputs_open(path, &input));
    bool is_profile = false;
    struct error *error = profile_file_detect(input, &is_profile);
    if (!error && !is_profile)
        error = error_detail(error_new("%s is not a profile for clang or GCC", input_name(input)),
                             "The profile comes first. Make one from a recording with hotfeed convert.");
    if (!error)
        error = profile_file_read(input, profile, format);
    input_destroy(input);
    return error;
}

static bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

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
    bool names_file = is_regular_file(build);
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

static struct error *learn_from_ir(struct check_facts *facts, const struct check_settings *settings,
                                   string_list operands, struct warnings *warnings)
{
    CLEANUP(ir_sources_deinit) ir_sources sources = {0};
    VECTOR_EACH(file, &settings->ir)
        VECTOR_PUSH(&sources, (struct ir_source){.file = string_copy(*file)});
    for (size_t i = 1; i < operands.count; i++)
        VECTOR_PUSH(&sources, (struct ir_source){.file = string_copy(operands.items[i])});
    if (settings->build)
        TRY(read_build(settings->build, &sources));
    if (settings->build && facts->profile->kind == PROFILE_PROBES)
        warnings_add(warnings, check_probe_flag(&sources, settings->build));
    /* A pipe cannot be read again. */
    const char *profile_path = is_regular_file(operands.items[0]) ? operands.items[0] : NULL;
    return check_ir(facts, &sources,
                    &(struct check_ir_options){settings->library, profile_path, settings->jobs, warnings});
}

static struct error *learn_from_binaries(struct check_facts *facts, const struct check_settings *settings,
                                         struct warnings *warnings)
{
    struct binary_options options = {.warnings = warnings, .debug_directories = settings->debug_directories};
    VECTOR_EACH(path, &settings->binaries) {
        struct binary *binary;
        TRY(binary_open(*path, &options, &binary));
        struct error *error = check_binary(facts, binary, settings->jobs, warnings);
        binary_destroy(binary);
        TRY(error);
    }
    return NULL;
}

static struct error *check(const struct check_settings *settings, string_list operands, struct warnings *warnings,
                           struct buffer *text, double *applied)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    enum profile_format format = FORMAT_EXTBINARY;
    TRY(read_profile(operands.items[0], &profile, &format));
    if (format == FORMAT_GCC && !settings->binaries.count)
        return error_detail(error_new("%s is a profile for GCC, which LLVM cannot apply", operands.items[0]),
                            "Build the program with -g, and check it with --binary.");
    CLEANUP(profile_deinit) struct profile moved = {0};
    size_t followed = edits_follow(operands.items[0], &profile, settings->source_maps, &moved).followed;
    if (followed && !settings->follows_edits) {
        print_note("%s function%s changed since %s was made, and this judges the profile as it is",
                   text_of_count(followed).text, text_plural(followed), operands.items[0]);
        print_detail(
            "'hotfeed flags --use' builds with a copy that follows the edits. To judge that, add --follow-edits.");
    }
    CLEANUP(check_facts_deinit) struct check_facts facts = {0};
    check_facts_init(&facts, followed && settings->follows_edits ? &moved : &profile);
    TRY(settings->binaries.count ? learn_from_binaries(&facts, settings, warnings)
                                 : learn_from_ir(&facts, settings, operands, warnings));
    CLEANUP(check_report_deinit) struct check_report report = {0};
    check_report_build(&report, &facts);
    if (!report.samples)
        warnings_add(warnings, error_new("%s has no samples that a compiler could use", operands.items[0]));
    check_overview_write(&report, settings->json, text);
    *applied = share_of(report.applied, report.samples);
    return NULL;
}

static int run_check(void *given, string_list operands)
{
    const struct check_settings *settings = given;
    if (operands.count == 0)
        return command_usage_error(error_new("check needs a profile"));
    if ((settings->binaries.count != 0) + (settings->build != NULL) + (settings->ir.count != 0) != 1)
        return command_usage_error(error_new("check needs exactly one of --binary, --ir and -p"));
    if (operands.count > 1 && !settings->ir.count)
        return command_usage_error(error_new("check takes one profile, but %zu were given", operands.count));
    struct error *error = source_maps_check(settings->source_maps);
    if (error)
        return command_usage_error(error);
    struct warnings warnings = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    double applied = 0;
    error = check(settings, operands, &warnings, &text, &applied);
    print_warnings(&warnings);
    if (error)
        return print_failure(error, STATUS_FAILURE);
    fputs(buffer_as_string(&text), stdout);
    if (applied >= settings->least_percent / 100)
        return STATUS_SUCCESS;
    print_note("%s of the profile applies, which is below --min-applied %g", text_of_share(applied).text,
               settings->least_percent);
    print_detail("Record a new profile from the current source.");
    return STATUS_GATE_NOT_MET;
}

#define FIELD(name) offsetof(struct check_settings, name)

static const struct command_option check_options[] = {
    {.name = "binary",
     .type = OPTION_LIST,
     .field = FIELD(binaries),
     .value = "ELF",
     .help = "Compare with this binary's debug info or probes. Needs no LLVM, and serves GCC too. Repeat it for "
             "each library that the profile covers."},
    {.name = "ir",
     .type = OPTION_LIST,
     .field = FIELD(ir),
     .value = "FILE",
     .help = "Apply the profile to these .ll or .bc files, made with -g -Xclang -disable-llvm-passes -emit-llvm."},
    {.name = "build-dir",
     .letter = 'p',
     .type = OPTION_TEXT,
     .field = FIELD(build),
     .value = "BUILD_DIR",
     .help = "Apply the profile to all that this folder's compile_commands.json compiles."},
    {.name = "min-applied",
     .type = OPTION_NUMBER,
     .field = FIELD(least_percent),
     .value = "PERCENT",
     .most = 100,
     .help = "Exit with status 3 if less of the profile applies."},
    {.name = "follow-edits",
     .type = OPTION_FLAG,
     .field = FIELD(follows_edits),
     .help = "Judge the profile as 'hotfeed flags --use' would pass it on, after it has followed edits to the source."},
    {.name = "source-map",
     .type = OPTION_LIST,
     .field = FIELD(source_maps),
     .value = "OLD=NEW",
     .help = "Look in the folder NEW for source that was profiled in OLD; may be repeated."},
    {.name = "json", .type = OPTION_FLAG, .field = FIELD(json), .help = "Print one JSON document."},
    {.name = "jobs",
     .type = OPTION_COUNT,
     .field = FIELD(jobs),
     .value = "N",
     .least = 1,
     .most = 1024,
     .help = "Work on N files at once. The default is one for each CPU."},
    {.name = "libllvm",
     .type = OPTION_TEXT,
     .field = FIELD(library),
     .value = "FILE",
     .help = "Use this libLLVM, in place of the installed one that suits the IR."},
    {.name = "debug-dir",
     .type = OPTION_LIST,
     .field = FIELD(debug_directories),
     .value = "DIR",
     .help = "Look here for a stripped binary's debug file. May be repeated."},
    {0},
};

const struct command check_command = {
    .name = "check",
    .summary = "Tell how much of a profile applies to a build",
    .usage = "PROFILE (--binary ELF | --ir FILE... | -p BUILD_DIR) [--min-applied PERCENT] [--json]",
    .description =
        "Reports the share of the profile's samples that fit the build, and lists the hottest functions that are "
        "missing, stale or built without debug info. With --ir or -p, LLVM's own loader does the matching.",
    .examples = "hotfeed check app.prof -p build --min-applied 90\n"
                "hotfeed check app.prof --ir main.bc parser.bc\n"
                "hotfeed check app.afdo --binary build/app --json",
    .groups = {{.title = "Options", .options = check_options}},
    .settings_size = sizeof(struct check_settings),
    .run = run_check,
};
