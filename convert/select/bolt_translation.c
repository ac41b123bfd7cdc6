/*
 * BOLT adds and removes plain jumps and padding, here called glue, and turns conditions round. All other instructions
 * pair up from each anchor of the map on. So those keep their counts, and each way out of one is followed through the
 * original's own glue.
 */
#include "convert/select/bolt_translation.h"

#include "binary/bolt_map.h"
#include "binary/symbol_names.h"

enum {
    MOST_GLUE = 256 /* instructions in a row, as jumps may form a ring */
};

struct original_count {
    uint64_t address, unused_key;
    uint64_t executions, onward;
};

struct translator {
    const struct hot_code *hot;
    const struct binary *original;
    struct decoder *decoder;
    struct bolt_map map;
    struct symbol_names names, original_names;
    number_map functions, pairs; /* the original addresses of rewritten functions and instructions */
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

/* BOLT keeps the order of the symbol table, which tells static functions of one name apart. */
static uint64_t find_original_function(const struct translator *translator, uint64_t start)
{
    size_t count;
    const struct symbol_name *names = symbol_names_at(&translator->names, start, &count);
    for (size_t i = 0; i < count; i++) {
        const struct symbol_name *twin = symbol_names_twin(&translator->original_names, &translator->names, &names[i]);
        if (twin && binary_code_at(translator->original, twin->address).size)
            return twin->address;
    }
    return PLACE_OUTSIDE;
}

static uint64_t original_function(struct translator *translator, uint64_t start)
{
    struct map_number *known = MAP_PUT(&translator->functions, start, 0);
    if (!known->number)
        known->number = find_original_function(translator, start);
    return known->number;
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
        if (next != PLACE_OUTSIDE)
            MAP_PUT(&translator->pairs, address, 0)->number = twin.address;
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

static void translate_counts(struct translator *translator)
{
    const struct hot_code *hot = translator->hot;
    VECTOR_EACH(graph, &hot->graphs)
        pair_instructions(translator, graph);
    VECTOR_EACH(graph, &hot->graphs) {
        VECTOR_EACH(each, &graph->instructions)
            translate_instruction(translator, each);
        VECTOR_EACH(branch, &graph->branches)
            translate_branch(translator, graph, branch);
        VECTOR_EACH(branch, &graph->arrivals)
            add_arrival(translator, PLACE_OUTSIDE, branch);
    }
    VECTOR_EACH(caller, &hot->callers)
        add_to_count(&MAP_PUT(&translator->code.callers, original_return_address(translator, caller->return_address),
                              original_reached_from(translator, caller->callee))
                          ->samples,
                     caller->samples);
}

/* What was recorded stays the measure of how much is covered. */
static void carry_amounts(struct translator *translator, struct hot_code *translated)
{
    translated->fit = translator->hot->fit;
    translated->sample_weight = translator->hot->sample_weight;
    VECTOR_EACH(graph, &translated->graphs)
        graph->amount = 0;
    VECTOR_EACH(graph, &translator->hot->graphs) {
        uint64_t address = original_target(translator, graph->entry);
        struct flow_graph *twin = hot_code_graph_at(translated, address);
        add_to_count(twin ? &twin->amount : &translated->fit.outside_code, graph->amount);
        translated->fit.counted -= twin ? 0 : MIN_OF(graph->amount, translated->fit.counted);
        if (twin && twin->entry == address)
            twin->entry_count = MAX_OF(twin->entry_count, graph->entry_count);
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
    translator->code.has_software_stacks = translator->hot->has_software_stacks;
    TRY(hot_code_build(translated, translator->original, &translator->code, conversion->options.jobs,
                       conversion->warnings));
    VECTOR_EACH(count, &translator->counts) {
        const struct flow_graph *graph = hot_code_graph_at(translated, count->address);
        struct flow_instruction *instruction = graph ? flow_graph_instruction_at(graph, count->address) : NULL;
        if (instruction) {
            instruction->executions = count->executions;
            instruction->onward = count->onward;
        }
    }
    carry_amounts(translator, translated);
    return NULL;
}

static void translator_deinit(struct translator *translator)
{
    if (translator->decoder)
        decoder_destroy(translator->decoder);
    bolt_map_deinit(&translator->map);
    symbol_names_deinit(&translator->names);
    symbol_names_deinit(&translator->original_names);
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
    binary_destroy(subject->binary);
    subject->binary = subject->original;
    subject->original = NULL;
    subject->is_translated = true;
    return error;
}
