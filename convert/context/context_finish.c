#include "convert/context/context_finish.h"

#include "convert/context/cold_lines.h"
#include "convert/context/context_sizes.h"
#include "convert/context/preinliner.h"
#include "convert/llvm/function_names.h"
#include "profile/summary.h"

#include <string.h>

/* A call that becomes an inlined body is no longer a count on its probe. A line may have other code too. */
static void absorb_call(struct function_profile *caller, struct location at, const struct function_profile *callee,
                        bool keeps_line)
{
    caller->total = add_saturating(caller->total, callee->total);
    struct profile_line *line = profile_find_line(caller, at);
    if (!line)
        return;
    VECTOR_EACH(target, &line->targets) {
        if (target->name != callee->name)
            continue;
        uint64_t calls = keeps_line ? 0 : MIN_OF(target->count, line->count);
        line->count -= calls;
        caller->total -= MIN_OF(calls, caller->total);
        *target = line->targets.items[--line->targets.count];
        break;
    }
    if (line->count)
        return;
    VECTOR_DEINIT(&line->targets);
    memmove(line, line + 1, (size_t)(VECTOR_LAST(&caller->lines) - line) * sizeof *line);
    caller->lines.count--;
}

/* Where several contexts end in one place, the first gives the attributes. */
static void add_nested(struct profile *nested, struct function_profile *to, bool is_new, const struct trie_node *node)
{
    uint32_t attributes = is_new ? node->samples->function->attributes : to->attributes;
    profile_add_function(nested, to, node->samples->function, 1);
    to->attributes = attributes;
    VECTOR_EACH(child, &node->children) {
        if (!(*child)->samples || function_name_is_ambiguous((*child)->function->name))
            continue;
        size_t before = to->inlined.count;
        struct function_profile *callee = profile_inlined(nested, to, (*child)->at, (*child)->function->name);
        add_nested(nested, callee, to->inlined.count > before, *child);
    }
}

static void nest_callees(struct profile *nested, const struct trie_node *node, bool keeps_lines)
{
    VECTOR_EACH(each, &node->children) {
        const struct trie_node *child = *each;
        nest_callees(nested, child, keeps_lines);
        if (!child->samples)
            continue;
        if (node->samples) {
            absorb_call(node->samples->function, child->at, child->samples->function, keeps_lines);
        } else if (!function_name_is_ambiguous(child->function->name)) {
            size_t before = nested->functions.count;
            struct function_profile *base = profile_function(nested, child->function->name);
            add_nested(nested, base, nested->functions.count > before, child);
        }
    }
}

static void preinline(struct profile *nested, struct profile *flat, const struct hot_code *hot,
                      const struct probes *probes, bool corrects_lines)
{
    CLEANUP(context_trie_deinit) struct context_trie sizes = {0};
    context_sizes_build(&sizes, hot, probes);
    CLEANUP(context_trie_deinit) struct context_trie trie = {0};
    context_trie_build(&trie, flat);
    preinliner_run(&trie, flat, &sizes);
    nest_callees(nested, &trie.root, corrects_lines);
    nested->contexts = CONTEXTS_PREINLINED;
}

/* A context whose total is not hot loses its callers, and so joins its function's own profile. */
static void merge_cold_contexts(struct profile *merged, const struct profile *flat, uint64_t hot)
{
    VECTOR_EACH(each, &flat->functions) {
        struct function_profile context = **each;
        if (function_name_is_ambiguous(context.name))
            continue;
        if (context.total < hot)
            context.caller_count = context.attributes = 0;
        profile_add_function(merged, profile_context(merged, context.callers, context.caller_count, context.name),
                             &context, 1);
    }
}

void context_profile_finish(struct profile *profile, const struct hot_code *hot, const struct probes *probes,
                            const struct context_options *options)
{
    CLEANUP(profile_deinit) struct profile flat = *profile;
    *profile = (struct profile){0};
    profile_add_properties(profile, &flat);
    if (!options->flat) {
        bool corrects_lines = options->corrects && !probes;
        preinline(profile, &flat, hot, probes, corrects_lines);
        if (corrects_lines)
            cold_lines_add(profile, hot);
        return;
    }
    struct summary summary = summary_of(&flat);
    merge_cold_contexts(profile, &flat, options->merge_cold ? summary_count_at(&summary, SUMMARY_HOT_MILLIONTHS) : 0);
}
