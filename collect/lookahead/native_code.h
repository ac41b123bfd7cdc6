/* Single instructions as functions. Their pages are written once, and only then made executable. Threads share them. */
#pragma once

#include "collect/lookahead/cpu_state.h"

#include <Zydis/Zydis.h>

enum {
    NATIVE_VECTORS = 5
};

/* What an instruction finds in the first vector registers, in k1 and k2, and at rdi. The assembly knows the layout. */
struct native_frame {
    _Alignas(64) union lanes memory;
    union lanes vectors[NATIVE_VECTORS];
    uint64_t write_mask, result_mask;
};

/* A number from 1 on, the same for the same bytes. 0 if there are too many. */
uint16_t native_code_add(const uint8_t *bytes, size_t size);
/* NULL if the system refuses executable memory. */
const void *native_code_map(uint16_t number);
/* `width` is that of the registers to fill: 16, 32, or 64 with the masks. Of the vectors, only the second comes back.
 */
void native_code_call(struct native_frame *frame, const void *code, unsigned width);
