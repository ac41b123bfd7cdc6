#include "binary/unwind/unwind_table.h"

#include "base/map.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    PLT_ENTRY_BYTES = 16,
    PLT_AFTER_PUSH = 11,       /* in a lazy entry, which pushes its number */
    PLT_HEADER_AFTER_PUSH = 6, /* the header pushes one more word */
    ENTRY_CODE_BYTES = 128,
};

const struct unwind_machine unwind_x86_64 = {EM_X86_64, 7, 6, 16, 16}, unwind_aarch64 = {EM_AARCH64, 31, 29, 30, 32};

struct cached_rule {
    uint64_t offset, unused_key;
    uint32_t first;
    uint8_t count, kind;
    bool starts_here;
};

struct stub_section {
    uint64_t start, size;
    bool is_lazy;
};

struct unwind_table {
    int descriptor; /* open only while .debug_frame is still to be read */
    char *image;    /* in place of a file */
    Elf *elf;
    GElf_Ehdr header;
    Dwarf_CFI *eh_frame;
    Dwarf *debug_info;
    VECTOR(GElf_Phdr) segments;
    VECTOR(struct stub_section) stubs;
    MAP(struct cached_rule) rules;
    VECTOR(struct unwind_formula) formulas;
    VECTOR(struct unwind_operation) operations;
};

static void close_file(struct unwind_table *table)
{
    elf_cntl(table->elf, ELF_C_FDDONE);
    close_descriptor_at(&table->descriptor);
    table->descriptor = -1;
}

/* Returns whether there is a .debug_frame. */
static bool read_sections(struct unwind_table *table)
{
    bool has_debug_frame = false;
    size_t names;
    if (elf_getshdrstrndx(table->elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(table->elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(table->elf, names, header.sh_name) : NULL;
        if (!name)
            continue;
        has_debug_frame |= strcmp(name, ".debug_frame") == 0;
        bool is_lazy = strcmp(name, ".plt") == 0;
        if (is_lazy || strncmp(name, ".plt.", 5) == 0 || strcmp(name, ".iplt") == 0)
            VECTOR_PUSH(&table->stubs, (struct stub_section){header.sh_addr, header.sh_size, is_lazy});
    }
    return has_debug_frame;
}

static struct unwind_table *finish_table(struct unwind_table *table)
{
    if (!table->elf || !gelf_getehdr(table->elf, &table->header) || table->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (table->header.e_machine != EM_X86_64 && table->header.e_machine != EM_AARCH64)) {
        unwind_table_destroy(table);
        return NULL;
    }
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(table->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            VECTOR_PUSH(&table->segments, segment);
    table->eh_frame = dwarf_getcfi_elf(table->elf);
    if (!read_sections(table) && table->descriptor >= 0)
        close_file(table);
    return table;
}

struct unwind_table *unwind_table_create(int descriptor)
{
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    struct unwind_table *table = NEW(struct unwind_table);
    table->descriptor = descriptor;
    /* Read and not mapped, since a build may overwrite the file during a recording. */
    table->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    return finish_table(table);
}

struct unwind_table *unwind_table_create_vdso(void)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    elf_version(EV_CURRENT);
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct unwind_table *table = NEW(struct unwind_table);
    table->descriptor = -1;
    table->image = memory_copy(header, size);
    table->elf = elf_memory(table->image, size);
    return finish_table(table);
}

static bool fits_offset(uint64_t number)
{
    return (int64_t)number >= INT32_MIN && (int64_t)number <= INT32_MAX;
}

/* Nearly all expressions are a register or the CFA, plus a constant. */
static bool simplify(const Dwarf_Op *steps, size_t count, struct unwind_formula *formula)
{
    bool adds = count == 2 && steps[1].atom == DW_OP_plus_uconst;
    uint64_t base = steps[0].number, offset = steps[0].number2;
    if (steps[0].atom == DW_OP_call_frame_cfa && (count == 1 || adds)) {
        base = UNWIND_CFA;
        offset = adds ? steps[1].number : 0;
    } else if (count != 1 || base >= UNWIND_REGISTERS ||
               (steps[0].atom != DW_OP_bregx && steps[0].atom != DW_OP_regx)) {
        return false;
    }
    if (steps[0].atom == DW_OP_regx) {
        formula->is_address = false;
        offset = 0;
    }
    formula->base = (uint8_t)base;
    formula->offset = (int32_t)offset;
    return fits_offset(offset);
}

static bool add_formula(struct unwind_table *table, uint8_t target, const Dwarf_Op *steps, size_t count)
{
    bool is_value = count && steps[count - 1].atom == DW_OP_stack_value;
    count -= is_value;
    if (!count || count > UINT8_MAX || table->operations.count > INT32_MAX)
        return false;
    struct unwind_formula formula = {.target = target, .is_address = target != UNWIND_CFA && !is_value};
    if (!simplify(steps, count, &formula)) {
        formula.operation_count = (uint8_t)count;
        formula.offset = (int32_t)table->operations.count;
        for (size_t i = 0; i < count; i++)
            VECTOR_PUSH(&table->operations,
                        (struct unwind_operation){steps[i].atom, steps[i].number, steps[i].number2});
    }
    VECTOR_PUSH(&table->formulas, formula);
    return true;
}

static enum unwind_kind add_frame(struct unwind_table *table, const struct unwind_machine *machine, Dwarf_Frame *frame)
{
    bool is_signal = false;
    Dwarf_Op room[3], *steps;
    size_t count;
    if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != machine->return_address ||
        dwarf_frame_cfa(frame, &steps, &count) != 0 || !add_formula(table, UNWIND_CFA, steps, count))
        return UNWIND_NO_RULE;
    for (uint8_t number = 0; number <= machine->return_address; number++) {
        if (dwarf_frame_register(frame, number, room, &steps, &count) != 0)
            return UNWIND_NO_RULE;
        /* libdw also calls some registers undefined that a function merely leaves alone. */
        if (!count && steps && number == machine->return_address)
            return UNWIND_OUTERMOST;
        if (count && !add_formula(table, number, steps, count))
            return UNWIND_NO_RULE;
    }
    return is_signal ? UNWIND_SIGNAL : UNWIND_CALL;
}

static Dwarf_CFI *debug_frame_of(struct unwind_table *table)
{
    if (table->descriptor >= 0) {
        table->debug_info = dwarf_begin_elf(table->elf, DWARF_C_READ, NULL);
        close_file(table);
    }
    return table->debug_info ? dwarf_getcfi(table->debug_info) : NULL;
}

/* lld and mold write no rules for the PLT. */
static enum unwind_kind add_stub(struct unwind_table *table, const struct unwind_machine *machine,
                                 const struct stub_section *section, uint64_t offset)
{
    struct unwind_formula cfa = {.target = UNWIND_CFA, .base = machine->stack_pointer};
    if (machine == &unwind_aarch64) {
        VECTOR_PUSH(&table->formulas, cfa);
        return UNWIND_CALL;
    }
    int pushed = !section->is_lazy          ? 0
                 : offset < PLT_ENTRY_BYTES ? 1 + (offset >= PLT_HEADER_AFTER_PUSH)
                                            : offset % PLT_ENTRY_BYTES >= PLT_AFTER_PUSH;
    cfa.offset = 8 * (1 + pushed);
    VECTOR_PUSH(&table->formulas, cfa);
    VECTOR_PUSH(&table->formulas, (struct unwind_formula){machine->return_address, UNWIND_CFA, true, 0, -8});
    return UNWIND_CALL;
}

/* The loader starts in code that has no rule. */
static bool is_bare_entry_code(const struct unwind_table *table, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    uint64_t entry = table->header.e_entry;
    return entry && address - entry < ENTRY_CODE_BYTES && dwarf_cfi_addrframe(table->eh_frame, entry, &frame) != 0;
}

static enum unwind_kind add_rule(struct unwind_table *table, const struct unwind_machine *machine, uint64_t address,
                                 bool *starts_here)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(table->eh_frame, address, &frame) == 0)
        return add_frame(table, machine, frame);
    VECTOR_EACH(section, &table->stubs)
        if (address - section->start < section->size)
            return add_stub(table, machine, section, address - section->start);
    if (dwarf_cfi_addrframe(debug_frame_of(table), address, &frame) == 0) {
        Dwarf_Addr start;
        *starts_here = dwarf_frame_info(frame, &start, NULL, NULL) >= 0 && start == address;
        return add_frame(table, machine, frame);
    }
    return is_bare_entry_code(table, address) ? UNWIND_OUTERMOST : UNWIND_NO_RULE;
}

static const struct cached_rule *cache_rule(struct unwind_table *table, const struct unwind_machine *machine,
                                            uint64_t offset)
{
    struct cached_rule *rule = MAP_PUT(&table->rules, offset, 0);
    rule->first = (uint32_t)table->formulas.count;
    VECTOR_EACH(segment, &table->segments)
        if (offset - segment->p_offset < segment->p_filesz) {
            rule->kind =
                (uint8_t)add_rule(table, machine, offset - segment->p_offset + segment->p_vaddr, &rule->starts_here);
            break;
        }
    rule->count = (uint8_t)(table->formulas.count - rule->first);
    return rule;
}

struct unwind_rule unwind_table_find(struct unwind_table *table, const struct unwind_machine *machine, uint64_t offset)
{
    if (machine->elf_machine != table->header.e_machine)
        return (struct unwind_rule){0};
    const struct cached_rule *rule = MAP_FIND(&table->rules, offset, 0);
    if (!rule)
        rule = cache_rule(table, machine, offset);
    return (struct unwind_rule){rule->kind, rule->count ? table->formulas.items + rule->first : NULL, rule->count,
                                table->operations.items, rule->starts_here};
}

void unwind_table_destroy(struct unwind_table *table)
{
    if (!table)
        return;
    dwarf_cfi_end(table->eh_frame);
    dwarf_end(table->debug_info);
    elf_end(table->elf);
    close_descriptor_at(&table->descriptor);
    free(table->image);
    VECTOR_DEINIT(&table->segments);
    VECTOR_DEINIT(&table->stubs);
    MAP_DEINIT(&table->rules);
    VECTOR_DEINIT(&table->formulas);
    VECTOR_DEINIT(&table->operations);
    free(table);
}
