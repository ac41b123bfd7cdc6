#include "views/stacks/view_inputs.h"

#include "convert/conversion.h"

struct error *view_inputs_open_files(struct view_inputs *view, const struct conversion_options *options,
                                     string_list binaries, bool allows_others)
{
    view->conversion = (struct conversion){.counts = &view->counts, .options = *options, .warnings = &view->warnings};
    view->conversion.options.binaries.warnings = &view->warnings;
    view->files.conversion = &view->conversion;
    VECTOR_EACH(path, &binaries)
        TRY(module_files_name(&view->files, *path, allows_others));
    return NULL;
}

void view_inputs_deinit(struct view_inputs *view)
{
    profile_deinit(&view->profile);
    weighing_deinit(&view->weighing);
    stack_table_deinit(&view->stacks);
    VECTOR_DEINIT(&view->unweighed);
    module_files_deinit(&view->files);
    conversion_deinit(&view->conversion);
    counts_deinit(&view->counts);
    held_files_deinit(&view->fetched);
    MAP_DEINIT(&view->debuts);
    warnings_deinit(&view->warnings);
}
