/* Finds what one compilation unit says of twins, and of the calls to them. */
#pragma once

#include "binary/dwarf/function_reader.h"
#include "binary/dwarf/twins.h"

/* What all units look for. */
struct twin_search {
    const struct twins *twins;
    VECTOR(struct map_key) names; /* sorted: the hash of a name that a twin may have, and the twin's number */
};

struct twin_match {
    size_t number;
    struct twin twin;
};

/* All zeros is empty. */
struct twin_findings {
    VECTOR(struct twin_match) matches;
    named_calls calls;
};

void twin_search_init(struct twin_search *search, const struct twins *twins);
/* `unit` and `tree` differ for split DWARF. */
MUST_USE struct error *twin_reader_read(const struct twin_search *search, struct function_reader *functions,
                                        Dwarf_Die *unit, Dwarf_Die *tree, struct twin_findings *findings);
void twin_findings_deinit(struct twin_findings *findings);

/* Appends the findings of each unit, which last as long as the map. It describes no function itself. */
typedef VECTOR(struct twin_findings *) twin_findings_list;
MUST_USE struct error *source_map_find_twins(struct source_map *map, const struct binary *binary,
                                             const struct twin_search *search, size_t jobs, twin_findings_list *list);
