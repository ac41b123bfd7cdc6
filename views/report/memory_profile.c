#include "views/report/memory_profile.h"

#include "base/text.h"
#include "binary/data_symbols.h"
#include "binary/demangle.h"
#include "counts/filter.h"

#include <string.h>

struct module_symbols {
    uint64_t module, unused_key;
    struct data_symbols symbols; /* empty if the binary is missing */
};

struct data_namer {
    struct memory_profile *profile;
    struct module_files *files;
    MAP(struct module_symbols) modules;
};

static const struct data_symbols *symbols_of(struct data_namer *namer, const struct module *module)
{
    struct module_symbols *found = MAP_FIND(&namer->modules, (uintptr_t)module, 0);
    if (!found) {
        found = MAP_PUT(&namer->modules, (uintptr_t)module, 0);
        const struct binary *binary = module_files_find(namer->files, module);
        if (binary)
            data_symbols_init(&found->symbols, binary);
    }
    return &found->symbols;
}

/* `identity` keeps apart two static variables of one name. */
static struct data_row *put_row(struct memory_profile *profile, const void *identity, const char *name,
                                const struct module *module)
{
    struct data_row *row = MAP_PUT(&profile->data, (uintptr_t)identity, (uintptr_t)module);
    if (!row->name) {
        AUTO_FREE char *readable = module ? demangle(name) : string_copy(name);
        row->name = interner_string(&profile->names, readable);
        row->binary = module ? module_shown_path(module) : NULL;
    }
    return row;
}

static struct data_row *row_of(struct data_namer *namer, const struct data_access *access)
{
    for (const struct code_nearby *code = access->nearby; code < access->nearby + COUNT_OF(access->nearby); code++) {
        const struct data_symbols *symbols = symbols_of(namer, code->module);
        uint64_t start;
        if (!data_symbols_code_address(symbols, code->place, &start) ||
            !data_symbols_cover(symbols, start + code->distance))
            continue;
        const struct symbol *object = VECTOR_RANGE_AT(&symbols->objects, start + code->distance);
        return put_row(namer->profile, object, object ? object->name : "[unnamed]", code->module);
    }
    return put_row(namer->profile, access->area, access->area, NULL);
}

static void add_access(struct data_namer *namer, const struct data_access *access, struct access_sum sum)
{
    struct memory_profile *profile = namer->profile;
    struct memory_source source = memory_source_decode(access->source);
    access_sum_add(&profile->all, sum);
    access_sum_add(&profile->by_level[source.level], sum);
    access_sum_add(&profile->by_locality[source.locality], sum);
    access_sum_add(&profile->by_access[source.access], sum);
    access_sum_add(&profile->by_latency[access->latency_bucket], sum);
    access_sum_add(&row_of(namer, access)->sum, sum);
    if (!series_list_has(&profile->series, access->series))
        VECTOR_PUSH(&profile->series, access->series);
}

static int compare_rows(const void *first, const void *second)
{
    const struct data_row *a = first, *b = second;
    ORDER_BY(b->sum.latency, a->sum.latency);
    ORDER_BY(b->sum.samples, a->sum.samples);
    int order = strcmp(a->name, b->name);
    return order ? order : text_compare(a->binary, b->binary);
}

static struct error *explain_no_accesses(const struct counts *counts)
{
    if (counts->data_accesses.sums.count || (!counts->samples && counts->filtered_out))
        return error_detail(error_new("no memory sample passes the filters"),
                            "'hotfeed inspect' shows what the recording holds.");
    struct error *error = error_new("the recording holds no memory samples");
    error_detail(error,
                 "They come from PEBS or IBS, which most virtual machines lack, and are read from perf.data only.");
    return error_detail(
        error, "Record with -d and -e mem-loads:pp on Intel or -e ibs_op// on AMD, or with 'perf mem record'.");
}

struct error *memory_profile_build(struct memory_profile *profile, struct module_files *files,
                                   const struct sample_filter *filter)
{
    const struct counts *counts = files->conversion->counts;
    struct data_namer namer = {.profile = profile, .files = files};
    for (size_t i = 0; i < counts->data_accesses.sums.count; i++) {
        const struct data_access *access = data_accesses_at(&counts->data_accesses, i);
        if (events_include(filter->events, access->series->event.name))
            add_access(&namer, access, counts->data_accesses.sums.items[i]);
    }
    VECTOR_EACH(module, &namer.modules)
        data_symbols_deinit(&module->symbols);
    MAP_DEINIT(&namer.modules);
    VECTOR_SORT(&profile->data, compare_rows);
    return profile->all.samples ? NULL : explain_no_accesses(counts);
}

void memory_profile_deinit(struct memory_profile *profile)
{
    MAP_DEINIT(&profile->data);
    VECTOR_DEINIT(&profile->series);
    interner_deinit(&profile->names);
}
