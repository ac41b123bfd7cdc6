/* compile_commands.json, and the rewriting of its commands. Nothing is run. */
#include "tests/fuzz/fuzzing.h"
#include "toolchain/check/compile_commands.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *text = memory_zeroed(size + 1, 1);
    memcpy(text, bytes, size);
    CLEANUP(ir_sources_deinit) ir_sources sources = {0};
    if (fuzz_succeeded(compile_commands_parse(text, ".", &sources)))
        VECTOR_EACH(source, &sources)
            REQUIRE(source->command.count > 1);
    return 0;
}
