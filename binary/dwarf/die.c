#include "binary/dwarf/die.h"

#include "binary/elf_file.h"

struct error *die_ranges(Dwarf_Die *die, const struct binary *binary, address_ranges *ranges)
{
    ranges->count = 0;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    ptrdiff_t position = 0;
    while ((position = dwarf_ranges(die, position, &base, &start, &end)) > 0)
        if (start <= end && binary_kept_code_at(binary, start))
            VECTOR_PUSH(ranges, (struct address_range){start, end});
    return position < 0 ? error_from_libdw("a list of address ranges") : NULL;
}

void address_ranges_drop_empty(address_ranges *ranges)
{
    size_t kept = 0;
    VECTOR_EACH(range, ranges)
        if (range->start < range->end)
            ranges->items[kept++] = *range;
    ranges->count = kept;
}

void address_ranges_normalize(address_ranges *ranges)
{
    VECTOR_SORT_BY_KEY(ranges);
    size_t kept = 0;
    VECTOR_EACH(range, ranges) {
        if (kept && range->start < ranges->items[kept - 1].end)
            ranges->items[kept - 1].end = MAX_OF(ranges->items[kept - 1].end, range->end);
        else
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}

const char *die_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr(die, attribute, &value));
}

/* Goes on after the null entry that ends a list of children. Asking for the parent's sibling would read them again. */
static bool leave_children(struct die_walk *walk, uint8_t *terminator)
{
    Dwarf_CU *unit = walk->die.cu;
    while (terminator && --walk->depth > 0) {
        uint8_t *next = terminator + 1;
        if (!dwarf_die_addr_die(dwarf_cu_getdwarf(unit), next, &walk->die) || walk->die.cu != unit)
            return false;
        if (*next != 0)
            return true;
        terminator = next;
    }
    return false;
}

bool die_walk_next(struct die_walk *walk, bool descend)
{
    Dwarf_Die next = {0};
    int status = descend ? dwarf_child(&walk->die, &next) : 1;
    if (status == 0)
        walk->depth++;
    else if (status > 0 && walk->depth == 0)
        return false;
    else if (status > 0)
        status = dwarf_siblingof(&walk->die, &next);

    if (status > 0)
        return leave_children(walk, next.addr);
    walk->die = next;
    walk->failed = status < 0;
    return status == 0;
}
