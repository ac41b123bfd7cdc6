/* LLVM's extbinary profiles. */
#include "emit/profile/llvm_extbinary.h"
#include "tests/fuzz/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!llvm_extbinary_detect((struct byte_span){bytes, size}))
        return -1;
    fuzz_profile(bytes, size);
    return 0;
}
