/* For annotate.c: one binary's counts, and the functions that they touch. */
#pragma once

#include "profile/edits/source_text.h"
#include "views/annotate/annotate.h"

struct column_count {
    uint64_t address, column;
    struct annotated_amount amount;
};

/* All zeros but `binary` and `code.names` is empty. */
struct counted_binary {
    const struct binary *binary;
    struct code_counts code;
    MAP(struct column_count) amounts;
    MAP(struct load_count) loads; /* by address, and sorted */
    number_map stacked;           /* by address, the samples whose call stacks hold it */
    struct hot_code hot;
};

/* Only software stacks are weighed. */
struct series_weight annotate_stack_weight(const struct scale *scale, const struct series *series);
/* The link-time address of a place in a module that the binary is the file of, or PLACE_OUTSIDE. */
uint64_t counted_binary_address(const struct counted_binary *counted, const struct module *module, uint64_t place);
/* Adds a tally's ranges and branches. */
void counted_binary_add_stacks(struct counted_binary *counted, const struct tally *tally, const struct scale *scale);
/* Adds a tally's samples to a column, with their periods times `scale` as weights. */
void counted_binary_add_samples(struct counted_binary *counted, const struct tally *tally, size_t column, double scale);
/* Finds the functions anew: by their symbols, which is quick, or by the debug info. */
MUST_USE struct error *counted_binary_decode(struct counted_binary *counted, bool by_symbols,
                                             const struct conversion *conversion);
/* The instruction that a sampled address belongs to, and its function; or NULL. */
const struct flow_instruction *counted_binary_locate(const struct counted_binary *counted, uint64_t address,
                                                     const struct flow_graph **graph);
/* How to get the source lines that were sought in vain, to be freed; else NULL. */
char *counted_binary_advice_on_lines(const struct counted_binary *counted);
void counted_binary_deinit(struct counted_binary *counted);

/* Appends one of the binary's functions to the annotation, whose columns must be set. */
MUST_USE struct error *annotate_function(struct annotation *annotation, const struct counted_binary *counted,
                                         const struct flow_graph *graph, const struct annotate_options *options,
                                         struct source_texts *sources);
/* About how many instructions its listing has at most. */
size_t annotate_most_instructions(const struct flow_graph *graph);
/* The cache level of a load, as in "remote RAM". The caller frees it. */
char *annotate_level_name(uint64_t data_source);

struct item_finder {
    const struct annotation *annotation;
    const struct scale *scale;
    const number_map *functions;          /* the annotation's, by their graphs */
    const struct counted_binary *counted; /* of the item's module, or NULL */
    size_t column;                        /* of its series, or SIZE_MAX */
};

struct annotated_item annotate_item(const struct item_finder *finder, const struct slice_item *item);
