#include "lbr/fingerprint.h"

#include "lbr/filter.h"

static uint64_t time_after(uint64_t start, double seconds)
{
    return seconds < 1e10 ? add_saturating(start, (uint64_t)(seconds * 1e9)) : UINT64_MAX;
}

struct fingerprint fingerprint_of(const struct recording_info *info, const struct sample_filter *filter)
{
    uint64_t from = filter && filter->from > 0 ? time_after(info->first_sample_time, filter->from) : 0;
    uint64_t to = filter && filter->to > 0 ? time_after(info->first_sample_time, filter->to) : UINT64_MAX;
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
