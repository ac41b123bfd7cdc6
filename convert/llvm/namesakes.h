/* Keeps the counts of static functions of one name apart, as profile/homes.h describes. */
#pragma once

#include "convert/select/subject.h"

/*
 * Gives a home to each flow graph that must yield its name. Copies of one definition, as from a header, are no rivals.
 * Lists the names of which those graphs hold a noticeable part.
 */
void namesakes_separate(const struct conversion *conversion, const struct selection *selection, string_vector *shared);
/* Probes and contexts are counted by name, whatever the graph, so their sums for those names are of no use. */
void namesakes_drop_mixtures(struct profile *profile, const string_vector *shared);
