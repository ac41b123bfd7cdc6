/* The compiler that a profile is for. Each looks up other names and discriminators, so their profiles do not mix. */
#pragma once

#include "base/macros.h"

/* For GCC, the value is the version of its file format. */
enum consumer {
    CONSUMER_LLVM,
    CONSUMER_GCC_OLD,
    CONSUMER_GCC_12,
    CONSUMER_GCC_16,
};

enum {
    FIRST_GCC_WITH_DISCRIMINATORS = 13
};

/* Release 0 gets the most widely read version. */
static inline enum consumer consumer_of_gcc(unsigned release)
{
    return release >= 16 ? CONSUMER_GCC_16 : release && release < 12 ? CONSUMER_GCC_OLD : CONSUMER_GCC_12;
}

static inline bool consumer_is_gcc(enum consumer consumer)
{
    return consumer != CONSUMER_LLVM;
}

static inline bool consumer_takes_gcc_discriminators(enum consumer consumer)
{
    return consumer >= CONSUMER_GCC_12;
}

/* Whether it tells static functions of one name apart by their files. Earlier ones cut a name at its first dot. */
static inline bool consumer_takes_files(enum consumer consumer)
{
    return consumer >= CONSUMER_GCC_16;
}
