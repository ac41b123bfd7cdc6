/* Counts how often each conditional branch ran and was taken, one branch stack at a time. */
#include "binary/code/instruction.h"
#include "lbr/stacks.h"
#include "views/diff/comparison.h"
#include "views/stacks/place_names.h"

#include <string.h>

/* A conditional branch in the machine code. Copies of one branch of the source share a compared_branch. */
struct site {
    uint64_t place;
    const struct tally *tally;
    size_t at, target, next; /* in the place names */
    size_t branch;
    bool is_inverted;
};

struct stack_outcome {
    uint64_t runs, taken;
};

struct branch_counter {
    struct comparison *comparison;
    enum side side;
    struct place_names names;
    VECTOR(struct site) sites;      /* each tally's together, and sorted */
    struct stack_outcome *outcomes; /* of the current stack, by branch */
    u64_vector touched;
};

static size_t add_place(struct branch_counter *counter, const struct tally *tally, uint64_t place)
{
    return place_names_add(&counter->names, (struct stack_frame){.module = tally->module, .place = place});
}

/* Ranges are sorted, so that code where they overlap is decoded once. */
static void find_sites(struct branch_counter *counter, const struct tally *tally, const struct binary *binary,
                       struct decoder *decoder)
{
    uint64_t place = 0, address;
    VECTOR_EACH(range, &tally->ranges)
        for (place = MAX_OF(place, range->first);
             place <= range->last && module_address(tally->module, binary, place, &address);) {
            struct byte_span code = binary_code_at(binary, address);
            struct instruction decoded = decoder_decode(decoder, code.bytes, code.size, address);
            if (decoded.kind == INSTRUCTION_CONDITIONAL) {
                struct site site = {.place = place, .tally = tally, .at = add_place(counter, tally, place)};
                site.target = add_place(counter, tally, place + (decoded.target - address));
                site.next = add_place(counter, tally, place + decoded.size);
                VECTOR_PUSH(&counter->sites, site);
            }
            place += decoded.size;
        }
}

/* Lines count from the declaration, so that edits elsewhere in the file do not matter. */
static uint64_t key_of_line(const struct named_frame *frame)
{
    return hash_pair(hash_bytes(frame->function, strlen(frame->function)), frame->line - frame->declaration_line);
}

static uint64_t key_of_place(const struct site *site)
{
    const struct module *module = site->tally->module;
    return hash_pair(module->build_id.size ? hash_bytes(module->build_id.bytes, module->build_id.size)
                                           : hash_bytes(module->path, strlen(module->path)),
                     site->place);
}

/* A branch is known by its line and the two that it chooses between. Where those say too little, only in one build. */
static void identify(struct branch_counter *counter, struct site *site)
{
    struct comparison *comparison = counter->comparison;
    const struct named_frame *at = place_names_frame(&counter->names, site->at, 0);
    const struct named_frame *target = place_names_frame(&counter->names, site->target, 0);
    uint64_t taken = key_of_line(target), untaken = key_of_line(place_names_frame(&counter->names, site->next, 0));
    uint64_t key = at->line && taken != untaken ? hash_pair(key_of_line(at), taken + untaken) : key_of_place(site);
    struct compared_branch *branch = MAP_PUT(&comparison->branches, key, 0);
    if (!branch->function)
        *branch = (struct compared_branch){.key = key,
                                           .function = interner_string(&comparison->names, at->function),
                                           .file = interner_string(&comparison->names, at->file),
                                           .line = at->line,
                                           .target_line = target->line,
                                           .target_key = taken};
    site->branch = (size_t)(branch - comparison->branches.items);
    site->is_inverted = taken != untaken && branch->target_key == untaken;
}

static void count_range(struct branch_counter *counter, const struct site *sites, size_t count, uint64_t first,
                        uint64_t last)
{
    if (last == PLACE_OUTSIDE || first > last || last - first > RANGE_MOST_BYTES)
        return;
    for (size_t i = sorted_count_up_to(sites, count, sizeof *sites, last); i-- > 0;) {
        if (sites[i].place < first)
            break;
        struct stack_outcome *outcome = &counter->outcomes[sites[i].branch];
        if (!outcome->runs++)
            VECTOR_PUSH(&counter->touched, sites[i].branch);
        outcome->taken += (sites[i].place == last) != sites[i].is_inverted;
    }
}

static void end_stack(struct branch_counter *counter, double copies)
{
    VECTOR_EACH(number, &counter->touched) {
        struct branch_sums *sums = &counter->comparison->branches.items[*number].sums[counter->side];
        double runs = (double)counter->outcomes[*number].runs, taken = (double)counter->outcomes[*number].taken;
        sums->stacks += copies;
        sums->runs += copies * runs;
        sums->taken += copies * taken;
        sums->runs_squared += copies * runs * runs;
        sums->taken_squared += copies * taken * taken;
        sums->runs_by_taken += copies * runs * taken;
        counter->outcomes[*number] = (struct stack_outcome){0};
    }
    counter->touched.count = 0;
}

/* The sites are one tally's. */
static void count_stacks(struct branch_counter *counter, const struct site *sites, size_t count)
{
    const struct path_set *paths = &sites->tally->paths;
    CLEANUP(path_deinit) struct path path = {0};
    for (size_t number = 0; number < paths->counts.count; number++) {
        path_set_read(paths, number, &path);
        for (size_t i = 1; i < path.branches.count; i++)
            count_range(counter, sites, count, path.branches.items[i].to, path.branches.items[i - 1].from);
        end_stack(counter, (double)paths->counts.items[number]);
    }
}

static struct error *count_all(struct branch_counter *counter, struct module_files *files)
{
    VECTOR_EACH(tally, &files->conversion->counts->tallies) {
        const struct binary *binary = (*tally)->ranges.count ? module_files_find(files, (*tally)->module) : NULL;
        struct decoder *decoder = NULL;
        if (!binary)
            continue;
        struct error *error = decoder_create(binary_machine(binary), &decoder);
        if (error) {
            warnings_add(files->conversion->warnings, error_context(error, "branches are not compared"));
            continue;
        }
        find_sites(counter, *tally, binary, decoder);
        decoder_destroy(decoder);
    }
    TRY(place_names_resolve(&counter->names, files));
    VECTOR_EACH(site, &counter->sites)
        identify(counter, site);
    counter->outcomes = memory_zeroed(counter->comparison->branches.count + 1, sizeof *counter->outcomes);
    const struct site *sites = counter->sites.items;
    for (size_t first = 0, end; first < counter->sites.count; first = end) {
        for (end = first; end < counter->sites.count && sites[end].tally == sites[first].tally;)
            end++;
        count_stacks(counter, sites + first, end - first);
    }
    return NULL;
}

struct error *comparison_add_branches(struct comparison *comparison, enum side side, struct module_files *files)
{
    struct branch_counter counter = {.comparison = comparison, .side = side};
    struct error *error = count_all(&counter, files);
    place_names_deinit(&counter.names);
    VECTOR_DEINIT(&counter.sites);
    free(counter.outcomes);
    u64_vector_deinit(&counter.touched);
    return error;
}
