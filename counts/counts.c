#include "counts/counts.h"

struct tally *counts_tally(struct counts *counts, const struct module *module, const struct module *program,
                           const struct series *series)
{
    const struct tally_group *group = MAP_PUT(&counts->tally_groups, (uintptr_t)program, (uintptr_t)series);
    uint64_t group_number = (uint64_t)(group - counts->tally_groups.items);
    struct tally_by_key *entry = MAP_PUT(&counts->tally_index, (uintptr_t)module, group_number);
    if (!entry->tally) {
        entry->tally = ARENA_NEW(&counts->arena, struct tally);
        entry->tally->module = module;
        entry->tally->program = program;
        entry->tally->series = series;
        VECTOR_PUSH(&counts->tallies, entry->tally);
    }
    return entry->tally;
}

uint64_t counts_window_weight(const struct counts *counts)
{
    return counts->samples ? 1 + (uint64_t)MIN_OF(counts->weight_excess / (double)counts->samples + 0.5, 1e18) : 1;
}

void counts_remove_tallies(struct counts *counts)
{
    VECTOR_EACH(tally, &counts->tallies) {
        MAP_DEINIT(&(*tally)->ranges);
        MAP_DEINIT(&(*tally)->branches);
        MAP_DEINIT(&(*tally)->addresses);
        MAP_DEINIT(&(*tally)->loads);
        path_set_deinit(&(*tally)->paths);
        for (size_t i = 0; i < TALLY_SHELVES; i++)
            buffer_deinit(&(*tally)->shelves[i].bytes);
    }
    VECTOR_DEINIT(&counts->tallies);
    MAP_DEINIT(&counts->tally_groups);
    MAP_DEINIT(&counts->tally_index);
}

void counts_deinit(struct counts *counts)
{
    counts_remove_tallies(counts);
    data_accesses_deinit(&counts->data_accesses);
    VECTOR_DEINIT(&counts->modules);
    VECTOR_DEINIT(&counts->series);
    VECTOR_DEINIT(&counts->fingerprints);
    call_stacks_deinit(&counts->call_stacks);
    arena_deinit(&counts->arena);
    *counts = (struct counts){0};
}

static uint64_t count_stacks(const struct counts *counts)
{
    uint64_t stacks = 0;
    VECTOR_EACH(series, &counts->series)
        if ((*series)->event.source != SOURCE_TIMER)
            stacks = add_saturating(stacks, (*series)->samples);
    return stacks;
}

struct drop_description counts_describe_drop(const struct counts *counts, enum drop_reason reason)
{
    static const struct {
        const char *key, *reason;
    } words[DROP_REASON_COUNT] = {
        [DROP_UNMAPPED_SAMPLE] = {"unmapped_samples", "lie outside every mapping"},
        [DROP_EMPTY_STACK] = {"empty_stacks", "have no entries"},
        [DROP_SINGLE_ENTRY] = {"single_entry_stacks", "have one entry, which gives a branch but no range"},
        [DROP_ZERO_ENTRY] = {"zero_entries", "are empty"},
        [DROP_WRONG_PATH] = {"wrong_path_entries", "are from a mispredicted path"},
        [DROP_NOT_TAKEN] = {"not_taken_entries", "were not taken"},
        [DROP_UNMAPPED_RANGE] = {"unmapped_ranges", "lie outside every mapping"},
        [DROP_SPLIT_RANGE] = {"split_ranges", "start and end in different mappings"},
        [DROP_BACKWARD_RANGE] = {"backward_ranges", "run backwards"},
        [DROP_OVERSIZED_RANGE] = {"oversized_ranges", "span more than 1 MiB"},
        [DROP_DOUBLED_RANGE] = {"doubled_ranges", "lie between two copies of one entry"},
    };
    struct drop_description drop = {counts->dropped[reason], counts->ranges, words[reason].key, "ranges",
                                    words[reason].reason};
    if (reason < DROP_EMPTY_STACK) {
        drop.out_of = counts->samples;
        drop.unit = "samples";
    } else if (reason < DROP_ZERO_ENTRY) {
        drop.out_of = count_stacks(counts);
        drop.unit = "stacks";
    } else if (reason < DROP_UNMAPPED_RANGE) {
        drop.out_of = counts->branch_entries;
        drop.unit = "branch entries";
    }
    return drop;
}
