/* The perf map files of JIT runtimes. */
#include "tests/fuzz/fuzzing.h"
#include "views/stacks/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input *input;
    if (!fuzz_succeeded(input_open_memory("perf-1.map", bytes, size, &input)))
        return 0;
    struct jit_place places[] = {{.address = 0}, {.address = 0x1000}, {.address = 0x1010}, {.address = UINT64_MAX}};
    CLEANUP(interner_deinit) struct interner names = {0};
    uint64_t bad_lines = 0;
    if (fuzz_succeeded(perf_map_parse(input, places, COUNT_OF(places), &names, &bad_lines)))
        for (size_t i = 0; i < COUNT_OF(places); i++)
            REQUIRE(!places[i].name || (*places[i].name && places[i].address != UINT64_MAX));
    input_destroy(input);
    return 0;
}
