#include "lbr/sample_stack.h"

#include "base/file.h"
#include "binary/recorded_paths.h"
#include "collect/user_state.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct viewed_process {
    struct stack_reader *reader;
    const struct view *view;
};

/* Most recordings list their build IDs only at their end, too late for this; naming checks those. */
static struct unwind_table *try_file(const char *path, const struct build_id *id)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    struct build_id found = id->size ? binary_read_build_id(path) : *id;
    return id->size && !build_id_matches(id, &found)
               ? NULL
               : unwind_table_create(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

static struct unwind_table *open_table(const struct file_search *search, const struct module *module)
{
    static const struct binary_options defaults;
    struct unwind_table *table = NULL;
    VECTOR_EACH(path, &search->binaries)
        if (!table && (module->build_id.size || strcmp(path_base_name(*path), path_base_name(module->path)) == 0))
            table = try_file(*path, &module->build_id);
    CLEANUP(string_vector_deinit)
    string_vector paths =
        recorded_paths(module->path, &module->build_id, module->inode, search->options ? search->options : &defaults);
    VECTOR_EACH(path, &paths)
        table = table ? table : try_file(*path, &module->build_id);
    return table;
}

static struct unwind_place find_place(void *context, uint64_t address)
{
    const struct viewed_process *process = context;
    struct stack_reader *reader = process->reader;
    const struct region *region = address_space_find(process->view->user, address);
    if (!region || region->module->kind != MODULE_FILE)
        return (struct unwind_place){.is_code = region};
    struct module_unwind_table *known = MAP_FIND(&reader->tables, (uintptr_t)region->module, 0);
    if (!known) {
        known = MAP_PUT(&reader->tables, (uintptr_t)region->module, 0);
        known->table = open_table(&reader->search, region->module);
    }
    return (struct unwind_place){true, known->table, address + region->bias};
}

static void start_with_kernel(u64_vector *chain, const struct sample *sample)
{
    chain->count = 0;
    for (size_t i = 0, length = chain_kernel_length(sample); i < length; i++)
        VECTOR_PUSH(chain, sample->chain[i]);
    if (!chain->count && sample->in_kernel)
        VECTOR_PUSH(chain, sample->ip);
}

/* Each entry is a call that has not returned. Once the CPU's buffer is full, the oldest are lost. */
static bool add_open_calls(u64_vector *chain, const struct series *series, const struct sample *sample)
{
    size_t user = chain_kernel_length(sample) + 1, count = sample->branch_count;
    VECTOR_PUSH(chain, !sample->in_kernel           ? sample->ip
                       : user < sample->chain_count ? sample->chain[user]
                                                    : sample->branches[0].to);
    for (size_t i = 0; i < count; i++)
        if (sample->branches[i].from)
            VECTOR_PUSH(chain, sample->branches[i].from + 1);
    return count < series->depth || (count != 16 && count != 32);
}

/* A walk by frame pointers has failed if it reached its limit, or ended in something that is no code. */
static bool is_broken_chain(const struct view *view, const struct sample *sample)
{
    if (chain_is_marked_broken(sample->chain, sample->chain_count))
        return true;
    size_t frames = 0, most = sample->event->most_frames;
    for (size_t i = 0; i < sample->chain_count; i++)
        frames += sample->chain[i] < (uint64_t)PERF_CONTEXT_MAX;
    bool has_user_callers = chain_kernel_length(sample) + 2 < sample->chain_count;
    return (most && frames >= most) ||
           (has_user_callers && !view_find(view, sample->chain[sample->chain_count - 1] - 1));
}

struct sample_stack stack_reader_read(struct stack_reader *reader, const struct view *view, const struct series *series,
                                      const struct sample *sample)
{
    u64_vector *chain = &reader->chain;
    struct unwind_state state;
    bool is_whole;
    if (sample->event->branch_filter & PERF_SAMPLE_BRANCH_CALL_STACK && sample->branch_count && !sample->chain_names) {
        start_with_kernel(chain, sample);
        is_whole = add_open_calls(chain, series, sample);
    } else if (sample->user.stack && user_state_prepare(&sample->user, &state)) {
        start_with_kernel(chain, sample);
        struct viewed_process process = {reader, view};
        size_t leaf = chain->count;
        is_whole = unwind_stack(&state, (struct unwind_space){.find = find_place, .context = &process},
                                MOST_UNWOUND_FRAMES, chain);
        /* Only reaching the outermost frame shows that a late stack fits the address. Else callers may be stale words.
         */
        if (sample->user.is_late && !is_whole)
            chain->count = leaf + 1;
    } else {
        bool lacks_user_part = sample->user.stack && chain_kernel_length(sample) == sample->chain_count;
        return (struct sample_stack){sample->chain, sample->chain_count,
                                     lacks_user_part || is_broken_chain(view, sample)};
    }
    return (struct sample_stack){chain->items, chain->count, !is_whole};
}

void stack_reader_deinit(struct stack_reader *reader)
{
    VECTOR_EACH(known, &reader->tables)
        unwind_table_destroy(known->table);
    MAP_DEINIT(&reader->tables);
    VECTOR_DEINIT(&reader->chain);
}
