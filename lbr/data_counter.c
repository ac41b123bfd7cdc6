#include "lbr/data_counter.h"

#include "base/text.h"
#include "counts/memory_source.h"

#include <string.h>

static const uint64_t FARTHEST_DATA = UINT64_C(1) << 36;

static const char *area_name(const char *path)
{
    if (path && text_starts_with(path, "[stack"))
        return "[stack]";
    return path && *path && (*path == '[' || mapping_path_is_file(path)) ? path : "[anonymous]";
}

/* Each area is passed off as the code of a file, which simply replaces what lay there. */
void data_counter_follow(struct data_counter *counter, const struct record *record)
{
    struct record copy = *record;
    AUTO_FREE char *path =
        record->kind == RECORD_MAPPING ? string_format("/%s", area_name(record->mapping.path)) : NULL;
    if (path)
        copy.mapping = (struct mapping){.pid = record->mapping.pid,
                                        .tid = record->mapping.tid,
                                        .start = record->mapping.start,
                                        .length = record->mapping.length,
                                        .path = path,
                                        .executable = true};
    processes_apply(&counter->areas, &copy);
}

static const char *area_at(struct data_counter *counter, const struct sample *sample)
{
    if (sample->data_address >> 63)
        return "[kernel]";
    struct view view = processes_view(&counter->areas, sample);
    const struct region *region = address_space_find(view.user, sample->data_address);
    return region ? region->module->path + 1 : "[unknown]";
}

/* From the region of this index on, in the direction of `step`. An index below 0 wraps and ends the search. */
static struct code_nearby find_code(const struct address_space *space, size_t index, size_t step, uint64_t address)
{
    for (; index < space->regions.count; index += step) {
        const struct region *region = &space->regions.items[index];
        if (MAX_OF(address, region->start) - MIN_OF(address, region->start) > FARTHEST_DATA)
            break;
        if (region->module->kind == MODULE_FILE)
            return (struct code_nearby){region->module, region->start + region->bias, address - region->start};
    }
    return (struct code_nearby){0};
}

void data_counter_add(struct data_counter *counter, struct data_accesses *accesses, const struct view *code,
                      const struct series *series, const struct sample *sample)
{
    /* IBS samples all kinds of instruction. */
    struct memory_source source = memory_source_decode(sample->data_source);
    if (!sample->data_address && source.access == ACCESS_UNKNOWN && source.level == LEVEL_UNKNOWN)
        return;
    struct data_access access = {
        .series = series,
        .area = area_at(counter, sample),
        .source = sample->data_source,
        .latency_bucket = sample->latency ? 64 - (uint64_t)__builtin_clzll(sample->latency) : 0,
    };
    if (sample->data_address && strcmp(access.area, "[stack]") != 0) {
        size_t above = VECTOR_COUNT_UP_TO(&code->user->regions, sample->data_address);
        access.nearby[0] = find_code(code->user, above - 1, SIZE_MAX, sample->data_address);
        access.nearby[1] = find_code(code->user, above, 1, sample->data_address);
    }
    data_accesses_add(accesses, access, (struct access_sum){1, sample->latency != 0, sample->latency});
}

void data_counter_deinit(struct data_counter *counter)
{
    processes_deinit(&counter->areas);
}
