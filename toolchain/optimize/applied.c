#include "toolchain/optimize/applied.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/binary.h"
#include "load/load.h"
#include "toolchain/check/check_build.h"
#include "toolchain/optimize/invocation.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <string.h>

static const double NOTABLE_SHARE = 0.01;

/* The part of a profile that belongs to files which the build passed over. */
struct passed_over {
    const struct profile *profile;
    struct interner compiled;
    uint64_t total, hottest_total;
    char *hottest;
};

typedef void unit_visitor(void *context, Dwarf_Die *unit, const struct binary *binary);

static void add_sources(struct interner *names, const struct build_sources *sources)
{
    VECTOR_EACH(source, &sources->compiled) {
        interner_string(names, *source);
        interner_string(names, path_base_name(*source));
    }
}

static uint64_t total_of_unit(Dwarf_Die *unit, const struct binary *binary, const struct profile *profile)
{
    uint64_t total = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;) {
        /* The linker leaves 0 for code that it has dropped. */
        for (uint64_t address = start; start && address < end;) {
            const struct symbol *symbol = binary_symbol_at(binary, address);
            const struct function_profile *function = symbol ? profile_find(profile, symbol->name) : NULL;
            add_to_count(&total, function ? function->total : 0);
            address = MAX_OF(symbol ? symbol->end : 0, address + 1);
        }
    }
    return total;
}

/* Outside the build's folder, only its name is left to go by: -fdebug-prefix-map can lead anywhere, even to a copy. */
static bool was_compiled(const struct interner *sources, Dwarf_Die *unit, const char *name)
{
    Dwarf_Attribute attribute;
    const char *folder = *name == '/' ? NULL : dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    AUTO_FREE char *path = folder ? string_format("%s/%s", folder, name) : string_copy(name);
    AUTO_FREE char *real = *path == '/' ? realpath(path, NULL) : NULL;
    AUTO_FREE char *here = realpath(".", NULL), *top = string_format("%s/", text_or_empty(here));
    const char *key = real && text_starts_with(real, top) ? real : path_base_name(name);
    return interner_find(sources, key, strlen(key)) != SIZE_MAX;
}

static void add_unit(void *context, Dwarf_Die *unit, const struct binary *binary)
{
    struct passed_over *passed = context;
    const char *path = text_or_empty(dwarf_diename(unit));
    if (!name_is_c_family_source(path) || was_compiled(&passed->compiled, unit, path))
        return;
    uint64_t total = total_of_unit(unit, binary, passed->profile);
    add_to_count(&passed->total, total);
    if (total <= passed->hottest_total)
        return;
    free(passed->hottest);
    passed->hottest = string_copy(path);
    passed->hottest_total = total;
}

static struct error *visit_units(const char *path, unit_visitor *visit, void *context)
{
    struct binary *binary;
    TRY(binary_open(path, &(struct binary_options){0}, &binary));
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    Dwarf *handle = dwarf_begin(descriptor, DWARF_C_READ);
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; handle && dwarf_get_units(handle, at, &at, NULL, NULL, &unit, NULL) == 0;)
        visit(context, &unit, binary);
    dwarf_end(handle);
    binary_destroy(binary);
    return NULL;
}

struct error *applied_measure(struct workspace *work, const char *path, const string_vector *binaries,
                              const struct build_sources *sources, double *applied)
{
    workspace_begin_step(work, "check", "checking the profile against the build");
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(load_profile(path, &profile));
    struct check_request request = {
        .path = path,
        .binaries = {.items = (const char **)binaries->items, .count = binaries->count},
        .own_profiles = {.items = (const char **)sources->own_profiles.items, .count = sources->own_profiles.count},
        .follows_edits = true,
        .is_just_built = true};
    CLEANUP(buffer_deinit) struct buffer report = {0};
    struct check_outcome outcome;
    TRY(check_build(&request, &profile, work->warnings, &report, &outcome));
    if (outcome.is_other_program)
        warnings_add(work->warnings,
                     error_new("%s was made from another program, so none of it counts as applied", path));
    if (outcome.set_aside >= NOTABLE_SHARE)
        warnings_add(work->warnings, error_detail(error_new("%s of the profile is lost to static functions of one name",
                                                            text_of_share(outcome.set_aside).text),
                                                  "Rename them. The check's log lists them: %s", work->log));
    *applied = outcome.is_other_program ? 0 : outcome.applied;
    TRY(file_write_atomically(work->log, report.items, report.count));

    struct passed_over passed = {.profile = &profile};
    add_sources(&passed.compiled, sources);
    struct error *error = NULL;
    VECTOR_EACH(binary, binaries)
        error = error ? error : visit_units(*binary, add_unit, &passed);
    interner_deinit(&passed.compiled);
    AUTO_FREE char *hottest = passed.hottest;
    TRY(error);
    double lost = MIN_OF(share_of(passed.total, profile_total(&profile)), 1);
    *applied *= 1 - lost;
    if (lost >= NOTABLE_SHARE)
        warnings_add(work->warnings,
                     build_advise(error_new("%s of the profile is for files that were not compiled with it, such as %s",
                                            text_of_share(lost).text, hottest)));
    workspace_tell(work, "%s applies", text_of_share(*applied).text);
    return NULL;
}

struct leftovers {
    struct interner for_training, since, found;
};

static void leftovers_deinit(struct leftovers *leftovers)
{
    interner_deinit(&leftovers->for_training);
    interner_deinit(&leftovers->since);
    interner_deinit(&leftovers->found);
}

static void add_leftover(void *context, Dwarf_Die *unit, const struct binary *binary)
{
    (void)binary;
    struct leftovers *leftovers = context;
    /* rustc names a unit CRATE_ROOT/@/PART. */
    const char *name = text_or_empty(dwarf_diename(unit)), *part = strstr(name, "/@/");
    AUTO_FREE char *source = string_copy_length(name, part ? (size_t)(part - name) : strlen(name));
    if (was_compiled(&leftovers->for_training, unit, source) && !was_compiled(&leftovers->since, unit, source))
        interner_string(&leftovers->found, source);
}

struct error *applied_check_rebuilt(const string_vector *binaries, const struct build_sources *for_training,
                                    const struct build_sources *since)
{
    CLEANUP(leftovers_deinit) struct leftovers leftovers = {0};
    add_sources(&leftovers.for_training, for_training);
    add_sources(&leftovers.since, since);
    VECTOR_EACH(binary, binaries)
        TRY(visit_units(*binary, add_leftover, &leftovers));
    if (!leftovers.found.entries.count)
        return NULL;
    struct error *error =
        error_new("the build kept %s file%s as compiled for training, such as %s",
                  COUNTED(leftovers.found.entries.count), (const char *)leftovers.found.entries.items[0].bytes);
    return error_detail(error, "Have --build clean bundled libraries too, as 'make distclean' may.");
}

void applied_warn_of_unreached(const struct conversion *conversion, const struct selection *selection)
{
    uint64_t total = 0, unreached = 0;
    const struct flow_graph *hottest = NULL;
    VECTOR_EACH(subject, &selection->subjects) {
        VECTOR_EACH(graph, &(*subject)->hot.graphs) {
            add_to_count(&total, graph->amount);
            /* Code without a name is the linker's stubs. */
            if (graph->source || !graph->name || binary_goes_by_symbols((*subject)->binary))
                continue;
            add_to_count(&unreached, graph->amount);
            hottest = hottest && hottest->amount >= graph->amount ? hottest : graph;
        }
    }
    if (!hottest || share_of(unreached, total) < NOTABLE_SHARE)
        return;
    struct error *warning = error_new("%s of the training is in code that did not get hotfeed's flags, such as %s",
                                      text_of_share(share_of(unreached, total)).text, hottest->name);
    error_detail(warning,
                 "It has no debug info, and is not optimized. For assembly and prebuilt libraries, that is usual.");
    warnings_add(conversion->warnings, build_advise(warning));
}
