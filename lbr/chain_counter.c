#include "lbr/chain_counter.h"

#include <linux/perf_event.h>

enum {
    RECENT_BITS = 13
};

static const char *name_of(const struct chain_counter *counter, int32_t tid)
{
    const struct thread_name *found = MAP_FIND(&counter->names, (uint32_t)tid, 0);
    return found ? found->name : NULL;
}

void chain_counter_follow(struct chain_counter *counter, struct call_stacks *stacks, const struct record *record)
{
    if (record->kind != RECORD_FORK && record->kind != RECORD_EXEC && record->kind != RECORD_RENAME)
        return;
    const struct task_change *task = &record->task;
    const char *name =
        record->kind == RECORD_FORK ? name_of(counter, task->parent_tid) : call_stacks_name(stacks, task->command);
    if (name)
        MAP_PUT(&counter->names, (uint32_t)task->tid, 0)->name = name;
}

static const char *thread_name_of(const struct chain_counter *counter, const struct sample *sample)
{
    return sample->command ? sample->command : name_of(counter, sample->tid);
}

static const char *process_name_of(const struct chain_counter *counter, const struct sample *sample)
{
    const char *name = name_of(counter, sample->pid);
    return name ? name : thread_name_of(counter, sample);
}

bool chain_counter_takes(struct chain_counter *counter, const struct sample_filter *filter, const struct view *view,
                         uint64_t time, struct sample *sample)
{
    if (!counter->first_time)
        counter->first_time = time;
    counter->has_time = time != 0;
    counter->elapsed = time - MIN_OF(counter->first_time, time);
    if (!filter_takes_time(filter, &counter->elapsed, sample->event->is_off_cpu && time ? &sample->period : NULL))
        return false;
    const struct region *region = view_find(view, sample->ip);
    return filter_takes_sample(filter, &(struct filtered_sample){.sample = sample,
                                                                 .process_name = process_name_of(counter, sample),
                                                                 .thread_name = thread_name_of(counter, sample),
                                                                 .module = region ? region->module : NULL});
}

static uint32_t number_frame(struct call_stacks *stacks, const struct view *view, uint64_t address,
                             const struct frame_name *name)
{
    const struct region *region = view_find(view, address);
    struct stack_frame frame = {.module = region ? region->module : NULL, .place = address};
    if (region && region->module->kind != MODULE_OTHER)
        frame.place += region->bias;
    if (name) {
        frame.symbol = call_stacks_name(stacks, name->symbol);
        frame.path = call_stacks_name(stacks, name->path);
    }
    return call_stacks_number(stacks, frame);
}

static uint32_t number_address(struct recent_frame *cache, struct call_stacks *stacks, const struct view *view,
                               uint64_t address)
{
    uint64_t generation = view->generation + 1;
    struct recent_frame *recent = &cache[(address + (generation << 20)) * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
    if (recent->address != address || recent->generation != generation)
        *recent = (struct recent_frame){address, generation, number_frame(stacks, view, address, NULL)};
    return recent->number;
}

void chain_counter_add(struct chain_counter *counter, struct call_stacks *stacks, const struct view *view,
                       const struct series *series, const struct sample *sample)
{
    if (!counter->recent)
        counter->recent = memory_zeroed((size_t)1 << RECENT_BITS, sizeof *counter->recent);
    struct sample_stack read = stack_reader_read(&counter->reader, view, series, sample);
    counter->stack.count = 0;
    buffer_zeros(&counter->stack, call_stack_size(read.count + 1));
    struct call_stack *stack = (struct call_stack *)counter->stack.items;
    uint32_t depth = 0;
    for (size_t i = 0; i < read.count; i++)
        if (read.chain[i] < PERF_CONTEXT_MAX)
            stack->frames[depth++] = sample->chain_names
                                         ? number_frame(stacks, view, read.chain[i], &sample->chain_names[i])
                                         : number_address(counter->recent, stacks, view, read.chain[i]);
    if (!depth)
        stack->frames[depth++] = number_address(counter->recent, stacks, view, sample->ip);
    *stack = (struct call_stack){
        .series = series,
        .program = view->program,
        .process_name = call_stacks_name(stacks, process_name_of(counter, sample)),
        .thread_name = call_stacks_name(stacks, thread_name_of(counter, sample)),
        .pid = sample->pid,
        .tid = sample->tid,
        .is_broken = read.is_broken,
        .depth = depth,
    };
    size_t number = call_stacks_add(stacks, stack, (struct stack_sum){1, sample->period});
    if (counter->keeps_times) {
        VECTOR_PUSH(&stacks->timed, (struct timed_sample){counter->elapsed, sample->period, number});
        stacks->has_unknown_times |= !counter->has_time;
    }
}

void chain_counter_deinit(struct chain_counter *counter)
{
    MAP_DEINIT(&counter->names);
    buffer_deinit(&counter->stack);
    free(counter->recent);
    counter->recent = NULL;
    stack_reader_deinit(&counter->reader);
}
