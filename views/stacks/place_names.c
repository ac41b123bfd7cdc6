#include "views/stacks/place_names.h"

size_t place_names_add(struct place_names *names, struct stack_frame frame)
{
    AUTO_FREE struct call_stack *stack = memory_zeroed(1, call_stack_size(1));
    stack->depth = 1;
    stack->frames[0] = call_stacks_number(&names->places, frame);
    call_stacks_add(&names->places, stack, (struct stack_sum){1, 1});
    return interner_find(&names->places.stacks, stack, call_stack_size(1));
}

struct error *place_names_resolve(struct place_names *names, struct module_files *files)
{
    return stack_table_add_stacks(&names->table, files, &names->places);
}

void place_names_deinit(struct place_names *names)
{
    call_stacks_deinit(&names->places);
    stack_table_deinit(&names->table);
}
