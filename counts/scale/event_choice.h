/* Which events a profile is made from. */
#pragma once

#include "counts/counts.h"

/*
 * The series that the words name. Without words: all but those of mispredictions, which tell where branches are hard
 * and not how often code ran, unless there are no others. A group's members count only in place of their leader.
 */
series_list events_for_profile(string_list words, const struct counts *counts, struct warnings *warnings);
