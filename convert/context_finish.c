#include "convert/context_finish.h"

struct error *context_profile_finish(struct profile *profile, const struct hot_code *hot,
                                     const struct context_options *options)
{
    /* Compilers read flat contexts too. */
    (void)profile, (void)hot, (void)options;
    return NULL;
}
