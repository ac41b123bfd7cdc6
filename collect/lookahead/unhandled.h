/*
 * An instruction without a handler runs natively if it can, and else makes its outputs unknown. It ends the trace only
 * if they cannot be listed.
 */
#pragma once

#include "collect/lookahead/operation.h"

void unhandled_prepare(struct operation *operation, const ZydisDecodedInstruction *decoded,
                       const ZydisDecodedOperand *operands);
