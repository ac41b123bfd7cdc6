#include "binary/unwind/return_rule.h"

#include "binary/dwarf/common_entry.h"

#include <dwarf.h>

enum {
    MOST_REMEMBERED_ROWS = 8,
    OPERAND_MASK = 0x3f, /* of the three instructions that hold an operand */
    ADDRESS_SIZE = 8,
};

enum return_place {
    RETURN_IN_REGISTER,
    RETURN_IN_FRAME,
    RETURN_UNKNOWN,
};

/* Offsets wrap around, as the addresses do that they are added to. */
struct row {
    bool has_frame; /* the CFA is a register plus an offset */
    uint64_t frame_base, frame_offset;
    enum return_place place;
    uint64_t operand; /* the register, or the offset from the CFA */
};

struct program {
    struct common_entry common;
    uint64_t position;
    struct row row, initial, remembered[MOST_REMEMBERED_ROWS];
    size_t depth;
};

static void set_place(struct program *program, uint64_t number, enum return_place place, uint64_t operand)
{
    if (number != program->common.return_register)
        return;
    program->row.place = place;
    program->row.operand = operand;
}

static uint64_t read_factored(const struct program *program, struct cursor *cursor, bool is_signed)
{
    return (is_signed ? (uint64_t)cursor_sleb(cursor) : cursor_uleb(cursor)) * program->common.data_factor;
}

/* The instructions whose first operand is the register that they describe. */
static void describe_register(struct program *program, struct cursor *cursor, uint8_t code, uint64_t number)
{
    switch (code) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set_place(program, number, RETURN_IN_FRAME, read_factored(program, cursor, code == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_restore_extended:
        set_place(program, number, program->initial.place, program->initial.operand);
        break;
    case DW_CFA_same_value:
        set_place(program, number, RETURN_IN_REGISTER, number);
        break;
    case DW_CFA_register:
        set_place(program, number, RETURN_IN_REGISTER, cursor_uleb(cursor));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        set_place(program, number, RETURN_UNKNOWN, read_factored(program, cursor, code == DW_CFA_val_offset_sf));
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        cursor_take(cursor, cursor_uleb(cursor));
        set_place(program, number, RETURN_UNKNOWN, 0);
        break;
    case DW_CFA_undefined:
        set_place(program, number, RETURN_UNKNOWN, 0);
        break;
    default:
        cursor_fail(cursor);
    }
}

static void run_plain_instruction(struct program *program, struct cursor *cursor, uint8_t code)
{
    struct row *row = &program->row;
    switch (code) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(cursor);
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        program->position +=
            cursor_unsigned(cursor, (size_t)1 << (code - DW_CFA_advance_loc1)) * program->common.code_factor;
        break;
    case DW_CFA_remember_state:
        if (program->depth < MOST_REMEMBERED_ROWS)
            program->remembered[program->depth++] = *row;
        else
            cursor_fail(cursor);
        break;
    case DW_CFA_restore_state:
        if (program->depth)
            *row = program->remembered[--program->depth];
        else
            cursor_fail(cursor);
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        row->has_frame = true;
        row->frame_base = cursor_uleb(cursor);
        row->frame_offset = code == DW_CFA_def_cfa ? cursor_uleb(cursor) : read_factored(program, cursor, true);
        break;
    case DW_CFA_def_cfa_register:
        row->frame_base = cursor_uleb(cursor);
        break;
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        row->frame_offset = code == DW_CFA_def_cfa_offset ? cursor_uleb(cursor) : read_factored(program, cursor, true);
        break;
    case DW_CFA_def_cfa_expression:
        cursor_take(cursor, cursor_uleb(cursor));
        row->has_frame = false;
        break;
    default:
        describe_register(program, cursor, code, cursor_uleb(cursor));
    }
}

static bool run_up_to(struct program *program, struct cursor *cursor, uint64_t distance)
{
    while (cursor_left(cursor) && program->position <= distance) {
        uint8_t code = cursor_u8(cursor), operand = code & OPERAND_MASK;
        if (code - operand == DW_CFA_advance_loc)
            program->position += operand * program->common.code_factor;
        else if (code - operand == DW_CFA_offset)
            describe_register(program, cursor, DW_CFA_offset_extended, operand);
        else if (code - operand == DW_CFA_restore)
            describe_register(program, cursor, DW_CFA_restore_extended, operand);
        else
            run_plain_instruction(program, cursor, code);
    }
    return !cursor->failed;
}

bool return_rule_read(struct cursor common, struct cursor function, uint64_t distance, struct return_rule *rule)
{
    struct program program = {0};
    if (!common_entry_read(&common, ADDRESS_SIZE, &program.common))
        return false;
    program.row.operand = program.common.return_register;
    if (!run_up_to(&program, &common, distance))
        return false;
    program.initial = program.row;
    encoded_pointer_read(&function, program.common.pointer_encoding, ADDRESS_SIZE); /* the start */
    uint64_t size = encoded_pointer_read(&function, program.common.pointer_encoding, ADDRESS_SIZE);
    cursor_take(&function, program.common.has_augmentation ? cursor_uleb(&function) : 0);
    if (distance >= size || !run_up_to(&program, &function, distance))
        return false;
    const struct row *row = &program.row;
    if (row->place == RETURN_IN_REGISTER) {
        *rule = (struct return_rule){.base = row->operand};
        return true;
    }
    *rule = (struct return_rule){row->frame_base, (int64_t)(row->frame_offset + row->operand), true};
    return row->place == RETURN_IN_FRAME && row->has_frame;
}
