/* What an x86-64 instruction in a running process does to the stack pointer and the frame pointer. */
#pragma once

#include "binary/code/instruction.h"

struct memory_reader {
    size_t (*read)(void *context, uint64_t address, void *bytes, size_t size); /* returns how many it could */
    void *context;
};

enum stack_action {
    STACK_KEEP,       /* nothing but `growth` */
    STACK_USE_FRAME,  /* reads or writes just below where the frame pointer points */
    STACK_SAVE_FRAME, /* stores the frame pointer in `slot` */
    STACK_LOAD_FRAME, /* loads it from there */
    STACK_SET_FRAME,  /* copies the stack pointer to it */
    STACK_LOSE_FRAME, /* gives it another value */
    STACK_LEAVE,      /* takes the stack pointer from it */
    STACK_LOSE,       /* moves the stack pointer by an unknown amount */
};

struct stack_effect {
    enum instruction_kind kind; /* INSTRUCTION_INVALID if it cannot be read */
    enum stack_action action;
    uint64_t next, target;
    int64_t growth; /* bytes pushed; 0 for calls and returns */
    int64_t slot;   /* from the stack pointer before the instruction */
};

struct stack_effect stack_effect_at(struct memory_reader code, uint64_t address);
/* Whether a call ends just before this address, or the code cannot be read. */
bool may_follow_call(struct memory_reader code, uint64_t address);
