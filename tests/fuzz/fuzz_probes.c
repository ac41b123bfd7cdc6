/* The two pseudo-probe sections. The input is a two-byte size, that many bytes of descriptors, and then the trees. */
#include "base/cursor.h"
#include "binary/code/probe_sections.h"
#include "tests/fuzz/fuzzing.h"

static const struct address_range wanted[] = {{0x1000, 0x2000}, {0x3000, UINT64_MAX}};

static void parse_trees(struct probes *probes, struct byte_span section)
{
    probe_anchors anchors = {0};
    uint64_t address = 0x1000;
    VECTOR_EACH(descriptor, &probes->descriptors) {
        for (uint64_t copy = 0; copy <= descriptor->checksum % 2; copy++, address += 0x800)
            probe_anchors_add(&anchors, descriptor->name, address, address + 0x100);
    }
    if (fuzz_succeeded(probe_trees_parse(probes, section, &anchors, wanted, COUNT_OF(wanted)))) {
        VECTOR_EACH(probe, &probes->list) {
            REQUIRE(probe->frame->depth <= SOURCE_MOST_INLINE_DEPTH);
            for (const struct probe_frame *frame = probe->frame; frame; frame = frame->caller)
                REQUIRE(frame->function && frame->function->name &&
                        frame->depth == (frame->caller ? frame->caller->depth + 1 : 0));
        }
    }
    MAP_DEINIT(&anchors);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    size_t length = cursor_u16(&cursor);
    const uint8_t *descriptors = cursor_take(&cursor, length);
    CLEANUP(probes_deinit) struct probes probes = {0};
    if (!cursor.failed && fuzz_succeeded(probe_descriptors_parse(&probes, (struct byte_span){descriptors, length})))
        parse_trees(&probes, (struct byte_span){descriptors + length, cursor_left(&cursor)});
    return 0;
}
