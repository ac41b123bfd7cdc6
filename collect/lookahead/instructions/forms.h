/*
 * Faster copies of a handler for its commonest forms. Each copy runs the same HOT_INLINE body on an operation whose
 * operand kinds and sizes are constants, so the compiler drops the tests and masks that it does not need. They
 * serve only while all general registers are known, which is nearly always, and never with FS or GS.
 *
 * FAST_FORMS(add, BINARY_FORMS) defines add_prepare(), which picks the copy, for FAST_ROW(ADD, add).
 */
#pragma once

#include "collect/lookahead/access.h"
#include "collect/lookahead/instructions/families.h"

/* A list of forms gives the kind and size of the first two operands. Immediates and absent operands have size 0. */
#define BINARY_FORMS_OF(size, FORM, body)                                                                              \
    FORM(body, GPR, size, GPR, size)                                                                                   \
    FORM(body, GPR, size, IMMEDIATE, 0)                                                                                \
    FORM(body, GPR, size, MEMORY, size)                                                                                \
    FORM(body, MEMORY, size, GPR, size)                                                                                \
    FORM(body, MEMORY, size, IMMEDIATE, 0)
#define BINARY_FORMS(FORM, body) BINARY_FORMS_OF(8, FORM, body) BINARY_FORMS_OF(4, FORM, body)
#define BINARY_AND_BYTE_FORMS(FORM, body) BINARY_FORMS(FORM, body) BINARY_FORMS_OF(1, FORM, body)
#define REGISTER_FORMS(FORM, body) FORM(body, GPR, 8, GPR, 8) FORM(body, GPR, 4, GPR, 4)
#define UNARY_FORMS(FORM, body) FORM(body, GPR, 8, NONE, 0) FORM(body, GPR, 4, NONE, 0)

static inline bool operand_has_form(const struct operand *operand, enum operand_kind kind, unsigned size)
{
    return operand->kind == kind &&
           (!size || (operand->size == size && (kind != OPERAND_GPR || operand->width == size)));
}

HOT_INLINE struct operand operand_in_form(const struct operand *operand, enum operand_kind kind, uint8_t size)
{
    return (struct operand){.kind = kind, .number = operand->number, .size = size, .width = size};
}

#define DEFINE_FORM(body, kind0, size0, kind1, size1)                                                                  \
    static void body##_##kind0##size0##_##kind1##size1(struct emulator *emulator, const struct operation *operation)   \
    {                                                                                                                  \
        if (__builtin_expect(emulator->cpu.unknown_gprs & GPRS_GENERAL, 0)) {                                          \
            body##_in_any_form(emulator, operation);                                                                   \
            return;                                                                                                    \
        }                                                                                                              \
        struct operation fixed = *operation;                                                                           \
        fixed.operands[0] = operand_in_form(&operation->operands[0], OPERAND_##kind0, size0);                          \
        fixed.operands[1] = operand_in_form(&operation->operands[1], OPERAND_##kind1, size1);                          \
        fixed.memory.segment = GPR_ZERO;                                                                               \
        fixed.operand_size = size0;                                                                                    \
        emulator->tainted = false; /* it is already, but the compiler cannot know */                                   \
        body(emulator, &fixed);                                                                                        \
    }

#define CHOOSE_FORM(body, kind0, size0, kind1, size1)                                                                  \
    if (operation->operand_size == (size0) && operand_has_form(&operation->operands[0], OPERAND_##kind0, size0) &&     \
        operand_has_form(&operation->operands[1], OPERAND_##kind1, size1))                                             \
        operation->run = body##_##kind0##size0##_##kind1##size1;

#define FAST_FORMS(body, FORMS)                                                                                        \
    static __attribute__((noinline)) void body##_in_any_form(struct emulator *emulator,                                \
                                                             const struct operation *operation)                        \
    {                                                                                                                  \
        body(emulator, operation);                                                                                     \
    }                                                                                                                  \
    FORMS(DEFINE_FORM, body)                                                                                           \
    static bool body##_prepare(struct operation *operation, const ZydisDecodedInstruction *decoded,                    \
                               const ZydisDecodedOperand *operands)                                                    \
    {                                                                                                                  \
        (void)decoded, (void)operands;                                                                                 \
        if (operation->memory.segment != GPR_ZERO)                                                                     \
            return true;                                                                                               \
        FORMS(CHOOSE_FORM, body)                                                                                       \
        return true;                                                                                                   \
    }

#define FAST_ROW(name, body) ROW(name, body##_in_any_form, .prepare = body##_prepare)
