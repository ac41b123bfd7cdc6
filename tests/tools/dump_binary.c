/*
 * Prints what binary/ reads from a file, for comparison with other tools.
 *
 *     dump_binary facts|instructions|lines FILE
 *     dump_binary source FILE JOBS < sorted hex addresses
 */
#include "binary/code/instruction.h"
#include "binary/dwarf/die.h"
#include "binary/elf_file.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void print_failure(const struct error *error)
{
    fprintf(stderr, "%s\n", error->message);
    VECTOR_EACH(detail, &error->details)
        fprintf(stderr, "  %s\n", *detail);
}

static struct error *dump_facts(const struct binary *binary)
{
    struct build_id quick = binary_read_build_id(binary_path(binary));
    printf("id %s\nquick_id %s\n", build_id_format(binary_build_id(binary)).text, build_id_format(&quick).text);
    printf("debug %d\n", binary_has_debug_info(binary));
    printf("defines_main %d\ndefines_printf %d\n", binary_defines(binary, "main"), binary_defines(binary, "printf"));
    for (uint64_t offset = 0, address = 0; offset < binary->image.size; offset++)
        if (binary_address_of_offset(binary, offset, &address))
            printf("offset %" PRIx64 " %" PRIx64 "\n", offset, address);
    return NULL;
}

static struct error *dump_instructions(const struct binary *binary)
{
    static const char *const kinds[] = {"plain", "padding",       "conditional", "jump", "indirect_jump",
                                        "call",  "indirect_call", "return",      "trap", "invalid"};
    struct decoder *decoder = NULL;
    TRY(decoder_create(binary_machine(binary), &decoder));
    VECTOR_EACH(region, &binary->code) {
        uint64_t start = 0;
        for (uint64_t end = region->start; end < region->end && binary_code_extent(binary, end, &start, &end);) {
            const struct symbol *symbol = binary_symbol_at(binary, start);
            for (uint64_t address = start; address < end;) {
                struct byte_span code = binary_code_at(binary, address);
                struct instruction instruction = decoder_decode(decoder, code.bytes, code.size, address);
                printf("%" PRIx64 " %s %" PRIx64 " %s\n", address, kinds[instruction.kind], instruction.target,
                       symbol ? symbol->name : "-");
                address += instruction.size;
            }
        }
    }
    decoder_destroy(decoder);
    return NULL;
}

static void print_libdw_rows(Dwarf_Die *unit)
{
    Dwarf_Lines *lines = NULL;
    size_t count = 0;
    if (dwarf_getsrclines(unit, &lines, &count) != 0)
        return;
    for (size_t i = 0; i + 1 < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, i);
        Dwarf_Addr start = 0;
        Dwarf_Addr end = 0;
        bool is_end = false;
        int line = 0;
        unsigned discriminator = 0;
        dwarf_lineaddr(row, &start);
        dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &end);
        dwarf_lineendsequence(row, &is_end);
        dwarf_lineno(row, &line);
        dwarf_linediscriminator(row, &discriminator);
        /* libdw sorts the end of a sequence before a row at the same address, which then seems to span a gap. */
        if (!is_end && start < end && dwarf_haspc(unit, start) > 0)
            printf("libdw %" PRIx64 " %" PRIx64 " %d %u %s\n", start, end, line, discriminator,
                   dwarf_linesrc(row, NULL, NULL));
    }
}

static struct error *print_our_rows(const struct debug_file *file, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0)
        return error_from_libdw("a line table's offset");
    CLEANUP(line_table_deinit) struct line_table table = {0};
    CLEANUP(arena_deinit) struct arena arena = {0};
    TRY(line_table_init(&table, &file->lines, offset, die_string(unit, DW_AT_comp_dir)));
    line_spans spans = {0};
    struct error *error =
        line_table_spans(&table, file->binary, &(struct address_range){0, UINT64_MAX}, 1, &spans, NULL);
    VECTOR_EACH(span, &spans)
        printf("ours %" PRIx64 " %" PRIx64 " %u %u %s\n", span->start, span->end, span->line, span->discriminator,
               or_empty(line_table_path(&table, span->file, &arena)));
    VECTOR_DEINIT(&spans);
    return error;
}

static struct error *dump_lines(const struct binary *binary)
{
    CLEANUP(debug_file_deinit) struct debug_file file = {0};
    TRY(debug_file_open(&file, binary));
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(file.handles.items[0], at, &at, NULL, NULL, &unit, NULL) == 0;) {
        TRY(print_our_rows(&file, &unit));
        print_libdw_rows(&unit);
    }
    return NULL;
}

static void print_frames(const struct source_interval *interval)
{
    const char *file = interval->file;
    uint32_t line = interval->line;
    uint32_t discriminator = interval->discriminator;
    printf("at\t");
    for (const struct source_frame *frame = interval->frame; frame; frame = frame->caller) {
        printf("%s|%s|%u|%s|%u|%u\t", frame->name, or_empty(frame->file), frame->declaration_line, or_empty(file), line,
               discriminator);
        file = frame->call_file;
        line = frame->call_line;
        discriminator = frame->call_discriminator;
    }
}

static struct error *dump_source(const struct binary *binary, size_t jobs)
{
    CLEANUP(u64_vector_deinit) u64_vector addresses = {0};
    for (char line[64]; fgets(line, sizeof line, stdin);)
        VECTOR_PUSH(&addresses, strtoull(line, NULL, 16));
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(source_map_deinit) struct source_map map = {0};
    TRY(source_map_build(&map, binary, addresses.items, addresses.count, jobs, &warnings));
    VECTOR_EACH(warning, &warnings.list)
        print_failure(*warning);
    VECTOR_EACH(item, &map.functions) {
        const struct source_function *function = *item;
        printf("function\t%s\t%" PRIx64 "\t%zu\t%zu\t%s\n", function->frame->name, function->entry,
               function->ranges.count, function->intervals.count, function->producer);
    }
    VECTOR_EACH(address, &addresses) {
        const struct source_function *function = source_map_function_at(&map, *address);
        if (function) {
            print_frames(VECTOR_RANGE_AT(&function->intervals, *address));
            printf("%" PRIx64 "\n", *address);
        }
    }
    return NULL;
}

static struct error *dump(const struct binary *binary, const char *what, const char *jobs)
{
    if (strcmp(what, "facts") == 0)
        return dump_facts(binary);
    if (strcmp(what, "instructions") == 0)
        return dump_instructions(binary);
    if (strcmp(what, "lines") == 0)
        return dump_lines(binary);
    if (strcmp(what, "source") == 0 && jobs)
        return dump_source(binary, strtoul(jobs, NULL, 10));
    return error_new("unknown request %s", what);
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    struct binary *binary = NULL;
    struct error *error = binary_open(arguments[2], &(struct binary_options){0}, &binary);
    if (!error)
        error = dump(binary, arguments[1], arguments[3]);
    binary_destroy(binary);
    if (!error)
        return 0;
    print_failure(error);
    error_destroy(error);
    return 1;
}
