/* The flags of the tools that hotfeed stands in for. Each line of the input is one argument. */
#include "cli/drop_in/drop_in_flags.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *text = string_copy_length((const char *)bytes, size);
    VECTOR(char *) arguments = {0};
    for (char *rest = text; rest;)
        VECTOR_PUSH(&arguments, strsep(&rest, "\n"));
    VECTOR_PUSH(&arguments, NULL);
    for (const struct drop_in_tool *tool = drop_in_tools; tool->name; tool++) {
        struct drop_in_request request;
        if (fuzz_succeeded(drop_in_parse(tool, arguments.items, &request)))
            REQUIRE(*request.format && (!request.binary || *request.binary));
    }
    VECTOR_DEINIT(&arguments);
    return 0;
}
