/* Compiles and runs a JavaScript file in a new heap. The value of its last statement is the answer. */
#include "driver.h"

#include <duktape.h>

static uint64_t work(struct input input)
{
    duk_context *context = duk_create_heap_default();
    if (duk_peval_lstring(context, input.bytes, input.size) != 0)
        fail("duktape", duk_safe_to_string(context, -1));
    const char *result = duk_safe_to_string(context, -1);
    uint64_t sum = checksum_add_bytes(0, result, strlen(result));
    duk_destroy_heap(context);
    return sum;
}
