/*
 * A fleet's counts have tallies for every build, and only a few are in use at a time. The others' places are shelved:
 * packed to about a tenth. Counts have shelves only if their request or their sum's options ask for that.
 */
#pragma once

#include "counts/counts.h"

bool tally_is_shelved(const struct tally *tally);
/* How many places are not on the shelf. */
size_t tally_open_places(const struct tally *tally);
/* Adds those to the shelf. */
void tally_shelve(struct tally *tally);
/* Moves the shelves out of memory, as far as the spill takes them. It must outlive the tally. */
void tally_spill_shelves(struct tally *tally, struct spill *spill);
/* Takes over what `other` has on its shelf. */
void tally_absorb_shelf(struct tally *tally, struct tally *other);

/* All zeros is empty. */
struct tally_view {
    struct tally tally;
};

/* The tally with all its places, sorted. It lasts as long as the view, which must be empty. */
const struct tally *tally_open(const struct tally *tally, struct tally_view *view);
/* The same, but its ranges and branches may be missing. */
const struct tally *tally_open_addresses(const struct tally *tally, struct tally_view *view);
void tally_view_deinit(struct tally_view *view);
