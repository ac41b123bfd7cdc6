#include "convert/select/ranking.h"

#include "base/text.h"
#include "binary/recorded_paths.h"

#include <string.h>

enum {
    MOST_NAMED = 3
};

const char *module_name(const struct module *module)
{
    return module->kind == MODULE_UNMAPPED || !module->path ? "code without mmap records" : module->path;
}

static int hotter_first(const void *left, const void *right)
{
    const struct ranked_module *a = left, *b = right;
    ORDER_BY(b->amount, a->amount);
    int order = strcmp(module_name(a->module), module_name(b->module));
    return order ? order
                 : strcmp(build_id_format(&a->module->build_id).text, build_id_format(&b->module->build_id).text);
}

static ranking rank(const struct conversion *conversion, bool by_program, const struct module *program)
{
    AUTO_MAP MAP(struct address_count) sums = {0};
    uint64_t total = 0;
    VECTOR_EACH(item, &conversion->counts->tallies) {
        const struct tally *tally = *item;
        const struct module *key = by_program ? tally->program : tally->module;
        uint64_t amount = scale_amount(&conversion->scale, tally);
        total = add_saturating(total, amount);
        if (amount && key && (!program || tally->program == program))
            MAP_PUT(&sums, (uintptr_t)key, 0)->count += amount;
    }
    ranking result = {0};
    VECTOR_EACH(sum, &sums)
        VECTOR_PUSH(&result,
                    (struct ranked_module){(const struct module *)sum->place, sum->count, share_of(sum->count, total)});
    VECTOR_SORT(&result, hotter_first);
    return result;
}

ranking rank_modules(const struct conversion *conversion, const struct module *program)
{
    return rank(conversion, false, program);
}

ranking rank_programs(const struct conversion *conversion)
{
    AUTO_VECTOR ranking builds = rank(conversion, true, NULL);
    ranking programs = {0};
    VECTOR_EACH(build, &builds) {
        size_t i = binary_source_is_store(&conversion->options.source) ? 0 : programs.count;
        while (i < programs.count &&
               !binary_source_joins(&conversion->options.source, programs.items[i].module, build->module))
            i++;
        if (i == programs.count)
            VECTOR_PUSH(&programs, (struct ranked_module){.module = build->module});
        add_to_count(&programs.items[i].amount, build->amount);
        programs.items[i].share += build->share;
    }
    VECTOR_SORT(&programs, hotter_first);
    return programs;
}

ranking rank_builds(const struct conversion *conversion, const struct module *program)
{
    ranking builds = rank(conversion, true, NULL);
    size_t kept = 0;
    VECTOR_EACH(build, &builds)
        if (binary_source_joins(&conversion->options.source, program, build->module))
            builds.items[kept++] = *build;
    builds.count = kept;
    return builds;
}

struct error *ranking_detail(struct error *error, const struct conversion *conversion)
{
    AUTO_VECTOR ranking modules = rank_modules(conversion, NULL);
    for (size_t i = 0; i < MIN_OF(modules.count, MOST_NAMED); i++)
        error_detail(error, "hot: %s (%s)", module_name(modules.items[i].module),
                     text_of_share(modules.items[i].share).text);
    return error;
}

bool module_is_system_library(const struct module *module)
{
    return module->kind == MODULE_FILE && path_is_system_library(module->path);
}

bool module_is_system_program(const struct module *module)
{
    return module->kind == MODULE_FILE && path_is_system_program(module->path);
}
