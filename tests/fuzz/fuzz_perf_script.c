/* The text of perf script, in any encoding or compression, through counting. */
#include "collect/recording.h"
#include "tests/fuzz/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (recording_is_perf_data((struct byte_span){bytes, size}))
        return -1;
    fuzz_recording(bytes, size);
    return 0;
}
