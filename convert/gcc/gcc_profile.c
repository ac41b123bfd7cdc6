#include "convert/gcc/gcc_profile.h"

#include "base/file.h"
#include "base/text.h"
#include "convert/flow/frame_nodes.h"
#include "convert/flow/producer.h"
#include "convert/gcc/gcc_inlining.h"
#include "convert/gcc/gcc_names.h"
#include "convert/gcc/gcc_statements.h"
#include "profile/homes.h"

#include <string.h>

enum {
    MOST_SMALL_LINES = 8, /* of a callee that GCC may inline early by its size alone */
    MOST_FIELD = 0xffff,  /* of a line offset or a discriminator */
};

/* GCC's own suffix for static functions whose names clash. */
static const char STATIC_SUFFIX[] = ".lto_priv.";

static const char *file_name_of(const struct source_frame *frame)
{
    return frame->file ? path_base_name(frame->file) : NULL;
}

/* Builds the profile of one flow graph. */
struct builder {
    const struct hot_code *hot;
    const struct flow_graph *graph;
    struct gcc_namer *namer;
    bool keeps_discriminators, corrects;
    struct gcc_body *body;
    frame_nodes nodes;
};

static uint64_t scaled(const struct builder *builder, uint64_t count)
{
    return multiply_saturating(count, builder->corrects ? GCC_COUNT_SCALE : 1);
}

static struct location location_in(const struct builder *builder, const struct source_frame *frame, uint32_t line,
                                   uint32_t discriminator)
{
    return (struct location){(line - frame->declaration_line) & MOST_FIELD,
                             builder->keeps_discriminators ? discriminator & MOST_FIELD : 0};
}

static struct function_profile *function_of(struct builder *builder, const struct source_frame *frame)
{
    const struct frame_node *known = MAP_FIND(&builder->nodes, (uintptr_t)frame, 0);
    if (known || !frame->caller)
        return known ? known->function : NULL;
    struct function_profile *caller = function_of(builder, frame->caller), *function = NULL;
    AUTO_FREE char *name = gcc_namer_name(builder->namer, builder->graph->source, frame);
    if (caller && gcc_frame_is_rejoined_part(frame)) {
        function = caller;
    } else if (caller && *name) {
        struct location at = location_in(builder, frame->caller, frame->call_line, frame->call_discriminator);
        function = profile_inlined(&builder->body->counts, caller, at, name);
        function->file = file_name_of(frame);
        builder->body->depth = MAX_OF(builder->body->depth, source_frame_depth(frame));
    }
    MAP_PUT(&builder->nodes, (uintptr_t)frame, 0)->function = function;
    return function;
}

static bool is_same_file(const char *path, const char *other)
{
    return path && strcmp(path_base_name(path), path_base_name(other)) == 0;
}

static bool has_frame_declared_in(const struct source_frame *frame, const char *file)
{
    return frame && (is_same_file(frame->file, file) || has_frame_declared_in(frame->caller, file));
}

/* Whether `inner` lies in a call that `frame` makes from a line of that file. */
static bool is_called_from(const struct source_frame *inner, const struct source_frame *frame, const char *file)
{
    while (inner && inner->caller != frame)
        inner = inner->caller;
    return inner && is_same_file(inner->call_file, file);
}

/*
 * GCC's line table and its inlined ranges disagree at their edges, and a line then seems to be another function's.
 * A line of another file is the function's own, by #include or #line, if no function nearby is from that file, or if
 * the call of that one is there too.
 */
static bool is_foreign_line(const struct source_function *function, const struct source_interval *interval)
{
    const struct source_frame *frame = interval->frame;
    if (!interval->file || !frame->file || is_same_file(frame->file, interval->file))
        return interval->line < frame->declaration_line;
    size_t at = (size_t)(interval - function->intervals.items);
    for (size_t i = at ? at - 1 : 0; i <= at + 1 && i < function->intervals.count; i++) {
        const struct source_frame *nearby = function->intervals.items[i].frame;
        if (has_frame_declared_in(nearby, interval->file) && !is_called_from(nearby, frame, interval->file))
            return true;
    }
    return false;
}

/* NULL for code without a line, which GCC never asks for. */
static const struct source_interval *interval_at(struct builder *builder, uint64_t address)
{
    const struct source_interval *interval = VECTOR_RANGE_AT(&builder->graph->source->intervals, address);
    if (!interval || !interval->line || (builder->corrects && is_foreign_line(builder->graph->source, interval)))
        return NULL;
    return function_of(builder, interval->frame) ? interval : NULL;
}

static struct profile_line *line_at(struct builder *builder, uint64_t address)
{
    const struct source_interval *interval = interval_at(builder, address);
    if (!interval)
        return NULL;
    return profile_line(function_of(builder, interval->frame),
                        location_in(builder, interval->frame, interval->line, interval->discriminator));
}

/* A part is entered from the middle of its function, which is no call of that function. */
static bool is_part(const struct hot_code *hot, const struct flow_graph *graph)
{
    const struct symbol *symbol = binary_symbol_at(hot->binary, graph->entry);
    return symbol && strstr(symbol->name, ".part.");
}

/* GCC would take the target of a direct call for that of an indirect call on the same line. */
static void add_indirect_call(struct builder *builder, const struct branch_count *branch)
{
    const struct flow_instruction *from = flow_graph_instruction_at(builder->graph, branch->from);
    const struct flow_graph *callee = hot_code_graph_at(builder->hot, branch->to);
    if (!from || instruction_is_direct(from->decoded.kind) || !callee || !callee->source || callee->entry != branch->to)
        return;
    struct profile_line *line = line_at(builder, branch->from);
    AUTO_FREE char *name = gcc_namer_name(builder->namer, callee->source, callee->source->frame);
    if (!line || !*name)
        return;
    add_to_count(&profile_target(&builder->body->counts, line, name)->count, scaled(builder, branch->count));
}

static void add_direct_call(struct builder *builder, const struct flow_instruction *instruction)
{
    const struct flow_graph *callee = hot_code_callee_of(builder->hot, &instruction->decoded);
    const struct source_interval *interval = callee ? interval_at(builder, instruction->decoded.address) : NULL;
    if (!interval || !instruction->executions)
        return;
    VECTOR_PUSH(&builder->body->calls,
                (struct gcc_call){.caller = function_of(builder, interval->frame),
                                  .at = location_in(builder, interval->frame, interval->line, interval->discriminator),
                                  .depth = source_frame_depth(interval->frame),
                                  .callee = (size_t)(callee - builder->hot->graphs.items),
                                  .count = scaled(builder, instruction->executions)});
}

uint64_t gcc_sum_totals(struct function_profile *function)
{
    function->total = 0;
    VECTOR_EACH(line, &function->lines)
        function->total = add_saturating(function->total, line->count);
    VECTOR_EACH(call, &function->inlined)
        function->total = add_saturating(function->total, gcc_sum_totals(call->callee));
    return function->total;
}

struct recounted_line {
    uint64_t function_key, offset;
    struct function_profile *function;
    uint64_t count;
};

/* With discriminators the parts of a line have their own counts, which its statements only limit. */
static void recount_by_statements(struct builder *builder)
{
    AUTO_VECTOR gcc_lines lines = {0};
    gcc_count_statements(builder->graph, &lines);
    AUTO_MAP MAP(struct recounted_line) places = {0};
    VECTOR_EACH(line, &lines) {
        struct function_profile *function = function_of(builder, line->frame);
        if (!function)
            continue;
        struct recounted_line *place =
            MAP_PUT(&places, (uintptr_t)function, location_in(builder, line->frame, line->line, 0).offset);
        place->function = function;
        place->count = MAX_OF(place->count, scaled(builder, builder->keeps_discriminators ? line->whole : line->count));
    }
    if (!builder->keeps_discriminators) {
        VECTOR_EACH(place, &places)
            profile_line(place->function, (struct location){(uint32_t)place->offset, 0})->count = place->count;
        return;
    }
    VECTOR_EACH(node, &builder->nodes) {
        for (size_t i = 0; node->function && i < node->function->lines.count; i++) {
            struct profile_line *line = &node->function->lines.items[i];
            const struct recounted_line *place = MAP_FIND(&places, (uintptr_t)node->function, line->at.offset);
            line->count = place ? MIN_OF(line->count, place->count) : line->count;
        }
    }
}

/* Within one copy of a function a line gets its largest count. */
static void count_graph(struct builder *builder, struct function_profile *function)
{
    const struct flow_graph *graph = builder->graph;
    MAP_PUT(&builder->nodes, (uintptr_t)graph->source->frame, 0)->function = function;
    VECTOR_EACH(instruction, &graph->instructions) {
        /* Padding takes the line of the code before it, and the count of the loop after it. */
        if (builder->corrects && instruction->decoded.kind == INSTRUCTION_PADDING)
            continue;
        struct profile_line *line = line_at(builder, instruction->decoded.address);
        if (line)
            line->count = MAX_OF(line->count, scaled(builder, instruction->executions));
        add_direct_call(builder, instruction);
    }
    if (builder->corrects)
        recount_by_statements(builder);
    VECTOR_EACH(branch, &graph->branches)
        add_indirect_call(builder, branch);
    /* It ran, so it was entered, even if no sample saw that. */
    function->head = scaled(builder, MAX_OF(graph->entry_count, 1));
    function->file = file_name_of(graph->source->frame);
}

static void count_body(struct gcc_body *body, const struct hot_code *hot, const struct flow_graph *graph,
                       struct gcc_namer *namer, bool corrects)
{
    AUTO_FREE char *name =
        graph->source && graph->amount ? gcc_namer_name(namer, graph->source, graph->source->frame) : NULL;
    if (!name || !*name)
        return;
    unsigned release = gcc_release_of_producer(graph->source->producer);
    enum consumer consumer = namer->consumer;
    struct builder builder = {.hot = hot, .graph = graph, .namer = namer, .corrects = corrects, .body = body};
    builder.keeps_discriminators =
        release >= FIRST_GCC_WITH_DISCRIMINATORS && consumer_takes_gcc_discriminators(consumer);
    body->function = profile_function(&body->counts, name);
    body->size = graph->instructions.count;
    body->is_part = is_part(hot, graph);
    const struct symbol *symbol = binary_symbol_at(hot->binary, graph->entry);
    if (consumer < CONSUMER_GCC_16 && symbol && gcc_symbol_is_derived(symbol->name))
        body->derived_at = graph->source->frame->declaration_line;
    count_graph(&builder, body->function);
    /*
     * GCC gives the count of entries to a function's last block, which in an OpenMP body need not be the exit. Before
     * 16 it only raises that block, and since then it leaves it alone for 0.
     */
    if (corrects && symbol && strstr(symbol->name, "._omp_fn."))
        body->function->head = consumer < CONSUMER_GCC_16 ? GCC_COUNT_SCALE : 0;
    MAP_DEINIT(&builder.nodes);
}

/* The copies and clones of a function are summed. */
static struct function_profile *add_copy(struct profile *profile, const struct function_profile *copy,
                                         uint32_t derived_at, uint64_t entries)
{
    const char *file = copy->file ? copy->file : "";
    unsigned definition = (unsigned)hash_bytes(file, strlen(file)) + derived_at;
    AUTO_FREE char *key = string_format("%s%s%u", copy->name, STATIC_SUFFIX, definition);
    struct function_profile *function = profile_function(profile, key);
    uint64_t head = add_saturating(function->head, entries);
    profile_add_function(profile, function, copy, 1);
    function->head = head;
    return function;
}

/* A thunk has no debug info, even with its function inlined. No GCC can use these counts, but `check` shows the loss.
 */
static void add_filled_thunk(struct profile *profile, const struct flow_graph *graph)
{
    if (graph->source || !graph->name || !text_starts_with(graph->name, "_ZT") || graph->blocks.count < 2 ||
        !graph->amount)
        return;
    AUTO_FREE char *name = gcc_name_of_symbol(graph->name, profile->consumer);
    struct function_profile *function = profile_function(profile, name);
    struct profile_line *line = profile_line(function, (struct location){0});
    VECTOR_EACH(block, &graph->blocks)
        add_to_count(&line->count,
                     multiply_saturating(graph->instructions.items[block->first].executions, GCC_COUNT_SCALE));
    function->total = line->count;
}

static size_t lines_in(const struct function_profile *function)
{
    size_t lines = function->lines.count;
    VECTOR_EACH(call, &function->inlined)
        lines += lines_in(call->callee) - MIN_OF(call->callee->lines.count, 1);
    return lines;
}

static bool is_large_and_alone(const struct function_profile *callee, const void *namer)
{
    return lines_in(callee) > MOST_SMALL_LINES && gcc_namer_finds_alone(namer, callee->name);
}

/*
 * A function that the next build inlines late, or not at all, is looked up on its own. GCC inlines one with a short
 * name early only while it is small, so its counts must not make GCC fill it with large callees first.
 */
static void add_inlined_copies(struct profile *profile, const struct gcc_namer *namer,
                               const struct function_profile *function)
{
    VECTOR_EACH(call, &function->inlined) {
        if (call->callee->total && gcc_namer_finds_alone(namer, call->callee->name)) {
            struct function_profile *copy =
                add_copy(profile, call->callee, 0, MAX_OF(gcc_inlined_entries(call->callee), GCC_COUNT_SCALE));
            if (gcc_namer_is_short(namer, call->callee->name)) {
                profile_drop_inlined(copy, is_large_and_alone, namer);
                gcc_sum_totals(copy);
            }
        }
        add_inlined_copies(profile, namer, call->callee);
    }
}

static bool is_structor(const struct function_profile *callee, const void *context)
{
    (void)context;
    return gcc_name_is_structor(callee->name);
}

void gcc_profile_build(struct profile *profile, const struct hot_code *hot, bool corrects)
{
    size_t count = hot->graphs.count;
    AUTO_FREE struct gcc_body *bodies = memory_zeroed(count, sizeof *bodies);
    CLEANUP(gcc_namer_deinit) struct gcc_namer namer;
    gcc_namer_init(&namer, hot->binary, &hot->source, profile->consumer);
    for (size_t i = 0; i < count; i++)
        count_body(&bodies[i], hot, &hot->graphs.items[i], &namer, corrects);
    for (struct gcc_body *body = bodies; body < bodies + count; body++) {
        if (corrects && body->function) {
            gcc_count_inlined_calls(body->function);
            gcc_sum_totals(body->function);
            add_inlined_copies(profile, &namer, body->function);
        }
    }
    if (corrects) {
        VECTOR_EACH(graph, &hot->graphs)
            add_filled_thunk(profile, graph);
        gcc_discount_part_entries(bodies, count);
        gcc_preinline(bodies, count);
    }
    for (struct gcc_body *body = bodies; body < bodies + count; body++) {
        if (body->function) {
            gcc_sum_totals(body->function);
            add_copy(profile, body->function, body->derived_at, body->is_part ? 0 : body->function->head);
        }
        VECTOR_DEINIT(&body->calls);
        profile_deinit(&body->counts);
    }
    for (size_t i = 0; corrects && profile->consumer >= CONSUMER_GCC_16 && i < profile->functions.count; i++) {
        profile_drop_inlined(profile->functions.items[i], is_structor, NULL);
        gcc_sum_totals(profile->functions.items[i]);
    }
}

bool gcc_profile_is_corrected(const struct profile *profile)
{
    if (profile->facts.correction != CORRECTION_UNKNOWN)
        return profile->facts.correction == CORRECTION_MADE;
    /* The file does not say. A raw one tends to have functions that were seldom entered. */
    VECTOR_EACH(function, &profile->functions)
        if ((*function)->head && (*function)->head < GCC_COUNT_SCALE)
            return false;
    return consumer_is_gcc(profile->consumer);
}

void gcc_mix_add(struct gcc_mix *mix, const struct profile *profile, const char *path, struct warnings *warnings)
{
    const char **first = gcc_profile_is_corrected(profile) ? &mix->corrected : &mix->raw;
    if (*first || !consumer_is_gcc(profile->consumer) || !profile->functions.count)
        return;
    *first = path;
    if (!mix->raw || !mix->corrected)
        return;
    struct error *warning = error_new("%s seems to hold raw counts, and %s corrected ones", mix->raw, mix->corrected);
    error_detail(warning, "Corrected counts are %d times as large, and repeat inlined code.", GCC_COUNT_SCALE);
    warnings_add(warnings, error_detail(warning, "Convert both with hotfeed, with or without --raw-counts."));
}

struct name_use {
    uint64_t name, file;
    size_t functions;
    uint64_t hottest, second; /* their totals */
};

typedef MAP(struct name_use) name_uses;

/* Of a function of the unfinished profile. The caller frees it. */
static char *plain_name_of(const struct profile *profile, const struct function_profile *function)
{
    return gcc_name_of_symbol(function->name, profile->consumer);
}

/* Of all the functions with this one's name, or of those in its file. */
static struct name_use *use_of(name_uses *uses, struct profile *settled, const struct function_profile *function,
                               bool within_file)
{
    AUTO_FREE char *name = plain_name_of(settled, function);
    const char *file = text_or_empty(function->file);
    return MAP_PUT(uses, interner_add(&settled->names, name, strlen(name)),
                   within_file ? hash_bytes(file, strlen(file)) | 1 : 0);
}

static struct error *explain_clash(const char *name, const char *file, double share, bool is_within_file)
{
    struct error *note =
        error_new("%s of the counts are set aside, since functions have the same name, as for %s in %s",
                  text_of_share(share).text, name, file ? file : "an unknown file");
    if (is_within_file)
        return error_detail(note, "GCC before 16 has one name for a function and its OpenMP regions or versions. Give "
                                  "each hot region a function of its own.");
    return error_detail(note, "GCC before 16 goes by the name alone. Build with 'hotfeed optimize', or rename one.");
}

void gcc_profile_settle_names(struct profile *profile, struct warnings *warnings)
{
    struct profile settled = {.consumer = profile->consumer, .is_partial = profile->is_partial};
    AUTO_MAP name_uses uses = {0};
    VECTOR_EACH(function, &profile->functions) {
        use_of(&uses, &settled, *function, true)->functions++;
        struct name_use *use = use_of(&uses, &settled, *function, false);
        use->functions++;
        use->second = MAX_OF(use->second, MIN_OF(use->hottest, (*function)->total));
        use->hottest = MAX_OF(use->hottest, (*function)->total);
    }
    uint64_t total = profile_total(profile);
    VECTOR_EACH(each, &profile->functions) {
        const struct function_profile *function = *each;
        bool shares_file = use_of(&uses, &settled, function, true)->functions > 1;
        const struct name_use *use = use_of(&uses, &settled, function, false);
        bool has_own_name = use->functions > 1 && consumer_takes_files(settled.consumer);
        bool yields = !has_own_name && use->second &&
                      (function->total < use->hottest || !home_can_keep_name(use->hottest, use->second));
        AUTO_FREE char *plain = plain_name_of(profile, function);
        const char *file = shares_file ? "" : text_or_empty(function->file);
        AUTO_FREE char *home = yields ? string_copy_length(file, strcspn(file, ".")) : NULL;
        AUTO_FREE char *name = home_add(plain, home);
        if (yields && share_of(function->total, total) >= HOME_NOTABLE_SHARE)
            warnings_note(warnings,
                          explain_clash(plain, function->file, share_of(function->total, total), shares_file));
        profile_add_function(&settled, profile_function(&settled, has_own_name ? function->name : name), function, 1);
    }
    profile_deinit(profile);
    *profile = settled;
}
