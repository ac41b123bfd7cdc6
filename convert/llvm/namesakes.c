#include "convert/llvm/namesakes.h"

#include "base/file.h"
#include "base/text.h"
#include "convert/llvm/function_names.h"
#include "profile/homes.h"

#include <string.h>

static const double least_mixed_share = 0.05;

struct copy {
    struct flow_graph *graph;
    char *name, *unit;
    struct copy *first; /* of those with its definition */
    uint64_t amount;    /* of them all, in the first */
};

typedef VECTOR(struct copy) copies;

struct group {
    struct copy *items;
    size_t count;
};

struct separator {
    const struct conversion *conversion;
    string_vector *shared;
    uint64_t total, yielded;
    const struct flow_graph *hottest_yielder;
};

static void copies_deinit(copies *list)
{
    VECTOR_EACH(copy, list) {
        free(copy->name);
        free(copy->unit);
    }
    VECTOR_DEINIT(list);
}

static int compare_copies(const void *left, const void *right)
{
    const struct copy *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : compare_u64(a->graph->entry, b->graph->entry);
}

/* To be freed. It is the real path if the file is here, as that is what `optimize` will see. */
static char *unit_path(const struct source_function *source)
{
    const char *name = text_or_empty(source->unit_name), *folder = *name == '/' ? NULL : source->unit_directory;
    AUTO_FREE char *path = folder ? string_format("%s/%s", folder, name) : string_copy(name);
    AUTO_FREE char *real = *path == '/' ? realpath(path, NULL) : NULL;
    return string_copy(real ? real : path);
}

static bool share_definition(const struct copy *a, const struct copy *b)
{
    const struct source_frame *first = a->graph->source->frame, *second = b->graph->source->frame;
    const char *file_name = path_base_name(first->file);
    if (strcmp(file_name, path_base_name(second->file)) != 0)
        return false;
    /* Units may reach one header by different paths, but lexer/util.c is not parser/util.c. */
    bool is_header = strcmp(file_name, path_base_name(text_or_empty(a->graph->source->unit_name))) != 0 ||
                     strcmp(file_name, path_base_name(text_or_empty(b->graph->source->unit_name))) != 0;
    return first->declaration_line == second->declaration_line && (is_header || strcmp(a->unit, b->unit) == 0);
}

/* The shortest end of the unit's path that no rival has, so that it holds in any checkout. */
static const char *choose_home(struct group group, const struct copy *copy)
{
    const char *home = path_base_name(copy->unit);
    VECTOR_EACH(rival, &group)
        if (rival->first != copy->first)
            home = home_set_apart(home, copy->unit, rival->unit);
    /* The text format has no way to quote. */
    return text_is_plain_word(home) && !strchr(home, ':') ? home : "";
}

static void find_definitions(struct group group)
{
    VECTOR_EACH(copy, &group) {
        copy->unit = unit_path(copy->graph->source);
        copy->first = group.items;
        while (copy->first != copy && (copy->first->first != copy->first || !share_definition(copy->first, copy)))
            copy->first++;
        add_to_count(&copy->first->amount, copy->graph->amount);
    }
}

static void separate_group(struct separator *separator, struct group group)
{
    find_definitions(group);
    const struct copy *keeper = group.items;
    uint64_t total = 0, second = 0;
    VECTOR_EACH(copy, &group) {
        keeper = copy->amount > keeper->amount ? copy : keeper;
        add_to_count(&total, copy->amount);
    }
    VECTOR_EACH(copy, &group)
        second = copy == keeper ? second : MAX_OF(second, copy->amount);
    if (share_of(total - keeper->amount, total) >= least_mixed_share)
        VECTOR_PUSH(separator->shared, string_copy(keeper->name));
    bool keeps_name = !second || home_can_keep_name(keeper->amount, second);
    VECTOR_EACH(copy, &group) {
        if (keeps_name && copy->first == keeper)
            continue;
        free(copy->graph->home);
        copy->graph->home = string_copy(choose_home(group, copy));
        add_to_count(&separator->yielded, copy->graph->amount);
        if (!separator->hottest_yielder || copy->graph->amount > separator->hottest_yielder->amount)
            separator->hottest_yielder = copy->graph;
    }
}

static bool has_own_profile(const struct flow_graph *graph)
{
    const struct source_frame *frame = graph->source ? graph->source->frame : NULL;
    return frame && frame->file && frame->name_is_symbol && !function_name_is_ambiguous(frame->name);
}

static void report(const struct separator *separator)
{
    double share = share_of(separator->yielded, separator->total);
    const struct flow_graph *example = separator->hottest_yielder;
    if (!example || share < HOME_NOTABLE_SHARE)
        return;
    struct error *note =
        error_new("%s of the counts are set aside, since functions have the same name, as for %s in %s",
                  text_of_share(share).text, example->name, example->source->frame->file);
    warnings_note(
        separator->conversion->warnings,
        error_detail(
            note,
            "'hotfeed optimize' applies them. Otherwise rename one, or build with 'hotfeed flags --unique-names'."));
}

void namesakes_separate(const struct conversion *conversion, const struct selection *selection, string_vector *shared)
{
    struct separator separator = {.conversion = conversion, .shared = shared};
    CLEANUP(copies_deinit) copies all = {0};
    VECTOR_EACH(subject, &selection->subjects) {
        VECTOR_EACH(graph, &(*subject)->hot.graphs) {
            add_to_count(&separator.total, graph->amount);
            if (has_own_profile(graph))
                VECTOR_PUSH(&all, (struct copy){.graph = graph, .name = function_name_canonical(graph->name)});
        }
    }
    VECTOR_SORT(&all, compare_copies);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && strcmp(all.items[end].name, all.items[first].name) == 0)
            end++;
        if (end - first > 1)
            separate_group(&separator, (struct group){all.items + first, end - first});
    }
    report(&separator);
}

void namesakes_drop_mixtures(struct profile *profile, const string_vector *shared)
{
    if (profile->kind == PROFILE_PROBES || profile->contexts != CONTEXTS_NONE)
        VECTOR_EACH(name, shared)
            home_set_aside(profile, *name);
}
