/* The .llvm_bb_addr_map decoder, in each encoding. */
#include "binary/code/block_map.h"
#include "tests/fuzz/fuzzing.h"

static void decode(struct byte_span bytes, struct block_map_encoding encoding)
{
    CLEANUP(block_map_deinit) struct block_map map = {0};
    if (!fuzz_succeeded(block_map_parse(&map, bytes, encoding)))
        return;
    size_t blocks = 0;
    VECTOR_EACH(function, &map.functions) {
        REQUIRE(function->first == blocks && function->count > 0);
        blocks += function->count;
    }
    REQUIRE(blocks == map.blocks.count);
    VECTOR_EACH(block, &map.blocks)
        REQUIRE(block->start <= block->end);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    for (unsigned i = 0; i < 4; i++)
        decode((struct byte_span){bytes, size},
               (struct block_map_encoding){.has_versions = i % 2, .address_size = i < 2 ? 8 : 4});
    return 0;
}
