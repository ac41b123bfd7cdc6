/* One binary's counts at its link-time addresses, on one scale. All zeros is empty. */
#pragma once

#include "binary/names/code_names.h"
#include "counts/scale/scale.h"

/* Two neighbours in the call chains of timer samples. Either may be PLACE_OUTSIDE. */
struct caller_count {
    uint64_t return_address, callee, samples;
};

struct code_counts {
    MAP(struct range_count) ranges;
    MAP(struct range_count) surplus;   /* what makes up for the time that traces do not cover, as they ended early */
    MAP(struct branch_count) branches; /* either end may be PLACE_OUTSIDE */
    MAP(struct branch_count) relays;   /* from a call of a retpoline to where that led: see PLACE_RELAYED */
    MAP(struct address_count) addresses;
    MAP(struct address_count) exact;    /* the part of `addresses` that has no skid */
    MAP(struct address_count) untraced; /* ticks that gave no trace, counted in the ranges that they stand for */
    MAP(struct address_count) frames;   /* code that call chains name, without counts */
    MAP(struct caller_count) callers;
    uint64_t outside_code;            /* ranges, or without stacks samples, that are not in the binary's code */
    uint64_t samples, scaled_samples; /* behind `addresses`: as read, and on the scale */
    bool has_software_stacks, has_hardware_stacks;
    uint64_t origin;           /* the address of place 0, while a kernel's places are being added */
    bool is_patched;           /* the code that ran may differ from the file: see patched_code.h */
    bool by_symbols;           /* hot_code_build() is to leave the debug info unread */
    bool unmapped_are_offsets; /* set before adding: places without a mapping are not link-time addresses */
    bool with_callers;         /* set before adding */
    struct code_names *names;  /* borrowed; set by views alone, for hot_code_build() to find functions with */
};

/* Adds the tallies of one module, as `binary` lays it out. */
void code_counts_add(struct code_counts *code, const struct binary *binary, const struct module *module,
                     const struct module *program, const struct counts *counts, const struct scale *scale);
/* Adds a tally's ranges and branches, or the ticks that stand in for them. `locate` turns places into addresses. */
typedef uint64_t place_locator(const void *context, const struct tally *tally, uint64_t place);
void code_counts_add_stacks(struct code_counts *code, const struct tally *tally, const struct series_weight *weight,
                            place_locator *locate, const void *context);
/* Appends every address that the counts name, and sorts them. */
void code_counts_list_addresses(const struct code_counts *code, u64_vector *addresses);
void code_counts_deinit(struct code_counts *code);

void branch_count_multiply(struct branch_count *branch, double factor);

/* The link-time address of one of a tally's places, or PLACE_OUTSIDE. */
uint64_t tally_address(const struct tally *tally, const struct binary *binary, bool unmapped_are_offsets,
                       uint64_t place);

/* A NULL program stands for all. */
static inline bool tally_belongs(const struct tally *tally, const struct module *module, const struct module *program)
{
    return tally->module == module && (!program || tally->program == program);
}
