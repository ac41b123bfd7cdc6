/* Chooses the columns and the functions, and says what the reader must know of them. */
#include "views/annotate/annotate.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "convert/select/match.h"
#include "counts/filter.h"
#include "counts/series_noun.h"
#include "views/annotate/annotate_binary.h"
#include "views/stacks/spelling.h"

#include <linux/perf_event.h>
#include <string.h>

enum {
    NAMES_TO_SUGGEST = 5,
    WEIGHT_OF_SAMPLE = 1000, /* so that rounding loses none whose period is short */
};

struct series_column {
    uint64_t series, unused_key;
    size_t column;
    double scale;
};

struct candidate {
    struct counted_binary *counted;
    const struct flow_graph *graph;
    struct annotated_amount amounts[ANNOTATION_MOST_COLUMNS];
    uint64_t executions;
    uint64_t stacked; /* its frames in the samples' call stacks, if callers are listed */
    double heat;      /* its greatest share: of an event, or of all executions */
    size_t order;
    bool is_chosen;
};

struct annotator {
    struct annotation *annotation;
    struct module_files *files;
    const struct annotate_options *options;
    MAP(struct series_column) columns;
    VECTOR(struct counted_binary *) binaries;
    VECTOR(struct candidate) candidates;
    struct source_texts sources;
};

static void annotator_deinit(struct annotator *annotator)
{
    VECTOR_EACH(counted, &annotator->binaries) {
        counted_binary_deinit(*counted);
        free(*counted);
    }
    VECTOR_DEINIT(&annotator->binaries);
    VECTOR_DEINIT(&annotator->candidates);
    MAP_DEINIT(&annotator->columns);
    source_texts_deinit(&annotator->sources);
}

PRINTF_LIKE(2) static void add_note(struct annotation *annotation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *note = string_format_list(format, arguments);
    va_end(arguments);
    VECTOR_PUSH(&annotation->notes, interner_string(&annotation->storage, note));
}

static void add_to_column(struct annotator *annotator, const struct series *series, size_t number, double scale)
{
    struct annotation *annotation = annotator->annotation;
    struct annotated_column *column = &annotation->columns[number];
    if (number == annotation->column_count) {
        *column = (struct annotated_column){.event = interner_string(&annotation->storage, series->event.name),
                                            .is_precise = true};
        annotation->column_count++;
    }
    column->noun = series_noun_with(column->noun, series);
    column->samples = add_saturating(column->samples, series->samples);
    column->weight = add_saturating(column->weight, scale_count(scale, series->period_sum));
    column->is_precise &= series_is_exact(series);
    *MAP_PUT(&annotator->columns, (uintptr_t)series, 0) = (struct series_column){(uintptr_t)series, 0, number, scale};
}

/* The address of a computed stack is where the computing ended, and no time went there. */
static bool has_sampled_addresses(const struct series *series)
{
    return series->event.source != SOURCE_SOFTWARE;
}

/* Addresses have only their periods at hand. */
static double main_scale(const struct weighing *weighing, const struct series *series)
{
    uint64_t samples = multiply_saturating(series->samples, WEIGHT_OF_SAMPLE);
    return share_of(weighing_weight(weighing, series, samples, series->period_sum), series->period_sum);
}

static void choose_columns(struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;
    const struct counts *counts = annotator->files->conversion->counts;
    const struct weighing *weighing = annotator->options->weighing;
    bool has_running = false;
    VECTOR_EACH(series, &weighing->shown) {
        has_running |= !(*series)->event.is_off_cpu;
        if (has_sampled_addresses(*series))
            add_to_column(annotator, *series, 0, main_scale(weighing, *series));
    }
    VECTOR_EACH(series, &weighing->shown)
        if (has_running && (*series)->event.is_off_cpu)
            annotation->columns[0].event = interner_string(&annotation->storage, "wall-clock");
    VECTOR_EACH(each, &counts->series) {
        const struct series *series = *each;
        if (series->event.is_off_cpu || !has_sampled_addresses(series) ||
            MAP_FIND(&annotator->columns, (uintptr_t)series, 0) ||
            !events_include(weighing->request.events, series->event.name))
            continue;
        size_t number = 0;
        while (number < annotation->column_count && strcmp(annotation->columns[number].event, series->event.name) != 0)
            number++;
        if (number < ANNOTATION_MOST_COLUMNS)
            add_to_column(annotator, series, number, 1);
        else
            add_note(annotation, "There is no room for a column of %s: choose events with --event.",
                     series->event.name);
    }
}

static struct counted_binary *counted_binary_of(struct annotator *annotator, const struct binary *binary)
{
    VECTOR_EACH(counted, &annotator->binaries)
        if ((*counted)->binary == binary)
            return *counted;
    struct counted_binary *counted = NEW(struct counted_binary);
    counted->binary = binary;
    VECTOR_PUSH(&annotator->binaries, counted);
    return counted;
}

/* NULL if it is not to be shown, or cannot be. */
static const struct binary *binary_to_show(const struct annotator *annotator, const struct module *module)
{
    const string_list *wanted = &annotator->options->binaries;
    const struct module_file *file = MAP_FIND(&annotator->files->found, (uintptr_t)module, 0);
    bool is_wanted = !wanted->count &&
                     (annotator->options->shows_unnamed || !annotator->files->named.count || (file && file->is_named));
    VECTOR_EACH(name, wanted)
        is_wanted |= strcmp(*name, module->path) == 0 || strcmp(*name, path_base_name(module->path)) == 0 ||
                     file_is_same(*name, module->path);
    return is_wanted ? module_files_find(annotator->files, module) : NULL;
}

/* NULL if it is not to be shown. */
static struct counted_binary *counted_module(struct annotator *annotator, const struct module *module)
{
    const struct binary *binary = module ? binary_to_show(annotator, module) : NULL;
    struct counted_binary *counted = binary ? counted_binary_of(annotator, binary) : NULL;
    if (counted)
        counted->code.names = module_files_names(annotator->files, module);
    return counted;
}

/* The byte before a return address lies in the call. */
static void add_callers(struct annotator *annotator)
{
    const struct call_stacks *all = &annotator->files->conversion->counts->call_stacks;
    AUTO_MAP number_map samples = {0}; /* by frame, and whether it is a return address */
    for (size_t i = 0; i < all->sums.count; i++) {
        const struct call_stack *stack = call_stacks_at(all, i);
        for (size_t level = 0; level < stack->depth; level++)
            add_to_count(&MAP_PUT(&samples, stack->frames[level], level > 0)->number, all->sums.items[i].samples);
    }
    VECTOR_EACH(each, &samples) {
        const struct stack_frame *frame = all->frames.entries.items[each->key].bytes;
        struct counted_binary *counted = counted_module(annotator, frame->module);
        uint64_t address =
            counted ? counted_binary_address(counted, frame->module, frame->place - each->second_key) : PLACE_OUTSIDE;
        if (address == PLACE_OUTSIDE)
            continue;
        MAP_PUT(&counted->code.frames, address, 0);
        add_to_count(&MAP_PUT(&counted->stacked, address, 0)->number, each->number);
    }
}

static struct error *count_binaries(struct annotator *annotator)
{
    VECTOR_EACH(each, &annotator->files->conversion->counts->tallies) {
        const struct tally *tally = *each;
        struct counted_binary *counted = counted_module(annotator, tally->module);
        if (!counted)
            continue;
        const struct series_column *column = MAP_FIND(&annotator->columns, (uintptr_t)tally->series, 0);
        if (column)
            counted_binary_add_samples(counted, tally, column->column, column->scale);
        counted_binary_add_stacks(counted, tally, &annotator->files->conversion->scale);
        VECTOR_EACH(branch, &tally->branches)
            annotator->annotation->has_predictions |= branch->mispredicted > 0;
    }
    if (annotator->options->lists_callers)
        add_callers(annotator);
    VECTOR_EACH(counted, &annotator->binaries)
        TRY(counted_binary_decode(*counted, true, annotator->files->conversion));
    return NULL;
}

static void add_candidates(struct annotator *annotator, struct counted_binary *counted)
{
    size_t first = annotator->candidates.count;
    VECTOR_EACH(graph, &counted->hot.graphs) {
        struct candidate candidate = {.counted = counted, .graph = graph, .order = annotator->candidates.count};
        VECTOR_EACH(instruction, &graph->instructions)
            candidate.executions = add_saturating(candidate.executions, instruction->executions);
        annotator->annotation->executions = add_saturating(annotator->annotation->executions, candidate.executions);
        VECTOR_PUSH(&annotator->candidates, candidate);
    }
    VECTOR_EACH(count, &counted->amounts) {
        const struct flow_graph *graph;
        if (counted_binary_locate(counted, count->address, &graph))
            annotated_amount_add(&annotator->candidates.items[first + (size_t)(graph - counted->hot.graphs.items)]
                                      .amounts[count->column],
                                 count->amount);
    }
    VECTOR_EACH(frames, &counted->stacked) {
        const struct flow_graph *graph = hot_code_graph_at(&counted->hot, frames->key);
        if (graph)
            add_to_count(&annotator->candidates.items[first + (size_t)(graph - counted->hot.graphs.items)].stacked,
                         frames->number);
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    ORDER_BY(b->amounts[0].weight, a->amounts[0].weight);
    /* What a flame graph shows comes before what is only in branch stacks. */
    ORDER_BY(b->stacked, a->stacked);
    if (a->heat < b->heat || a->heat > b->heat)
        return a->heat < b->heat ? 1 : -1;
    int order = strcmp(binary_path(a->counted->binary), binary_path(b->counted->binary));
    return order ? order : compare_u64(a->order, b->order);
}

static void rank_candidates(struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;
    annotator->candidates.count = 0;
    annotation->executions = 0;
    VECTOR_EACH(counted, &annotator->binaries)
        add_candidates(annotator, *counted);
    size_t kept = 0;
    VECTOR_EACH(candidate, &annotator->candidates) {
        candidate->heat = share_of(candidate->executions, annotation->executions);
        for (size_t i = 0; i < annotation->column_count; i++)
            candidate->heat =
                MAX_OF(candidate->heat, share_of(candidate->amounts[i].weight, annotation->columns[i].weight));
        if (candidate->heat > 0 || (annotator->options->lists_callers && candidate->graph->instructions.count))
            annotator->candidates.items[kept++] = *candidate;
    }
    annotator->candidates.count = kept;
    VECTOR_SORT(&annotator->candidates, compare_candidates);
}

static bool is_spelling_of(const char *symbol, const char *wanted)
{
    AUTO_FREE char *name = demangle(symbol);
    return spelling_of(symbol, name, wanted) != SPELLING_OTHER;
}

static bool has_name(const struct candidate *candidate, const char *wanted)
{
    const struct flow_graph *graph = candidate->graph;
    const struct symbol *symbol = binary_symbol_at(candidate->counted->binary, graph->entry);
    return (graph->name && is_spelling_of(graph->name, wanted)) || (symbol && is_spelling_of(symbol->name, wanted));
}

static bool choose_named(struct annotator *annotator, const char *wanted)
{
    bool is_found = false;
    VECTOR_EACH(candidate, &annotator->candidates)
        if (has_name(candidate, wanted))
            is_found = candidate->is_chosen = true;
    /* It may be one of a function's other names. */
    VECTOR_EACH(counted, &annotator->binaries) {
        uint64_t address;
        if (!is_found && binary_symbol_address((*counted)->binary, wanted, &address))
            VECTOR_EACH(candidate, &annotator->candidates)
                if (candidate->counted == *counted && candidate->graph->entry == address)
                    is_found = candidate->is_chosen = true;
    }
    return is_found;
}

/* Returns a symbol that was not found, or NULL. */
static const char *choose_candidates(struct annotator *annotator)
{
    const struct annotate_options *options = annotator->options;
    VECTOR_EACH(wanted, &options->symbols)
        if (!choose_named(annotator, *wanted))
            return *wanted;
    size_t chosen = 0, instructions = 0;
    VECTOR_EACH(candidate, &annotator->candidates)
        if (!options->symbols.count && (!options->most_functions || chosen < options->most_functions) &&
            (!options->most_instructions || instructions < options->most_instructions) &&
            (!chosen || candidate->heat >= options->least_share)) {
            instructions += annotate_most_instructions(candidate->graph);
            candidate->is_chosen = true;
            chosen++;
        }
    return NULL;
}

static struct error *symbol_not_found(const struct annotator *annotator, const char *wanted)
{
    struct error *error = error_new("no function named '%s' has samples", wanted);
    for (size_t i = 0; i < MIN_OF(annotator->candidates.count, NAMES_TO_SUGGEST); i++) {
        const char *symbol = annotator->candidates.items[i].graph->name;
        AUTO_FREE char *name = symbol ? demangle(symbol) : NULL;
        if (name)
            error_detail(error, "hot: %s", name);
    }
    return error_detail(error,
                        "An inlined function is shown within its callers. Leave out --symbol to see the hottest.");
}

static bool is_needed(const struct annotator *annotator, const struct counted_binary *counted)
{
    VECTOR_EACH(candidate, &annotator->candidates)
        if (candidate->is_chosen && candidate->counted == counted)
            return true;
    return false;
}

/* Debug info costs the most, so it is read only where a function was chosen. It joins split functions, which may change
 * the choice. */
static struct error *choose_functions(struct annotator *annotator)
{
    const char *missing = NULL;
    for (bool has_changed = true; has_changed;) {
        rank_candidates(annotator);
        missing = choose_candidates(annotator);
        has_changed = false;
        VECTOR_EACH(counted, &annotator->binaries)
            if ((*counted)->code.by_symbols && (missing || is_needed(annotator, *counted))) {
                TRY(counted_binary_decode(*counted, false, annotator->files->conversion));
                has_changed = true;
            }
    }
    if (!annotator->candidates.count)
        return error_detail(error_new("no sample lies in a binary that is chosen and can be read"),
                            "Pass the recorded build with --binary; 'hotfeed inspect' shows where the samples are.");
    return missing ? symbol_not_found(annotator, missing) : NULL;
}

static void note_columns(const struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;
    for (size_t i = 0; i < annotation->column_count; i++) {
        const struct annotated_column *column = &annotation->columns[i];
        if (!column->is_precise)
            add_note(annotation,
                     "Addresses of %s are imprecise: a sample may have skidded past the instruction that caused it.",
                     column->event);
        uint64_t left = column->samples;
        VECTOR_EACH(candidate, &annotator->candidates)
            left -= MIN_OF(left, candidate->amounts[i].samples);
        if (left)
            add_note(annotation,
                     "Not shown: %s %s%s of %s (%s) in other code, such as the kernel, JIT code or binaries that "
                     "are missing or not chosen.",
                     text_of_count(left).text, column->noun, text_plural(left), column->event,
                     text_of_share(share_of(left, column->samples)).text);
    }
    if (!annotation->executions)
        add_note(annotation,
                 "Executions are unknown: they need branch stacks, from 'hotfeed record' or 'perf record -b'.");
}

static void note_sources(const struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;
    VECTOR_EACH(each, &annotator->binaries) {
        const struct counted_binary *counted = *each;
        const struct code_fit *fit = &counted->hot.fit;
        uint64_t misfits = add_saturating(add_saturating(fit->off_boundary, fit->impossible), fit->outside_code);
        double share = share_of(misfits, add_saturating(misfits, fit->counted));
        AUTO_FREE char *advice = counted_binary_advice_on_lines(counted);
        if (advice)
            add_note(annotation, "%s has no debug info, so it has no source lines: %s.", binary_path(counted->binary),
                     advice);
        if (!counted->code.by_symbols && share >= MATCH_NOTABLE_SHARE)
            add_note(annotation,
                     "%s of the recorded ranges do not fit the code of %s, and are left out: is it the build that ran?",
                     text_of_share(share).text, binary_path(counted->binary));
    }
    const char *first = NULL;
    size_t missing = 0;
    VECTOR_EACH(text, &annotator->sources.files)
        if (!text->is_found && !missing++)
            first = text->path;
    if (first)
        add_note(annotation, "Source not found: %s%s. If it has moved, give --source-map OLD=NEW.", first,
                 missing > 1 ? " and others" : "");
    if (annotator->sources.newer)
        add_note(annotation, "%s is newer than its binary, so its lines may not match.", annotator->sources.newer);
}

static void find_items(struct annotator *annotator, const number_map *functions)
{
    const struct conversion *conversion = annotator->files->conversion;
    struct item_finder finder = {annotator->annotation, &conversion->scale, functions, NULL, 0};
    const struct module *module = NULL;
    VECTOR_EACH(entry, &conversion->counts->call_stacks.slices.items.entries) {
        const struct slice_item *item = entry->bytes;
        const struct series_column *column = MAP_FIND(&annotator->columns, (uintptr_t)item->series, 0);
        if (item->module != module)
            finder.counted = counted_module(annotator, item->module);
        module = item->module;
        finder.column = column ? column->column : SIZE_MAX;
        VECTOR_PUSH(&annotator->annotation->items, annotate_item(&finder, item));
    }
}

struct error *annotation_build(struct annotation *annotation, struct module_files *files,
                               const struct annotate_options *options)
{
    CLEANUP(annotator_deinit)
    struct annotator annotator = {
        .annotation = annotation, .files = files, .options = options, .sources.maps = options->source_maps};
    choose_columns(&annotator);
    TRY(count_binaries(&annotator));
    TRY(choose_functions(&annotator));
    AUTO_MAP number_map functions = {0};
    VECTOR_EACH(candidate, &annotator.candidates) {
        if (!candidate->is_chosen)
            continue;
        MAP_PUT(&functions, (uintptr_t)candidate->graph, 0)->number = annotation->functions.count;
        TRY(annotate_function(annotation, candidate->counted, candidate->graph, options, &annotator.sources));
        struct annotated_function *function = VECTOR_LAST(&annotation->functions);
        function->file = candidate->counted->binary;
        if (binary_build_id(function->file)->size)
            function->build =
                interner_string(&annotation->storage, build_id_format(binary_build_id(function->file)).text);
    }
    annotation->functions_left_out =
        options->symbols.count ? 0 : annotator.candidates.count - annotation->functions.count;
    find_items(&annotator, &functions);
    note_columns(&annotator);
    note_sources(&annotator);
    return NULL;
}
