#include "collect/lookahead/instructions/families.h"

#define LIST_FAMILY(name) name##_rows,
const struct instruction_row *const instruction_families[] = {EACH_FAMILY(LIST_FAMILY) NULL};

bool has_plain_address(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    (void)operation;
    return !(decoded->attributes &
             (ZYDIS_ATTRIB_HAS_ADDRESSSIZE | ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS));
}
