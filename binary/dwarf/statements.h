/* Finds the function, inlined or not, of each statement that GCC's line table marks. */
#pragma once

#include "binary/dwarf/function_reader.h"

/* Where a range of an inlined call starts. It is empty if the call has only markers there. */
struct frame_start {
    uint64_t address;
    const struct source_frame *frame;
};
typedef VECTOR(struct frame_start) frame_starts;

/* Fills in the statements of a function that has its intervals. Sorts `starts`. */
void statements_place(struct function_reader *reader, frame_starts *starts, struct source_function *function);
