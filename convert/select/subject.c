#include "convert/select/subject.h"

#include "base/file.h"

struct error *subject_decode(struct subject *subject, const struct conversion *conversion)
{
    subject_forget_code(subject);
    struct code_counts *code = &subject->code;
    *code = (struct code_counts){.unmapped_are_offsets = subject->unmapped_are_offsets,
                                 .by_symbols = subject->original,
                                 .with_callers = conversion->options.uses_callers};
    VECTOR_EACH(module, &subject->modules)
        code_counts_add(code, subject->binary, *module, subject->program, conversion->counts, &conversion->scale);
    return hot_code_build(&subject->hot, subject->binary, code, conversion->options.jobs, conversion->warnings);
}

const char *subject_program_name(const struct subject *subject)
{
    const struct module *ran = subject->modules.items[0];
    bool ran_as_built = ran->kind == MODULE_FILE && !mapping_path_is_memfd(ran->path) && !subject->rewritten;
    return path_base_name(ran_as_built ? ran->path : binary_path(subject->binary));
}

void subject_forget_code(struct subject *subject)
{
    code_counts_deinit(&subject->code);
    hot_code_deinit(&subject->hot);
}

void subject_destroy(struct subject *subject)
{
    subject_forget_code(subject);
    VECTOR_DEINIT(&subject->modules);
    if (subject->binary)
        binary_destroy(subject->binary);
    binary_destroy(subject->original);
    binary_destroy(subject->rewritten);
    free(subject);
}

void selection_deinit(struct selection *selection)
{
    VECTOR_EACH(subject, &selection->subjects)
        subject_destroy(*subject);
    VECTOR_DEINIT(&selection->subjects);
    VECTOR_EACH(omitted, &selection->omitted)
        hot_symbols_deinit(&omitted->symbols);
    MAP_DEINIT(&selection->omitted);
    VECTOR_DEINIT(&selection->waiting);
    VECTOR_EACH(spent, &selection->spent)
        VECTOR_DEINIT(&spent->modules);
    VECTOR_DEINIT(&selection->spent);
    MAP_DEINIT(&selection->spent_gaps);
    interner_deinit(&selection->spent_names);
}

bool selection_covers(const struct selection *selection, const struct tally *tally)
{
    VECTOR_EACH(subject, &selection->subjects)
        VECTOR_EACH(module, &(*subject)->modules)
            if (tally_belongs(tally, *module, (*subject)->program))
                return true;
    VECTOR_EACH(spent, &selection->spent)
        VECTOR_EACH(module, &spent->modules)
            if (tally_belongs(tally, *module, spent->program))
                return true;
    return false;
}
