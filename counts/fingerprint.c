#include "counts/fingerprint.h"

#include "base/text.h"
#include "counts/filter.h"

static uint64_t time_after(uint64_t start, double seconds)
{
    return seconds < 1e10 ? add_saturating(start, (uint64_t)(seconds * 1e9)) : UINT64_MAX;
}

struct fingerprint fingerprint_of(const struct recording_info *info, const struct sample_filter *filter)
{
    uint64_t from = filter && filter->from > 0 ? time_after(info->origin, filter->from) : 0;
    uint64_t to = filter && filter->to > 0 ? time_after(info->origin, filter->to) : UINT64_MAX;
    return (struct fingerprint){
        .architecture = info->architecture,
        .cpu = info->cpu,
        .kernel = info->kernel,
        .host = info->host,
        .command_line = info->command_line,
        .usage = usage_between(&info->usage, from, to),
    };
}

struct fingerprint fingerprint_copy(const struct fingerprint *original, struct arena *arena)
{
    struct fingerprint copy = *original;
    const char **texts[] = {&copy.architecture, &copy.cpu, &copy.kernel, &copy.host, &copy.command_line};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i])
            *texts[i] = arena_string(arena, *texts[i]);
    return copy;
}

static int compare_machines(const void *left, const void *right)
{
    const struct fingerprint *a = left, *b = right;
    int order = text_compare(a->architecture, b->architecture);
    order = order ? order : text_compare(a->cpu, b->cpu);
    order = order ? order : text_compare(a->kernel, b->kernel);
    return order ? order : text_compare(a->host, b->host);
}

static void merge_into(struct fingerprint_set *set, struct fingerprint fingerprint)
{
    const char **texts[] = {&fingerprint.host, &fingerprint.kernel, &fingerprint.cpu, &fingerprint.architecture};
    for (size_t i = 0; i < MIN_OF(set->forgotten, COUNT_OF(texts)); i++)
        *texts[i] = NULL;
    VECTOR_EACH(known, &set->list) {
        if (compare_machines(known, &fingerprint) == 0) {
            usage_add(&known->usage, &fingerprint.usage);
            return;
        }
    }
    fingerprint.command_line = NULL;
    if (!fingerprint.usage.duration)
        fingerprint.usage = (struct usage){0};
    VECTOR_PUSH(&set->list, fingerprint_copy(&fingerprint, &set->arena));
    VECTOR_SORT(&set->list, compare_machines);
}

void fingerprint_set_add(struct fingerprint_set *set, struct fingerprint fingerprint)
{
    merge_into(set, fingerprint);
    while (set->list.count > FINGERPRINT_SET_MOST) {
        struct fingerprint_set coarser = {.forgotten = set->forgotten + 1};
        VECTOR_EACH(known, &set->list)
            merge_into(&coarser, *known);
        fingerprint_set_deinit(set);
        *set = coarser;
    }
}

void fingerprint_set_deinit(struct fingerprint_set *set)
{
    VECTOR_DEINIT(&set->list);
    arena_deinit(&set->arena);
    set->forgotten = 0;
}
