#include "verify/truth.h"

#include <string.h>

static _Thread_local true_lines counted;

static void count_step(const char *function, uint32_t offset)
{
    bool counts_calls = counted.count > 0;
    VECTOR_EACH(line, &counted) {
        if (strcmp(line->function, function) != 0)
            continue;
        counts_calls = false;
        if (line->offset == offset) {
            line->count++;
            return;
        }
    }
    VECTOR_PUSH(&counted, (struct true_line){function, offset, 1, counts_calls});
}

#define ON_STEP(function, line) count_step(function, line)
#include "verify/workload/code.h"

true_lines truth_count(void)
{
    counted = (true_lines){0};
    workload_pass();
    return counted;
}
