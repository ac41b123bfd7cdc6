#include "binary/dwarf/line_table.h"

#include "binary/elf_file.h"

#include <dwarf.h>

struct row {
    uint64_t address;
    uint32_t file, line, column, discriminator;
    bool begins_statement;
};

struct sequence {
    uint64_t end;
    size_t first, count; /* of its spans */
};

struct machine {
    const struct line_table *table;
    const struct binary *binary;
    const struct address_range *wanted;
    size_t wanted_count;
    struct address_range gap; /* known to be unwanted, which spares most rows a search */
    struct cursor program;
    struct row row, previous;
    bool in_sequence, discarded;
    size_t first_span; /* of this sequence */
    uint32_t view;     /* of the previous row */
    line_spans spans;
    line_markers *markers;
    bool has_other_rows; /* than those that begin statements */
    VECTOR(struct sequence) sequences;
    struct line_sequence current; /* its program goes on to the end of all */
    line_sequences *listed;       /* or NULL */
};

static struct row first_row(const struct line_table *table)
{
    return (struct row){.file = 1, .line = 1, .begins_statement = table->rows_begin_statements};
}

static bool is_wanted(struct machine *machine, uint64_t start, uint64_t end)
{
    if (start >= machine->gap.start && end <= machine->gap.end)
        return false;
    size_t count = sorted_count_up_to(machine->wanted, machine->wanted_count, sizeof *machine->wanted, end - 1);
    uint64_t reach = count ? machine->wanted[count - 1].end : 0;
    if (reach > start)
        return true;
    machine->gap.start = reach;
    machine->gap.end = count < machine->wanted_count ? machine->wanted[count].start : UINT64_MAX;
    return false;
}

static void mark_previous_row(struct machine *machine)
{
    const struct row *row = &machine->previous;
    if (!machine->discarded && is_wanted(machine, row->address, row->address + 1))
        VECTOR_PUSH(machine->markers, (struct line_marker){row->address, machine->view, row->file, row->line,
                                                           row->column, row->begins_statement});
}

/* A new row ends the span of the one before it. */
static void add_row(struct machine *machine)
{
    const struct row *previous = &machine->previous;
    uint64_t address = machine->row.address;
    bool stays = machine->in_sequence && address == previous->address;
    if (machine->markers && machine->in_sequence && (stays || previous->begins_statement))
        mark_previous_row(machine);
    machine->has_other_rows |= !machine->row.begins_statement;
    machine->view = stays ? machine->view + 1 : 0;
    if (!machine->in_sequence) {
        machine->in_sequence = true;
        machine->current =
            (struct line_sequence){address, machine->row.file, machine->row.line, machine->current.program};
        machine->discarded = !binary_kept_code_at(machine->binary, address);
    } else if (address > previous->address && !machine->discarded && is_wanted(machine, previous->address, address)) {
        VECTOR_PUSH(&machine->spans, (struct line_span){previous->address, address, previous->file, previous->line,
                                                        previous->discriminator, previous->column});
    }
    machine->previous = machine->row;
    machine->row.discriminator = 0;
}

static void end_sequence(struct machine *machine)
{
    add_row(machine);
    size_t count = machine->spans.count - machine->first_span;
    if (count)
        VECTOR_PUSH(&machine->sequences, (struct sequence){machine->row.address, machine->first_span, count});
    if (machine->listed && !machine->discarded) {
        struct cursor *rest = &machine->current.program;
        *rest = cursor_slice(rest, cursor_left(rest) - cursor_left(&machine->program));
        VECTOR_PUSH(machine->listed, machine->current);
    }
    machine->current.program = machine->program;
    machine->first_span = machine->spans.count;
    machine->in_sequence = false;
    machine->row = first_row(machine->table);
}

static void advance(struct machine *machine, uint64_t instructions)
{
    machine->row.address += instructions * machine->table->instruction_length;
}

static void run_extended(struct machine *machine)
{
    struct cursor operands = cursor_slice(&machine->program, cursor_uleb(&machine->program));
    if (cursor_left(&operands) == 0)
        return;
    switch (cursor_u8(&operands)) {
    case DW_LNE_end_sequence:
        end_sequence(machine);
        break;
    case DW_LNE_set_address:
        machine->row.address = cursor_unsigned(&operands, cursor_left(&operands));
        break;
    case DW_LNE_set_discriminator:
        machine->row.discriminator = (uint32_t)cursor_uleb(&operands);
        break;
    default:
        break;
    }
    if (operands.failed)
        cursor_fail(&machine->program);
}

static void run_standard(struct machine *machine, uint8_t opcode)
{
    const struct line_table *table = machine->table;
    struct cursor *program = &machine->program;
    switch (opcode) {
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_set_column:
        machine->row.column = (uint32_t)cursor_uleb(program);
        break;
    case DW_LNS_negate_stmt:
        machine->row.begins_statement = !machine->row.begins_statement;
        break;
    case DW_LNS_advance_pc:
        advance(machine, cursor_uleb(program));
        break;
    case DW_LNS_advance_line:
        machine->row.line += (uint32_t)cursor_sleb(program);
        break;
    case DW_LNS_set_file:
        machine->row.file = (uint32_t)cursor_uleb(program);
        break;
    case DW_LNS_const_add_pc:
        advance(machine, (255U - table->opcode_base) / table->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->row.address += cursor_u16(program);
        break;
    default:
        for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
            cursor_uleb(program);
    }
}

static void run(struct machine *machine)
{
    const struct line_table *table = machine->table;
    while (cursor_left(&machine->program)) {
        uint8_t opcode = cursor_u8(&machine->program);
        if (opcode >= table->opcode_base) {
            unsigned special = (unsigned)(opcode - table->opcode_base);
            advance(machine, special / table->line_range);
            machine->row.line += (uint32_t)table->line_base + special % table->line_range;
            add_row(machine);
        } else if (opcode == 0) {
            run_extended(machine);
        } else {
            run_standard(machine, opcode);
        }
    }
}

static int compare_sequences(const void *first, const void *second)
{
    const struct sequence *a = first;
    const struct sequence *b = second;
    return a->end != b->end ? compare_u64(a->end, b->end) : compare_u64(a->first, b->first);
}

/* Sequences overlap where a linker folded identical functions. */
static void join_sequences(struct machine *machine, line_spans *spans)
{
    VECTOR_SORT(&machine->sequences, compare_sequences);
    uint64_t reach = 0;
    VECTOR_EACH(sequence, &machine->sequences) {
        for (size_t i = 0; i < sequence->count; i++) {
            struct line_span span = machine->spans.items[sequence->first + i];
            span.start = MAX_OF(span.start, reach);
            if (span.start < span.end) {
                VECTOR_PUSH(spans, span);
                reach = span.end;
            }
        }
    }
}

static int compare_markers(const void *first, const void *second)
{
    const struct line_marker *a = first;
    const struct line_marker *b = second;
    return a->address != b->address ? compare_u64(a->address, b->address) : compare_u64(a->view, b->view);
}

static void finish_markers(struct machine *machine)
{
    VECTOR_SORT(machine->markers, compare_markers);
    VECTOR_EACH(marker, machine->markers)
        marker->begins_statement &= machine->has_other_rows;
}

struct error *line_table_spans(const struct line_table *table, const struct binary *binary,
                               const struct address_range *wanted, size_t count, line_spans *spans,
                               line_markers *markers)
{
    if (markers)
        markers->count = 0;
    struct machine machine = {.table = table,
                              .markers = markers,
                              .binary = binary,
                              .wanted = wanted,
                              .wanted_count = count,
                              .program = table->program,
                              .row = first_row(table)};
    run(&machine);
    if (markers)
        finish_markers(&machine);
    spans->count = 0;
    join_sequences(&machine, spans);
    VECTOR_DEINIT(&machine.spans);
    VECTOR_DEINIT(&machine.sequences);
    return cursor_check(&machine.program, "a program in .debug_line");
}

struct error *line_table_sequences(const struct line_table *table, const struct binary *binary,
                                   line_sequences *sequences)
{
    struct machine machine = {.table = table,
                              .binary = binary,
                              .program = table->program,
                              .row = first_row(table),
                              .current.program = table->program,
                              .listed = sequences};
    run(&machine);
    VECTOR_SORT_BY_KEY(sequences);
    return cursor_check(&machine.program, "a program in .debug_line");
}
