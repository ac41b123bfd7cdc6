/* GCC's AutoFDO profiles. */
#include "emit/profile/gcc_afdo.h"
#include "tests/fuzz/fuzzing.h"

static bool rewrite(struct byte_span file, uint32_t version, struct buffer *bytes)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    return fuzz_succeeded(gcc_afdo_read(file, &profile)) && fuzz_succeeded(gcc_afdo_write(&profile, version, bytes));
}

/* What is written must be readable, and keep its shape when written again. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!gcc_afdo_detect((struct byte_span){bytes, size}))
        return -1;
    for (uint32_t version = 1; version <= GCOV_NEWEST_VERSION; version++) {
        CLEANUP(buffer_deinit) struct buffer first = {0}, second = {0};
        if (!rewrite((struct byte_span){bytes, size}, version, &first))
            break;
        REQUIRE(rewrite((struct byte_span){first.items, first.count}, 0, &second));
        REQUIRE(second.count == first.count);
    }
    return 0;
}
