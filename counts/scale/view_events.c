/* Which events a view shows, and in what unit it weighs them. */
#include "cli/shared/view_inputs.h"

#include "base/text.h"
#include "counts/scale/scale.h"

#include <string.h>

/* A branch stack's address is where it ended, which says less about time than the ticks beside it. */
static unsigned merit_of(const struct series *series)
{
    return (series->event.measures_time ? 2u : 0u) + (series->event.source == SOURCE_TIMER ? 1u : 0u);
}

/* Of all series, or of those that were recorded together with `beside`. */
static const struct series *best_series(const struct view_inputs *view, const struct series *beside)
{
    const struct series *best = NULL;
    /* NOLINTBEGIN(clang-analyzer-core.NullDereference): no series is NULL. */
    VECTOR_EACH(each, &view->counts.series)
        if (!(*each)->event.is_off_cpu && (!beside || (*each)->setup == beside->setup) &&
            filter_takes_event(&view->settings->filter, (*each)->event.name) &&
            (!best || merit_of(*each) > merit_of(best) ||
             (merit_of(*each) == merit_of(best) && (*each)->samples > best->samples)))
            best = *each;
    /* NOLINTEND(clang-analyzer-core.NullDereference) */
    return best;
}

/* The two kinds of core in a hybrid CPU share the time between their cycles. A clock covers all of it again. */
static bool shares_time_with(const struct series *series, const struct series *best)
{
    bool are_cycles = strstr(series->event.name, "cycles") && strstr(best->event.name, "cycles");
    return merit_of(series) == merit_of(best) &&
           (strcmp(series->event.name, best->event.name) == 0 || (are_cycles && strchr(series->event.name, '/')));
}

bool view_inputs_shows(const struct view_inputs *view, const struct series *series)
{
    if (!series)
        return true;
    if (series->event.is_off_cpu)
        return view->settings->time != TIME_CPU;
    if (view->settings->time == TIME_OFF_CPU)
        return false;
    const struct series *best = best_series(view, NULL), *own_best = best_series(view, series);
    if (!best || !own_best || !filter_takes_event(&view->settings->filter, series->event.name))
        return false;
    return shares_time_with(series, own_best) &&
           (series->event.measures_time || strcmp(series->event.name, best->event.name) == 0);
}

void view_inputs_warn_of_hidden(struct view_inputs *view)
{
    VECTOR_EACH(item, &view->counts.series) {
        const struct series *series = *item;
        const struct sample_filter *filter = &view->settings->filter;
        if (view->settings->time == TIME_OFF_CPU || series->event.is_off_cpu || view_inputs_shows(view, series) ||
            !counts_is_first_of_kin(&view->counts, series))
            continue;
        const struct series *best = best_series(view, series);
        uint64_t samples = counts_whole_series(&view->counts, series).samples;
        if (filter->events.count > 1 && filter_takes_event(filter, series->event.name))
            warnings_add(&view->warnings,
                         error_detail(error_new("the event '%s' is left out, since this view shows one event",
                                                series->event.name),
                                      "Give --event once, or see events side by side with annotate or flame."));
        else if (best && series_are_akin(series, best))
            warnings_add(
                &view->warnings,
                error_detail(
                    error_new("%s sample%s of the event '%s' %s left out, since other inputs have another event",
                              text_of_count(samples).text, text_plural(samples), series->event.name,
                              samples == 1 ? "is" : "are"),
                    "Choose events with --event."));
    }
}

bool view_inputs_weighs_time(const struct view_inputs *view, const struct series *series)
{
    if (view->weights != WEIGHTS_AS_READ)
        return view->weights == WEIGHTS_ARE_TIME;
    return series && (view->settings->time != TIME_CPU || series->cpu_time == series->period_sum);
}

void view_inputs_weigh_by_time(struct view_inputs *view)
{
    VECTOR_EACH(stack, &view->stacks.stacks)
        if (stack->series && stack->series->cpu_time)
            stack->weight = scale_count(share_of(stack->series->cpu_time, stack->series->period_sum), stack->weight);
}

enum weight_unit view_inputs_choose_unit(struct view_inputs *view)
{
    bool has_folded = false, has_clock = false, has_others = false, all_tell_time = true;
    VECTOR_EACH(stack, &view->stacks.stacks)
        has_folded |= !stack->series;
    VECTOR_EACH(series, &view->counts.series)
        if (view_inputs_shows(view, *series)) {
            bool is_clock = view_inputs_weighs_time(view, *series);
            has_clock |= is_clock;
            has_others |= !is_clock;
            all_tell_time &= *series && (*series)->cpu_time > 0;
        }
    if (has_folded + has_clock + has_others < 2)
        return WEIGHTS_AS_READ;
    if (all_tell_time && !has_folded)
        return WEIGHTS_ARE_TIME;
    warnings_add(&view->warnings,
                 error_detail(error_new("the inputs have no common unit, so each sample counts the same"),
                              "Unless they were sampled alike, report them one by one."));
    return WEIGHTS_ARE_SAMPLES;
}

void view_inputs_unify_weights(struct view_inputs *view)
{
    view->weights = view_inputs_choose_unit(view);
    if (view->weights == WEIGHTS_ARE_TIME)
        view_inputs_weigh_by_time(view);
    if (view->weights == WEIGHTS_ARE_SAMPLES)
        VECTOR_EACH(stack, &view->stacks.stacks)
            stack->weight = stack->samples;
}
