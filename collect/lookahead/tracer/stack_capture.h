/* What a pause keeps of a thread's stack, so that it can be unwound when the thread runs again. */
#pragma once

#include "collect/lookahead/emulator.h"
#include "collect/user_state.h"

enum {
    MOST_CAPTURED_PAGES = 64
};

struct stack_capture {
    struct unwind_state state; /* at the tick */
    uint8_t bytes[MOST_CAPTURED_PAGES * VIEW_PAGE_SIZE];
};

extern const uint8_t gpr_by_dwarf_number[16];

/* While the thread is held, and before its trace. */
void stack_capture_take(struct stack_capture *capture, struct emulator *emulator);
/* The stack as the trace leaves it, which is empty if its stack pointer is unknown. It reads nothing from the process.
 */
struct stack_copy *stack_capture_at_end(const struct stack_capture *capture, const struct emulator *emulator);
