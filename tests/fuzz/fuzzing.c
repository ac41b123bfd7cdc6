#include "tests/fuzz/fuzzing.h"

#include <stdio.h>

void fuzz_fail(const char *what, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, what);
    abort();
}

bool fuzz_succeeded(struct error *error)
{
    if (!error)
        return true;
    REQUIRE(*error->message);
    if (getenv("FUZZ_VERBOSE"))
        (void)fprintf(stderr, "refused: %s\n", error->message);
    error_destroy(error);
    return false;
}
