/* Says how to get the names that much of the time lacks: of a stripped binary, or of a language's own functions. */
#pragma once

#include "views/stacks/stack_table.h"

/* Adds notes to the conversion's warnings. The stacks must have been weighed. */
void name_hints_add(const struct stack_table *table, const struct module_files *files);
