/* Chooses a recorded program, and opens the files that it ran. */
#include "base/text.h"
#include "binary/bolt_map.h"
#include "binary/dwarf/source_map.h"
#include "convert/select/architecture.h"
#include "convert/select/bolt_original.h"
#include "convert/select/match.h"
#include "convert/select/recorded_file.h"
#include "convert/select/selection.h"

static struct error *other_version(const struct binary *binary, const struct ranked_module *recorded)
{
    struct error *error = error_new("%s is not the file that took %s of the samples under that path",
                                    binary_path(binary), text_of_share(recorded->share).text);
    return error_detail(error, "Different files ran as %s. Name the one to cover with --binary, or record again.",
                        recorded->module->path);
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
        return match_wrong_binary(subject->binary, recorded, conversion);
    bolt_original_find(subject, conversion, (string_list){0});
    if (!binary_describes_its_code(subject_described(subject))) {
        *why = OMIT_NO_DEBUG_INFO;
        if (binary_is_from_bolt(subject->binary))
            return match_no_debug_info(subject->binary);
        return error_detail(match_no_debug_info_for(subject, conversion, module), "%s",
                            binary_source_remedy(&conversion->options.source));
    }
    TRY(match_decode_as(subject, conversion, module));
    if (module->build_id.size)
        return match_check_listed_id(subject, conversion);
    if (!match_fits(subject))
        return match_misfit(subject, conversion);
    match_warn_of_fit(subject, conversion);
    return NULL;
}

static struct error *select_build(struct selection *selection, const struct conversion *conversion,
                                  const struct module *program)
{
    AUTO_VECTOR ranking modules = rank_modules(conversion, program);
    CLEANUP(warnings_deinit) struct warnings problems = {0};
    size_t earlier = selection->subjects.count;
    double program_share = 0;
    VECTOR_EACH(ranked, &modules)
        program_share += ranked->share;
    VECTOR_EACH(ranked, &modules) {
        const struct module *module = ranked->module;
        if (module->kind != MODULE_FILE || (module != program && module_is_system_library(module)))
            continue;
        /* Symbols and offsets mean something in one binary only. */
        if (conversion->options.binaries.by_symbols && (program ? module != program : selection->subjects.count > 0))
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
        if (module == program && why == OMIT_UNUSABLE && !module_is_system_program(program)) {
            while (selection->subjects.count > earlier)
                subject_destroy(selection->subjects.items[--selection->subjects.count]);
            return error;
        }
        if (ranked->share >= MATCH_NOTABLE_SHARE * program_share || module == program)
            warnings_add(&problems, error);
        else
            error_destroy(error);
    }
    if (selection->subjects.count == earlier && problems.list.count == 0)
        return error_detail(ranking_detail(error_new("no sample fell in a program's own code"), conversion),
                            "Give the program a few seconds of real work, or name a system library with --binary.");
    struct error *cause = NULL;
    VECTOR_EACH(problem, &problems.list) {
        if (selection->subjects.count == earlier && !cause)
            cause = *problem;
        else
            warnings_add(conversion->warnings, *problem);
    }
    problems.list.count = 0;
    return cause;
}

static struct error *leave_out_build(struct error *cause, const struct ranked_module *build)
{
    return error_context(cause, "left out build %.12s (%s)", build_id_format(&build->module->build_id).text,
                         text_of_share(build->share).text);
}

void select_waiting_build(struct selection *selection, const struct conversion *conversion,
                          const struct ranked_module *build)
{
    warnings_add(conversion->warnings, leave_out_build(select_build(selection, conversion, build->module), build));
}

struct error *select_program(struct selection *selection, const struct conversion *conversion,
                             const struct module *program)
{
    AUTO_VECTOR ranking builds = program && binary_source_is_store(&conversion->options.source)
                                     ? rank_builds(conversion, program)
                                     : (ranking){0};
    if (builds.count < 2)
        return select_build(selection, conversion, program);
    VECTOR_EACH(build, &builds) {
        if (!selection->subjects.count)
            select_waiting_build(selection, conversion, build);
        else if (!conversion->options.binaries.by_symbols)
            VECTOR_PUSH(&selection->waiting, *build);
        else
            warnings_add(conversion->warnings,
                         leave_out_build(error_detail(error_new("this format describes one linked binary"),
                                                      "Choose it with --build-id."),
                                         build));
    }
    if (selection->subjects.count)
        return NULL;
    return error_new("none of the %zu builds of %s can be given a profile", builds.count, program->path);
}

static bool is_users_program(const struct conversion *conversion, const struct module *module)
{
    struct binary *binary = NULL;
    error_destroy(recorded_file_open(conversion, module, &binary));
    if (!binary)
        return false;
    bool has_debug_info = binary_has_debug_info(binary);
    binary_destroy(binary);
    return has_debug_info;
}

/* A load generator or a test tool can be hotter than the program that it drives. A store has its selectors for that. */
static void warn_of_rivals(const struct conversion *conversion, const ranking *programs,
                           const struct ranked_module *chosen)
{
    if (binary_source_is_store(&conversion->options.source))
        return;
    for (const struct ranked_module *rival = chosen + 1; rival < programs->items + programs->count; rival++) {
        if (rival->share < MATCH_NOTABLE_SHARE || rival->module->kind != MODULE_FILE ||
            module_is_system_program(rival->module) || !is_users_program(conversion, rival->module))
            continue;
        struct error *warning = error_new("several programs with debug info ran, and only the hottest is covered");
        error_detail(warning, "covered:  %s (%s)", chosen->module->path, text_of_share(chosen->share).text);
        error_detail(warning, "left out: %s (%s)", rival->module->path, text_of_share(rival->share).text);
        warnings_add(
            conversion->warnings,
            error_detail(warning,
                         "Name the one that you mean with --binary. Give a server's client to 'profile --load'."));
        return;
    }
}

struct error *select_hottest_program(struct selection *selection, const struct conversion *conversion)
{
    AUTO_VECTOR ranking modules = rank_modules(conversion, NULL);
    if (modules.count && modules.items[0].module->kind == MODULE_UNMAPPED)
        return error_detail(error_new("the recording does not say which binary ran: it has no mmap records"),
                            "Pass the binary with --binary, or use 'perf script --show-mmap-events'.");
    AUTO_VECTOR ranking programs = rank_programs(conversion);
    if (programs.count == 0)
        return select_program(selection, conversion, NULL);
    struct error *first_error = NULL;
    VECTOR_EACH(program, &programs) {
        struct error *error = select_program(selection, conversion, program->module);
        if (!error || !module_is_system_program(program->module)) {
            error_destroy(first_error);
            if (!error)
                warn_of_rivals(conversion, &programs, program);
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
