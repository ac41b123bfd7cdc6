#include "tests/support/testing.h"

#include "base/map.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void check_ok(struct error *error, const char *file, int line)
{
    if (error)
        fail_msg("%s:%d: %s", file, line, error->message);
}

void check_fails_with(struct error *error, const char *part, const char *file, int line)
{
    if (!error) {
        fail_msg("%s:%d: succeeded, but should fail with '%s'", file, line, part);
        return;
    }
    bool found = strstr(error->message, part) != NULL;
    VECTOR_EACH(detail, &error->details)
        found |= strstr(*detail, part) != NULL;
    if (!found)
        fail_msg("%s:%d: '%s' does not mention '%s'", file, line, error->message, part);
    error_destroy(error);
}

char *shared_recording(const char *name)
{
    const char *shared = getenv("HOTFEED_SHARED");
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/recordings", shared ? shared : "../shared");
    if (access(folder, F_OK) != 0) {
        print_message("skipped: %s is absent; CONTRIBUTING.md says what it holds\n", folder);
        skip();
    }
    char *path = string_format("%s/%s", folder, name);
    if (access(path, R_OK) != 0)
        fail_msg("%s is missing", path);
    return path;
}

uint64_t random_next(uint64_t *state)
{
    return hash_pair(++*state, 0x2545f4914f6cdd1d);
}
