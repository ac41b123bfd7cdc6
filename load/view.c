#include "load/view.h"

#include "views/stacks/name_hints.h"

static bool has_only_waits(const struct view_inputs *view)
{
    VECTOR_EACH(series, &view->counts.series)
        if (!(*series)->event.is_off_cpu)
            return false;
    return view->counts.series.count && !view->stacks.stacks.count;
}

static struct error *check_time(const struct view_inputs *view, enum view_time time)
{
    bool has_waits = false, has_others = view->stacks.stacks.count > 0;
    VECTOR_EACH(each, &view->counts.series) {
        const struct series *series = *each;
        has_waits |= series->event.is_off_cpu;
        has_others |= !series->event.is_off_cpu;
    }
    if (time == TIME_CPU)
        return has_only_waits(view)
                   ? error_detail(error_new("all samples are of time off the CPU"), "Add --time off-cpu.")
                   : NULL;
    if (view->stacks.stacks.count)
        return error_new("--time cannot be used with folded stacks, which do not say what they count");
    if (has_waits || (!has_others && view->counts.filtered_out) || (view->counts.filtered_out && time == TIME_WALL))
        return NULL;
    return error_detail(error_new("there are no samples of time off the CPU"),
                        "Record with --off-cpu. If you did, no chosen thread was blocked.");
}

struct error *load_view(string_list paths, const struct view_request *request, struct view_inputs *view)
{
    bool with_stacks = request->load.counts.keeps_call_stacks;
    struct load_result result = {.counts = &view->counts,
                                 .stacks = with_stacks ? &view->stacks : NULL,
                                 .outline = request->outline,
                                 .profile = request->is_side_of_diff ? &view->profile : NULL};
    TRY(load_inputs(paths, &request->load, &result, &view->warnings));
    view->is_profile = result.is_profile;
    if (view->is_profile)
        return NULL;
    struct weighing_request weighing = request->weighing;
    /* The page has every kind of time, and that of a hung process opens at its waits. */
    if (request->load.counts.keeps_times && weighing.time == TIME_CPU && has_only_waits(view))
        weighing.time = TIME_OFF_CPU;
    TRY(check_time(view, weighing.time));
    TRY(view->stacks.stacks.count ? NULL : load_check_not_empty(&view->counts));
    weighing.has_folded = view->stacks.stacks.count > 0;
    TRY(weighing_init(&view->weighing, &view->counts, &weighing, &view->warnings));
    TRY(view_inputs_open_files(view, &request->conversion, request->load.counts.search.binaries,
                               request->is_side_of_diff));
    if (with_stacks)
        TRY(stack_table_add_stacks(&view->stacks, &view->files, &view->counts.call_stacks));
    if (request->load.counts.keeps_times)
        VECTOR_APPEND(&view->unweighed, &view->stacks.stacks);
    stack_table_weigh(&view->stacks, &view->weighing);
    name_hints_add(&view->stacks, &view->files);
    return NULL;
}
