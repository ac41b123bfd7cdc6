#include "base/number_list.h"

#include <string.h>

static bool take_decimal(const char **text, uint64_t most, uint64_t *number)
{
    if (**text < '0' || **text > '9')
        return false;
    char *end;
    *number = strtoull(*text, &end, 10);
    *text = end;
    return *number <= most;
}

struct error *cpu_list_parse(const char *list, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    uint64_t first, last;
    for (const char *text = list; take_decimal(&text, CPU_SETSIZE - 1, &first); text++) {
        last = first;
        if (*text == '-') {
            text++;
            if (!take_decimal(&text, CPU_SETSIZE - 1, &last) || last < first)
                break;
        }
        for (uint64_t cpu = first; cpu <= last; cpu++)
            CPU_SET(cpu, cpus);
        if (!*text || strcmp(text, "\n") == 0)
            return NULL;
        if (*text != ',')
            break;
    }
    return error_detail(error_new("'%s' is not a list of CPUs", list), "Give numbers below %d and ranges, as in 0-3,8.",
                        CPU_SETSIZE);
}

struct error *pid_list_parse(const char *list, u64_vector *pids)
{
    uint64_t pid;
    for (const char *text = list; take_decimal(&text, INT32_MAX, &pid) && pid; text++) {
        VECTOR_PUSH(pids, pid);
        if (!*text)
            return NULL;
        if (*text != ',')
            break;
    }
    return error_detail(error_new("'%s' is not a list of process IDs", list), "Give numbers, as in -p 4711,4712.");
}
