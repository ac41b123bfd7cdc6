/*
 * Traces know the shape of code far better than ticks do. So a tick without a trace, in code that has enough of them,
 * only raises its function's counts. The other ticks go through the estimate for timer samples.
 */
#include "convert/estimate/trace_correction.h"

#include "convert/estimate/estimate.h"
#include "convert/estimate/trace_flow.h"
#include "convert/flow/retpolines.h"

#include <math.h>

/* Traces speak for a run of instructions until its ticks stand for this many times as much, and two ticks more. */
static const double MOST_GAIN = 8, SPARE_TICKS = 2;
/* By how many standard deviations a function must have lost more traces than the others, to gain more. */
static const double SIGNIFICANCE = 3;
static const double USUAL_RANGE_LENGTH = 8;

/* All in executed instructions. */
struct function_work {
    double traced;
    double lost;     /* in code that has traces */
    double untraced; /* in other code */
};

struct corrector {
    struct hot_code *hot;
    struct function_work *works; /* for each graph */
    double range_length, tick;   /* the instructions that a range and a tick stand for */
};

static double executions_in(const struct flow_graph *graph)
{
    double sum = 0;
    VECTOR_EACH(instruction, &graph->instructions)
        sum += (double)instruction->executions + (double)instruction->surplus;
    return sum;
}

/* Leaves as samples only the ticks that the block's traces do not speak for. */
static void divide_ticks(const struct corrector *corrector, struct function_work *work, struct flow_graph *graph,
                         const struct flow_block *block)
{
    struct flow_instruction *instructions = graph->instructions.items;
    double ticked = (double)flow_graph_samples_in(graph, block) * corrector->range_length, traced = 0;
    if (ticked <= 0)
        return;
    for (size_t i = block->first; i < block->end; i++)
        traced += (double)instructions[i].executions;
    double lost = traced > 0 ? fmin(ticked, MOST_GAIN * traced + SPARE_TICKS * corrector->tick) : 0;
    work->lost += lost;
    work->untraced += ticked - lost;
    for (size_t i = block->first; i < block->end; i++)
        instructions[i].samples = scale_count(1 - lost / ticked, instructions[i].samples);
}

static bool stands_out(const struct corrector *corrector, const struct function_work *work, double usual_loss)
{
    double expected = usual_loss * work->traced;
    return work->lost > expected + SIGNIFICANCE * sqrt((expected + corrector->tick) * corrector->tick);
}

/* Over the functions that do not stand out from `usual_loss`. */
static double pooled_loss(const struct corrector *corrector, double usual_loss)
{
    double traced = 0, lost = 0;
    for (const struct function_work *work = corrector->works; work < corrector->works + corrector->hot->graphs.count;
         work++)
        if (work->traced > 0 && !stands_out(corrector, work, usual_loss)) {
            traced += work->traced;
            lost += work->lost;
        }
    return traced > 0 ? lost / traced : 0;
}

/* Most holds are lost by chance, and giving each to its own function would only add noise. */
static void share_out_losses(const struct corrector *corrector, double *gains)
{
    double usual_loss = pooled_loss(corrector, pooled_loss(corrector, INFINITY));
    double shared_loss = pooled_loss(corrector, usual_loss);
    for (size_t i = 0; i < corrector->hot->graphs.count; i++) {
        const struct function_work *work = &corrector->works[i];
        bool is_own = work->traced > 0 && stands_out(corrector, work, usual_loss);
        gains[i] = 1 + (is_own ? work->lost / work->traced : shared_loss);
    }
}

/* The estimate has its counts on edges, where traces have them on branches. */
static void add_estimate(struct flow_graph *graph, const struct flow_graph *estimate, double factor)
{
    struct flow_instruction *instructions = graph->instructions.items;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every graph has a twin. */
    VECTOR_EACH(block, &estimate->blocks)
        for (size_t i = block->first; i < block->end; i++) {
            uint64_t executions = scale_count(factor, estimate->instructions.items[i].executions);
            add_to_count(&instructions[i].executions, executions);
            add_to_count(&instructions[i].onward, i + 1 < block->end ? executions : 0);
        }
    VECTOR_EACH(edge, &estimate->edges) {
        size_t last = estimate->blocks.items[edge->from].end - 1;
        uint64_t count = scale_count(factor, MIN_OF(edge->count, estimate->instructions.items[last].executions));
        uint64_t to = instructions[estimate->blocks.items[edge->to].first].decoded.address;
        if (edge->falls_through)
            add_to_count(&instructions[last].onward, count);
        else if (count && to != graph->entry)
            VECTOR_PUSH(&graph->branches,
                        (struct branch_count){.from = instructions[last].decoded.address, .to = to, .count = count});
    }
    VECTOR_EACH(call, &estimate->branches) {
        uint64_t count = scale_count(factor, call->count);
        if (count)
            VECTOR_PUSH(&graph->branches, (struct branch_count){.from = call->from, .to = call->to, .count = count});
    }
    flow_graph_sort_branches(graph);
    add_to_count(&graph->entry_count, scale_count(factor, estimate->entry_count));
}

static void estimate_untraced(const struct corrector *corrector, struct hot_code *ticked,
                              const struct conversion_options *options)
{
    double untraced = 0, estimated = 0;
    for (size_t i = 0; i < ticked->graphs.count; i++)
        untraced += corrector->works[i].untraced;
    if (untraced <= 0)
        return;
    estimate_executions(ticked, options);
    VECTOR_EACH(graph, &ticked->graphs)
        estimated += executions_in(graph);
    for (size_t i = 0; estimated > 0 && i < ticked->graphs.count; i++)
        add_estimate(&corrector->hot->graphs.items[i], &ticked->graphs.items[i], untraced / estimated);
}

/* The same code with the ticks as its samples, since the real ones may be those of other inputs. Only its graphs are
 * its own. */
static struct hot_code copy_with_ticks(const struct hot_code *hot, const struct code_counts *code)
{
    struct hot_code copy = {.binary = hot->binary, .source = hot->source, .numbers = hot->numbers};
    VECTOR_EACH(graph, &hot->graphs)
        VECTOR_PUSH(&copy.graphs, (struct flow_graph){.source = graph->source, .entry = graph->entry});
    VECTOR_EACH(tick, &code->untraced) {
        const struct flow_graph *graph = hot_code_graph_at(hot, tick->place);
        const struct flow_instruction *instruction = graph ? flow_graph_instruction_at(graph, tick->place) : NULL;
        if (!instruction)
            continue;
        struct flow_graph *twin = &copy.graphs.items[graph - hot->graphs.items];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every graph has a twin. */
        while (twin->instructions.count < graph->instructions.count) {
            const struct flow_instruction *each = &graph->instructions.items[twin->instructions.count];
            VECTOR_PUSH(&twin->instructions,
                        (struct flow_instruction){.decoded = each->decoded,
                                                  .executions = add_saturating(each->executions, each->surplus)});
        }
        twin->instructions.items[instruction - graph->instructions.items].samples = tick->count;
    }
    return copy;
}

void traces_correct(struct hot_code *hot, const struct code_counts *code, const struct conversion *conversion)
{
    if (!conversion->scale.weighs_traces)
        return;
    AUTO_FREE struct function_work *works = memory_zeroed(hot->graphs.count, sizeof *works);
    double ranges = 0, traced = 0, ranges_of_trace = fmax(conversion->scale.ranges_of_trace, 1);
    VECTOR_EACH(range, &code->ranges)
        ranges += (double)range->count;
    VECTOR_EACH(range, &code->surplus)
        ranges += (double)range->count;
    for (size_t i = 0; i < hot->graphs.count; i++)
        traced += works[i].traced = executions_in(&hot->graphs.items[i]);
    /* A binary with hardly a trace of its own gets the usual length. */
    double length = (traced + USUAL_RANGE_LENGTH * ranges_of_trace) / (ranges + ranges_of_trace);
    struct corrector corrector = {hot, works, length, length * ranges_of_trace};
    struct hot_code ticked = copy_with_ticks(hot, code);
    ticked.sample_weight = ranges_of_trace;
    VECTOR_EACH(graph, &ticked.graphs) {
        flow_graph_find_blocks(graph);
        VECTOR_EACH(block, &graph->blocks)
            divide_ticks(&corrector, &works[graph - ticked.graphs.items], graph, block);
    }
    AUTO_FREE double *gains = memory_zeroed(hot->graphs.count, sizeof *gains);
    share_out_losses(&corrector, gains);
    /* Hardware stacks pass through system calls, and need no solving. */
    double traces = code->has_hardware_stacks ? 0 : ranges / ranges_of_trace;
    CLEANUP(retpolines_restore) disguised_jumps jumps = retpolines_unmask(hot);
    trace_flow_solve(hot, gains, traces / (double)MAX_OF(conversion->options.window_weight, 1), corrector.tick);
    estimate_untraced(&corrector, &ticked, &conversion->options);
    VECTOR_EACH(graph, &ticked.graphs)
        flow_graph_deinit(graph);
    VECTOR_DEINIT(&ticked.graphs);
}
