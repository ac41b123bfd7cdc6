#include "convert/gcc/gcc_repeats.h"

#include "convert/gcc/gcc_profile.h"

#include <string.h>

/* Namesakes stand alone under a suffix that their inlined copies lack. */
static size_t plain_length(const char *name)
{
    return strcspn(name, ".@");
}

static bool stands_alone(const struct function_profile *callee, const void *names)
{
    return interner_find(names, callee->name, plain_length(callee->name)) != SIZE_MAX;
}

void gcc_drop_repeats(struct profile *profile)
{
    if (!consumer_is_gcc(profile->consumer) || !gcc_profile_is_corrected(profile))
        return;
    CLEANUP(interner_deinit) struct interner names = {0};
    VECTOR_EACH(function, &profile->functions)
        interner_add(&names, (*function)->name, plain_length((*function)->name));
    VECTOR_EACH(function, &profile->functions) {
        profile_drop_inlined(*function, stands_alone, &names);
        gcc_sum_totals(*function);
    }
}
