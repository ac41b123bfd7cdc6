#include "convert/builds.h"

#include "base/file.h"
#include "base/text.h"
#include "convert/build_outlines.h"
#include "convert/counting.h"
#include "convert/llvm/cold_functions.h"
#include "convert/llvm/source_marking.h"
#include "convert/select/binary_kind.h"
#include "convert/select/bolt_original.h"
#include "convert/select/coverage.h"
#include "convert/select/main_source.h"
#include "convert/select/selection.h"
#include "profile/edits/anchors.h"
#include "profile/edits/keepers.h"
#include "profile/edits/program_marks.h"
#include "profile/merge.h"

#include <sys/stat.h>

/* A binary, or a program that is still to be selected. */
struct dated {
    uint64_t hour, first, last; /* as in a debut; a file of this machine has only the time when it was written */
    size_t rank;
    struct subject *subject;
    const struct ranked_module *waiting;
};

typedef VECTOR(struct dated) timeline;

/* Binaries whose counts add up without a check. It borrows them. */
struct build {
    struct selection selection;
    struct profile marked; /* holds nothing but the marks */
    struct mark_index marks;
};

struct adder {
    const struct conversion *conversion;
    enum consumer consumer;
    struct merge merge;
    struct keepers keepers;
    string_vector names;
    struct build newest;
    key_set sought; /* stems, in the newest build */
};

static void build_deinit(struct build *build)
{
    VECTOR_DEINIT(&build->selection.subjects);
    mark_index_deinit(&build->marks);
    profile_deinit(&build->marked);
}

static int newest_first(const void *left, const void *right)
{
    const struct dated *a = left, *b = right;
    ORDER_BY(b->hour, a->hour);
    ORDER_BY(b->first, a->first);
    ORDER_BY(b->last, a->last);
    return compare_u64(a->rank, b->rank);
}

static struct dated date_module(const struct conversion *conversion, const struct module *module, size_t rank)
{
    struct build_debut debut = binary_source_debut(&conversion->options.source, module);
    return (struct dated){.hour = debut.hour, .first = debut.first, .last = debut.last, .rank = rank};
}

static struct dated date_subject(const struct conversion *conversion, struct subject *subject, size_t rank)
{
    struct dated dated = {.rank = rank};
    struct stat status;
    if (binary_source_is_store(&conversion->options.source))
        dated = date_module(conversion, subject->modules.items[0], rank);
    else if (stat(binary_path(subject->binary), &status) == 0)
        dated.first = (uint64_t)file_modified_ns(&status);
    dated.subject = subject;
    return dated;
}

static bool are_builds_of_one(const struct subject *a, const struct subject *b)
{
    if (strcmp(subject_program_name(a), subject_program_name(b)) == 0)
        return true;
    AUTO_FREE char *first = main_source_find(a->binary), *second = first ? main_source_find(b->binary) : NULL;
    return second && strcmp(path_base_name(first), path_base_name(second)) == 0;
}

static bool has_other_build(const struct selection *selection, const struct subject *subject)
{
    VECTOR_EACH(other, &selection->subjects)
        if (*other != subject && are_builds_of_one(*other, subject))
            return true;
    return false;
}

bool builds_need_aligning(const struct conversion *conversion, const struct selection *selection)
{
    if (binary_source_is_store(&conversion->options.source))
        return true;
    VECTOR_EACH(subject, &selection->subjects)
        if (has_other_build(selection, *subject))
            return true;
    return false;
}

static struct error *read_stored_marks(const struct adder *adder, struct build *build)
{
    const struct binary_source *source = &adder->conversion->options.source;
    VECTOR_EACH(subject, &build->selection.subjects) {
        CLEANUP(profile_deinit) struct profile own = {0};
        if (source->read_marks)
            TRY(source->read_marks(source->context, &(*subject)->modules.items[0]->build_id, &own,
                                   adder->conversion->warnings));
        /* Without its folder, no file of this machine is read. */
        AUTO_FREE char *main_source = own.program_marks.count ? NULL : main_source_find((*subject)->binary);
        if (main_source)
            program_marks_add(&own, subject_program_name(*subject), path_base_name(main_source));
        program_marks_join(&build->marked, &own);
        source_marks_join(&build->marked, &own);
    }
    return NULL;
}

/* The source on this machine can be that of the newest build only. */
static struct error *find_marks(const struct adder *adder, struct build *build, struct profile *part)
{
    if (binary_source_is_store(&adder->conversion->options.source)) {
        TRY(read_stored_marks(adder, build));
        program_marks_join(part, &build->marked);
    } else {
        program_marks_make(part, &build->selection);
        AUTO_FREE char *directory = realpath(".", NULL);
        if (build == &adder->newest)
            source_marks_make(part, &build->selection, text_or_empty(directory));
        source_marks_join(&build->marked, part);
    }
    warnings_add(adder->conversion->warnings, error_context(mark_index_read(&build->marks, &build->marked),
                                                            "ignored the marks of %s", *VECTOR_LAST(&adder->names)));
    return NULL;
}

/* The newest build's lines count even where it has no samples. Namesakes show only now, too. */
static struct error *aim_at_newest(struct adder *adder, const struct outlines *older)
{
    AUTO_MAP key_set stems = {0};
    VECTOR_EACH(outline, &older->list) {
        uint64_t stem = outline_stem(outline->name);
        if (!MAP_FIND(&adder->sought, stem, 0))
            MAP_PUT(&stems, stem, 0);
        MAP_PUT(&adder->sought, stem, 0);
    }
    CLEANUP(outlines_deinit) struct outlines found = {0};
    VECTOR_EACH(subject, &adder->newest.selection.subjects)
        TRY(outline_by_stems(&found, (*subject)->binary, &stems, adder->consumer, &adder->newest.marks,
                             adder->conversion->options.jobs));
    merge_aim_at(&adder->merge, &found, adder->names.items[0]);
    return NULL;
}

/* After its program or else its newest binary, which is given. */
static char *name_of(const struct conversion *conversion, const struct selection *selection,
                     const struct subject *subject)
{
    VECTOR_EACH(other, &selection->subjects)
        subject = (*other)->modules.items[0] == (*other)->program ? *other : subject;
    if (!binary_source_is_store(&conversion->options.source))
        return string_copy(binary_path(subject->binary));
    return string_format("build %.12s", build_id_format(&subject->modules.items[0]->build_id).text);
}

static struct error *add_build(struct adder *adder, struct build *build, const struct conversion *conversion)
{
    CLEANUP(profile_deinit) struct profile part = {.consumer = adder->consumer};
    TRY(count_selection(conversion, &build->selection, &part));
    TRY(find_marks(adder, build, &part));
    CLEANUP(outlines_deinit) struct outlines outlines = {0};
    const char *name = *VECTOR_LAST(&adder->names);
    /* Probes have checksums instead. */
    for (size_t i = 0; i < build->selection.subjects.count && part.kind != PROFILE_PROBES; i++)
        outline_subject(&outlines, &part, build->selection.subjects.items[i], &build->marks);
    if (build == &adder->newest)
        merge_aim_at(&adder->merge, &outlines, name);
    else
        TRY(aim_at_newest(adder, &outlines));
    /* A library's older build comes without its program. */
    program_marks_join(&part, &adder->merge.sum);
    keepers_adapt(&adder->keepers, &part, &adder->merge.sum, &adder->merge.anchors->outlines);
    return part.functions.count ? merge_add(&adder->merge, &part, &outlines, name, 1) : NULL;
}

/* One program may have run with several builds of a library, and the user may have named several of either. */
static struct error *add_selection(struct adder *adder, const struct selection *selection,
                                   const struct conversion *conversion)
{
    AUTO_VECTOR timeline left = {0};
    VECTOR_EACH(subject, &selection->subjects)
        VECTOR_PUSH(&left, date_subject(conversion, *subject, left.count));
    VECTOR_SORT(&left, newest_first);
    while (left.count) {
        CLEANUP(build_deinit) struct build older = {0};
        struct build *build = adder->names.count ? &older : &adder->newest;
        const struct subject *newest = left.items[0].subject;
        size_t kept = 0;
        VECTOR_EACH(dated, &left) {
            if (has_other_build(&build->selection, dated->subject))
                left.items[kept++] = *dated;
            else
                VECTOR_PUSH(&build->selection.subjects, dated->subject);
        }
        left.count = kept;
        VECTOR_PUSH(&adder->names, name_of(conversion, &build->selection, newest));
        TRY(add_build(adder, build, conversion));
    }
    return NULL;
}

/* Leaves it empty, with a warning, if it cannot be used. */
static struct error *select_waiting(struct selection *own, const struct selection *selection,
                                    const struct conversion *conversion, const struct ranked_module *build)
{
    select_waiting_build(own, conversion, build);
    TRY(count_settle(conversion, own));
    TRY(bolt_original_check(own));
    return selection_keep_kind_of(own, selection->subjects.items[0]->binary, conversion);
}

/* Notes are about the program, and the selected build has given them. */
static struct error *add_waiting(struct adder *adder, struct selection *own, const struct selection *selection,
                                 const struct ranked_module *build, struct profile *listed)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct conversion quiet = *adder->conversion;
    quiet.warnings = &warnings;
    struct error *error = select_waiting(own, selection, adder->conversion, build);
    if (!error)
        error = add_selection(adder, own, &quiet);
    if (!error && quiet.options.symbol_list)
        error = cold_functions_list_all(listed, &quiet, own);
    warnings_absorb(adder->conversion->warnings, &warnings);
    return error;
}

static struct error *add_all(struct adder *adder, struct selection *selection, struct selection *newest,
                             struct profile *listed)
{
    const struct conversion *conversion = adder->conversion;
    AUTO_VECTOR timeline programs = {0};
    const struct module *selected = selection->subjects.items[0]->program;
    VECTOR_PUSH(&programs, selected ? date_module(conversion, selected, 0) : (struct dated){0});
    VECTOR_EACH(build, &selection->waiting) {
        VECTOR_PUSH(&programs, date_module(conversion, build->module, programs.count));
        VECTOR_LAST(&programs)->waiting = build;
    }
    VECTOR_SORT(&programs, newest_first);
    VECTOR_EACH(program, &programs) {
        CLEANUP(selection_deinit) struct selection older = {0};
        if (program->waiting)
            TRY(add_waiting(adder, adder->names.count ? &older : newest, selection, program->waiting, listed));
        else
            TRY(add_selection(adder, selection, conversion));
        coverage_spend(selection, &older, conversion);
    }
    coverage_spend(selection, newest, conversion);
    selection->waiting.count = 0;
    return NULL;
}

struct error *builds_add_up(const struct conversion *conversion, struct selection *selection, struct profile *profile)
{
    const char *advice = binary_source_is_store(&conversion->options.source)
                             ? "The build that appeared last wins. Choose another with --build-id."
                             : "The newest file wins. Name only one with --binary to choose another.";
    struct adder adder = {.conversion = conversion,
                          .consumer = profile->consumer,
                          .merge = {.warnings = conversion->warnings,
                                    .conflict_advice = advice,
                                    .keeps_names = !binary_source_is_store(&conversion->options.source)}};
    CLEANUP(selection_deinit) struct selection newest = {0};
    CLEANUP(profile_deinit) struct profile listed = {0};
    struct error *error = add_all(&adder, selection, &newest, &listed);
    if (!error) {
        merge_finish(&adder.merge);
        keepers_settle(&adder.keepers, &adder.merge.sum);
        profile_deinit(profile);
        *profile = adder.merge.sum;
        adder.merge.sum = (struct profile){0};
        profile_add_symbols(profile, &listed.symbols);
    }
    merge_deinit(&adder.merge);
    keepers_deinit(&adder.keepers);
    string_vector_deinit(&adder.names);
    build_deinit(&adder.newest);
    MAP_DEINIT(&adder.sought);
    return error;
}
