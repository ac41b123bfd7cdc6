#include "lbr/path_counter.h"

#include "lbr/stacks.h"

#include <linux/perf_event.h>

struct mapped_place {
    const struct module *module; /* NULL if unmapped */
    uint64_t place;
};

static struct mapped_place place_in(const struct region *region, uint64_t address)
{
    return region ? (struct mapped_place){region->module, address + region->bias} : (struct mapped_place){0};
}

static const struct region *touch(struct path_counter *counter, const struct view *view, uint64_t address)
{
    const struct region *region = view_find(view, address);
    if (!region || region->module->kind == MODULE_OTHER)
        return region;
    VECTOR_EACH(known, &counter->touched)
        if ((*known)->module == region->module)
            return region;
    VECTOR_PUSH(&counter->touched, region);
    return region;
}

static bool holds(const struct region *region, uint64_t address)
{
    return region && address - region->start < region->end - region->start;
}

/* Most addresses lie in the region of the one before. */
static void translate(struct path_counter *counter, const struct view *view, struct sample_stack stack,
                      const struct sample *sample)
{
    counter->frames.count = counter->ends.count = counter->touched.count = 0;
    for (size_t i = 0; i < stack.count; i++)
        if (stack.chain[i] < (uint64_t)PERF_CONTEXT_MAX)
            VECTOR_PUSH(&counter->frames, place_in(view_find(view, stack.chain[i]), stack.chain[i]));
    VECTOR_RESERVE(&counter->ends, 2 * sample->branch_count);
    struct mapped_place *end = counter->ends.items;
    const struct region *region = NULL;
    for (size_t i = stack_newest_is_doubled(sample->branches, sample->branch_count); i < sample->branch_count; i++) {
        const struct branch *branch = &sample->branches[i];
        if (branch_is_wrong_path(branch))
            continue;
        region = holds(region, branch->from) ? region : touch(counter, view, branch->from);
        *end++ = place_in(region, branch->from);
        region = holds(region, branch->to) ? region : touch(counter, view, branch->to);
        *end++ = place_in(region, branch->to);
    }
    counter->ends.count = (size_t)(end - counter->ends.items);
}

static uint64_t seen_from(const struct module *module, const struct mapped_place *mapped)
{
    return mapped->module == module ? mapped->place : PLACE_OUTSIDE;
}

/* What happens outside the module is one frame and no branches. */
static void project(struct path_counter *counter, const struct module *module)
{
    struct path *path = &counter->path;
    path->chain.count = path->branches.count = 0;
    VECTOR_EACH(frame, &counter->frames) {
        uint64_t place = seen_from(module, frame);
        if (place != PLACE_OUTSIDE || !path->chain.count || *VECTOR_LAST(&path->chain) != PLACE_OUTSIDE)
            VECTOR_PUSH(&path->chain, place);
    }
    for (size_t i = 0; i < counter->ends.count; i += 2) {
        const struct mapped_place *ends = &counter->ends.items[i];
        struct path_branch branch = {seen_from(module, &ends[0]), seen_from(module, &ends[1])};
        if (branch.from != PLACE_OUTSIDE || branch.to != PLACE_OUTSIDE)
            VECTOR_PUSH(&path->branches, branch);
    }
}

void path_counter_add(struct path_counter *counter, struct counts *counts, const struct view *view,
                      const struct series *series, const struct sample *sample)
{
    if (!sample->branch_count || !stack_holds_every_branch(sample->event))
        return;
    translate(counter, view, stack_reader_read(counter->reader, view, series, sample), sample);
    VECTOR_EACH(region, &counter->touched) {
        project(counter, (*region)->module);
        struct tally *tally = counts_tally(counts, (*region)->module, view_program(view, *region), series);
        path_set_add(&tally->paths, &counter->path, 1);
        if (counter->spill)
            path_set_spill(&tally->paths, counter->spill);
    }
}

void path_counter_deinit(struct path_counter *counter)
{
    VECTOR_DEINIT(&counter->frames);
    VECTOR_DEINIT(&counter->ends);
    VECTOR_DEINIT(&counter->touched);
    path_deinit(&counter->path);
}
