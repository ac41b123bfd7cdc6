/*
 * BOLT adds and removes plain jumps and padding, here called glue, and turns conditions round. All other instructions
 * pair up from each anchor of the map on. So those keep their counts, and each way out of one is followed through the
 * original's own glue.
 */
#include "convert/select/bolt_translation.h"

#include "binary/bolt_map.h"
#include "convert/select/bolt_sources.h"

enum {
    MOST_GLUE = 256,    /* instructions in a row, as jumps may form a ring */
    SHARING_ROUNDS = 3, /* each settles one more level of folded functions that call folded ones */
};

struct original_count {
    uint64_t address, unused_key;
    uint64_t executions, onward;
    uint64_t amount, entries; /* of the rewritten graphs that start here */
};

struct rewritten_function {
    uint64_t start, unused_key;
    bolt_sources sources;
    uint64_t original;                        /* the source that its instructions are paired with now */
    VECTOR(const struct flow_graph *) graphs; /* only if it has several sources */
};

struct translator {
    const struct hot_code *hot;
    const struct binary *original;
    struct decoder *decoder;
    struct bolt_map map;
    struct symbol_names names, original_names;
    MAP(struct rewritten_function) functions;
    number_map pairs; /* the original address of each rewritten instruction */
    MAP(struct original_count) counts;
    struct code_counts code; /* at the original's addresses */
};

static const struct instruction NONE = {.address = PLACE_OUTSIDE, .kind = INSTRUCTION_INVALID};

static struct instruction decode(const struct translator *translator, const struct binary *binary, uint64_t address)
{
    struct byte_span code = binary_code_at(binary, address);
    return code.size ? decoder_decode(translator->decoder, code.bytes, code.size, address) : NONE;
}

static bool is_glue(enum instruction_kind kind)
{
    return kind == INSTRUCTION_PADDING || kind == INSTRUCTION_JUMP;
}

static bool is_call(enum instruction_kind kind)
{
    return kind == INSTRUCTION_CALL || kind == INSTRUCTION_INDIRECT_CALL;
}

static uint64_t end_of(const struct instruction *instruction)
{
    return instruction->address + instruction->size;
}

static struct instruction past_glue(const struct translator *translator, const struct binary *binary, uint64_t address)
{
    for (size_t i = 0; i < MOST_GLUE; i++) {
        struct instruction each = decode(translator, binary, address);
        if (!is_glue(each.kind))
            return each;
        address = each.kind == INSTRUCTION_JUMP ? each.target : end_of(&each);
    }
    return NONE;
}

static struct rewritten_function *function_at(struct translator *translator, uint64_t start)
{
    struct rewritten_function *function = MAP_PUT(&translator->functions, start, 0);
    if (!function->original) {
        function->sources = bolt_sources_find(&translator->names, &translator->original_names, start);
        function->original = function->sources.count ? function->sources.items[0].address : PLACE_OUTSIDE;
    }
    return function;
}

static uint64_t original_function(struct translator *translator, uint64_t start)
{
    return function_at(translator, start)->original;
}

static uint64_t original_of_anchor(struct translator *translator, const struct bolt_anchor *anchor)
{
    const struct bolt_part *part = VECTOR_RANGE_AT(&translator->map.parts, anchor->address);
    uint64_t function = part ? original_function(translator, part->function) : PLACE_OUTSIDE;
    return function == PLACE_OUTSIDE ? function : function + anchor->original_offset;
}

/* The original of a rewritten instruction that is no glue, or NONE if BOLT made it. */
static struct instruction original_of(struct translator *translator, uint64_t address)
{
    const struct map_number *pair = MAP_FIND(&translator->pairs, address, 0);
    return pair ? decode(translator, translator->original, pair->number) : NONE;
}

static bool are_alike(const struct instruction *a, const struct instruction *b)
{
    return a->kind != INSTRUCTION_INVALID && (a->kind == b->kind || (is_call(a->kind) && is_call(b->kind)));
}

static void pair_instructions(struct translator *translator, const struct flow_graph *graph)
{
    uint64_t next = PLACE_OUTSIDE;
    VECTOR_EACH(each, &graph->instructions) {
        uint64_t address = each->decoded.address;
        if (!VECTOR_RANGE_AT(&translator->map.parts, address))
            next = address;
        else if (bolt_map_anchor_at(&translator->map, address)->address == address)
            next = original_of_anchor(translator, bolt_map_anchor_at(&translator->map, address));
        if (is_glue(each->decoded.kind))
            continue;
        struct instruction twin = past_glue(translator, translator->original, next);
        next = are_alike(&each->decoded, &twin) ? end_of(&twin) : PLACE_OUTSIDE;
        MAP_PUT(&translator->pairs, address, 0)->number = next == PLACE_OUTSIDE ? next : twin.address;
    }
}

/* The original of the first instruction that does some work, once a rewritten address is reached. */
static uint64_t original_reached_from(struct translator *translator, uint64_t address)
{
    return original_of(translator, past_glue(translator, translator->hot->binary, address).address).address;
}

static struct original_count *count_at(struct translator *translator, uint64_t address)
{
    MAP_PUT(&translator->code.frames, address, 0);
    return MAP_PUT(&translator->counts, address, 0);
}

static void add_branch(struct translator *translator, uint64_t from, uint64_t to, const struct branch_count *branch)
{
    struct branch_count *sum = MAP_PUT(&translator->code.branches, from, to);
    add_to_count(&sum->count, branch->count);
    add_to_count(&sum->mispredicted, branch->mispredicted);
    add_to_count(&sum->cycles, branch->cycles);
}

static void run_glue(struct translator *translator, uint64_t address, uint64_t count)
{
    for (size_t i = 0; i < MOST_GLUE; i++) {
        struct instruction each = decode(translator, translator->original, address);
        if (!is_glue(each.kind))
            return;
        add_to_count(&count_at(translator, address)->executions, count);
        if (each.kind == INSTRUCTION_JUMP)
            add_branch(translator, address, each.target, &(struct branch_count){.count = count});
        else
            add_to_count(&count_at(translator, address)->onward, count);
        address = each.kind == INSTRUCTION_JUMP ? each.target : end_of(&each);
    }
}

static void fall_through(struct translator *translator, const struct instruction *from, uint64_t count)
{
    add_to_count(&count_at(translator, from->address)->onward, count);
    run_glue(translator, end_of(from), count);
}

static void take_branch(struct translator *translator, uint64_t from, uint64_t to, const struct branch_count *branch)
{
    add_branch(translator, from, to, branch);
    run_glue(translator, to, branch->count);
}

/* Where an indirect call or jump to a rewritten address went in the original. */
static uint64_t original_target(struct translator *translator, uint64_t address)
{
    const struct bolt_part *part = VECTOR_RANGE_AT(&translator->map.parts, address);
    if (!part)
        return binary_code_at(translator->original, address).size ? address : PLACE_OUTSIDE;
    if (address == part->function)
        return original_function(translator, address);
    const struct bolt_anchor *anchor = bolt_map_anchor_at(&translator->map, address);
    return anchor->address == address ? original_of_anchor(translator, anchor)
                                      : original_reached_from(translator, address);
}

/* The end of the original of a call that ends at this address, or PLACE_OUTSIDE. */
static uint64_t original_return_address(struct translator *translator, uint64_t address)
{
    const struct flow_graph *graph = hot_code_graph_at(translator->hot, address);
    const struct flow_instruction *to = graph ? flow_graph_instruction_at(graph, address) : NULL;
    if (!to || to == graph->instructions.items || !is_call(to[-1].decoded.kind))
        return PLACE_OUTSIDE;
    struct instruction call = original_of(translator, to[-1].decoded.address);
    return is_call(call.kind) ? end_of(&call) : PLACE_OUTSIDE;
}

/* The glue behind a call runs as often as the call goes on, so a return leaves it alone. */
static void add_arrival(struct translator *translator, uint64_t from, const struct branch_count *branch)
{
    uint64_t behind_call = original_return_address(translator, branch->to);
    if (behind_call != PLACE_OUTSIDE)
        add_branch(translator, from, behind_call, branch);
    else
        take_branch(translator, from, original_target(translator, branch->to), branch);
}

/* Either way out tells whether BOLT has turned the condition round. */
static void add_decision(struct translator *translator, const struct instruction *rewritten,
                         const struct instruction *original, const struct branch_count *way)
{
    uint64_t taken = past_glue(translator, translator->original, original->target).address;
    uint64_t not_taken = past_glue(translator, translator->original, end_of(original)).address;
    uint64_t on_jump = original_reached_from(translator, rewritten->target);
    uint64_t on_fall = original_reached_from(translator, end_of(rewritten));
    bool is_kept = on_jump == taken || on_fall == not_taken, is_turned = on_jump == not_taken || on_fall == taken;
    if (!is_kept && !is_turned)
        return;
    if ((way->to == rewritten->target) == is_kept)
        take_branch(translator, original->address, original->target, way);
    else
        fall_through(translator, original, way->count);
}

static void translate_instruction(struct translator *translator, const struct flow_instruction *each)
{
    const struct instruction *rewritten = &each->decoded;
    uint64_t sampled = each->samples ? original_reached_from(translator, rewritten->address) : PLACE_OUTSIDE;
    if (sampled != PLACE_OUTSIDE)
        add_to_count(&MAP_PUT(&translator->code.addresses, sampled, 0)->count, each->samples);
    struct instruction original = original_of(translator, rewritten->address);
    if (original.address == PLACE_OUTSIDE)
        return;
    add_to_count(&count_at(translator, original.address)->executions, each->executions);
    if (each->onward && original.kind == INSTRUCTION_CONDITIONAL)
        add_decision(translator, rewritten, &original,
                     &(struct branch_count){.to = PLACE_OUTSIDE, .count = each->onward});
    else if (each->onward)
        fall_through(translator, &original, each->onward);
}

static void translate_branch(struct translator *translator, const struct flow_graph *graph,
                             const struct branch_count *branch)
{
    const struct instruction *rewritten = &flow_graph_instruction_at(graph, branch->from)->decoded;
    struct instruction original = original_of(translator, branch->from);
    if (original.kind == INSTRUCTION_CONDITIONAL && branch->to == rewritten->target)
        add_decision(translator, rewritten, &original, branch);
    else if (original.kind == INSTRUCTION_CALL)
        take_branch(translator, original.address, original.target, branch);
    else if (original.kind == INSTRUCTION_INDIRECT_CALL || original.kind == INSTRUCTION_INDIRECT_JUMP)
        take_branch(translator, original.address, original_target(translator, branch->to), branch);
    else if (original.kind == INSTRUCTION_RETURN)
        add_arrival(translator, original.address, branch);
}

static void translate_graph(struct translator *translator, const struct flow_graph *graph, double share)
{
    VECTOR_EACH(instruction, &graph->instructions) {
        struct flow_instruction each = {.decoded = instruction->decoded,
                                        .executions = scale_count(share, instruction->executions),
                                        .samples = scale_count(share, instruction->samples),
                                        .onward = scale_count(share, instruction->onward)};
        translate_instruction(translator, &each);
    }
    for (size_t i = 0; i < graph->branches.count + graph->arrivals.count; i++) {
        bool is_arrival = i >= graph->branches.count;
        struct branch_count branch =
            is_arrival ? graph->arrivals.items[i - graph->branches.count] : graph->branches.items[i];
        branch_count_multiply(&branch, share);
        if (branch.count && is_arrival)
            add_arrival(translator, PLACE_OUTSIDE, &branch);
        else if (branch.count)
            translate_branch(translator, graph, &branch);
    }
    uint64_t entry = original_target(translator, graph->entry), amount = scale_count(share, graph->amount);
    if (entry == PLACE_OUTSIDE) {
        add_to_count(&translator->code.outside_code, amount);
    } else {
        add_to_count(&count_at(translator, entry)->amount, amount);
        add_to_count(&count_at(translator, entry)->entries, scale_count(share, graph->entry_count));
    }
}

static void translate_function(struct translator *translator, const struct rewritten_function *function)
{
    const struct rewritten_function copy = *function; /* the map may grow */
    VECTOR_EACH(source, &copy.sources) {
        if (source->share <= 0)
            continue;
        function_at(translator, copy.start)->original = source->address;
        VECTOR_EACH(graph, &copy.graphs)
            pair_instructions(translator, *graph);
        VECTOR_EACH(graph, &copy.graphs)
            translate_graph(translator, *graph, source->share);
    }
}

static void translate_graphs(struct translator *translator)
{
    MAP_DEINIT(&translator->counts);
    code_counts_deinit(&translator->code);
    translator->code = (struct code_counts){.has_software_stacks = translator->hot->has_software_stacks};
    VECTOR_EACH(graph, &translator->hot->graphs) {
        const struct bolt_part *part = VECTOR_RANGE_AT(&translator->map.parts, graph->entry);
        struct rewritten_function *function = part ? function_at(translator, part->function) : NULL;
        if (!function || function->sources.count < 2)
            translate_graph(translator, graph, 1);
        else if (graph == function->graphs.items[0])
            translate_function(translator, function);
    }
}

static void share_out_by_calls(struct translator *translator)
{
    AUTO_MAP number_map calls = {0};
    VECTOR_EACH(branch, &translator->code.branches)
        if (instruction_is_direct(decode(translator, translator->original, branch->from).kind))
            MAP_PUT(&calls, branch->to, 0)->number += branch->count;
    VECTOR_EACH(function, &translator->functions) {
        const struct flow_graph *graph = hot_code_graph_at(translator->hot, function->start);
        bolt_sources_share_out(&function->sources, &calls, graph ? graph->entry_count : 0);
    }
}

static void translate_counts(struct translator *translator)
{
    bool has_folded = false;
    VECTOR_EACH(graph, &translator->hot->graphs) {
        pair_instructions(translator, graph);
        const struct bolt_part *part = VECTOR_RANGE_AT(&translator->map.parts, graph->entry);
        struct rewritten_function *function = part ? function_at(translator, part->function) : NULL;
        if (function && function->sources.count > 1) {
            VECTOR_PUSH(&function->graphs, graph);
            has_folded = true;
        }
    }
    translate_graphs(translator);
    for (size_t i = 0; has_folded && i < SHARING_ROUNDS; i++) {
        share_out_by_calls(translator);
        translate_graphs(translator);
    }
    VECTOR_EACH(caller, &translator->hot->callers) {
        uint64_t return_address = original_return_address(translator, caller->return_address);
        uint64_t callee = original_reached_from(translator, caller->callee);
        add_to_count(&MAP_PUT(&translator->code.callers, return_address, callee)->samples, caller->samples);
    }
}

/* What was recorded stays the measure of how much is covered. */
static void put_counts(const struct translator *translator, struct hot_code *translated)
{
    uint64_t lost = MIN_OF(translator->code.outside_code, translator->hot->fit.counted);
    translated->fit = translator->hot->fit;
    translated->fit.counted -= lost;
    add_to_count(&translated->fit.outside_code, lost);
    translated->sample_weight = translator->hot->sample_weight;
    VECTOR_EACH(graph, &translated->graphs)
        graph->amount = 0;
    VECTOR_EACH(count, &translator->counts) {
        struct flow_graph *graph = hot_code_graph_at(translated, count->address);
        struct flow_instruction *instruction = graph ? flow_graph_instruction_at(graph, count->address) : NULL;
        if (!instruction)
            continue;
        instruction->executions = count->executions;
        instruction->onward = count->onward;
        add_to_count(&graph->amount, count->amount);
        if (graph->entry == count->address)
            graph->entry_count = MAX_OF(graph->entry_count, count->entries);
    }
}

static struct error *translate(struct translator *translator, const struct conversion *conversion,
                               struct hot_code *translated)
{
    TRY(bolt_map_read(&translator->map, translator->hot->binary));
    TRY(decoder_create(binary_machine(translator->original), &translator->decoder));
    symbol_names_init(&translator->names, translator->hot->binary);
    symbol_names_init(&translator->original_names, translator->original);
    translate_counts(translator);
    TRY(hot_code_build(translated, translator->original, &translator->code, conversion->options.jobs,
                       conversion->warnings));
    put_counts(translator, translated);
    return NULL;
}

static void translator_deinit(struct translator *translator)
{
    if (translator->decoder)
        decoder_destroy(translator->decoder);
    bolt_map_deinit(&translator->map);
    symbol_names_deinit(&translator->names);
    symbol_names_deinit(&translator->original_names);
    VECTOR_EACH(function, &translator->functions) {
        VECTOR_DEINIT(&function->sources);
        VECTOR_DEINIT(&function->graphs);
    }
    MAP_DEINIT(&translator->functions);
    MAP_DEINIT(&translator->pairs);
    MAP_DEINIT(&translator->counts);
    code_counts_deinit(&translator->code);
}

struct error *bolt_translate(struct subject *subject, const struct conversion *conversion)
{
    if (!subject->original)
        return NULL;
    struct hot_code rewritten = subject->hot;
    CLEANUP(translator_deinit) struct translator translator = {.hot = &rewritten, .original = subject->original};
    subject->hot = (struct hot_code){0};
    struct error *error = translate(&translator, conversion, &subject->hot);
    hot_code_deinit(&rewritten);
    subject->rewritten = subject->binary;
    subject->binary = subject->original;
    subject->original = NULL;
    return error;
}
