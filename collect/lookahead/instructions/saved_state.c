/*
 * fxsave, xsave and their restores, as in the trampoline that binds a library function at its first call.
 *
 * What a save writes depends on state that only the CPU knows, so the area becomes unknown. The registers are kept on
 * the side instead, and serve the restore if nothing has stored into the area since.
 */
#include "collect/lookahead/host_float.h"
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/vector_access.h"

#include <cpuid.h>
#include <pthread.h>

enum area_format {
    AREA_LEGACY,
    AREA_STANDARD,
    AREA_COMPACT
};

enum {
    PART_X87 = 0,
    PART_SSE = 1,
    PART_YMM = 2,
    PART_MASKS = 5,
    PART_COUNT = 32,
    LEGACY_PARTS = 1 << PART_X87 | 1 << PART_SSE,

    MXCSR_OFFSET = 24,
    XMM_OFFSET = 160,
    LEGACY_WRITTEN_END = 464,
    HEADER_OFFSET = 512,
    HEADER_END = 576,
};

/* Which bytes of which sixteen vector registers a part holds. */
static const struct vector_part {
    uint8_t part, first_register, offset, size;
} vector_parts[] = {{PART_SSE, 0, 0, 16}, {PART_YMM, 0, 16, 16}, {6, 0, 32, 32}, {7, 16, 0, 64}};

static uint32_t enabled_parts = LEGACY_PARTS;
static struct {
    unsigned size, offset, properties;
} parts[PART_COUNT];

static void find_parts(void)
{
    unsigned features, unused;
    if (!__get_cpuid(1, &unused, &unused, &features, &unused) || !(features & bit_OSXSAVE))
        return;
    __asm__("xgetbv" : "=a"(enabled_parts), "=d"(unused) : "c"(0));
    for (unsigned part = PART_YMM; part < PART_COUNT; part++)
        if (enabled_parts >> part & 1)
            __cpuid_count(0xd, part, parts[part].size, parts[part].offset, parts[part].properties, unused);
}

struct layout {
    unsigned offsets[PART_COUNT], size;
};

static struct layout lay_out(enum area_format format, uint32_t present)
{
    struct layout layout = {.offsets[PART_SSE] = XMM_OFFSET,
                            .size = format == AREA_LEGACY ? LEGACY_WRITTEN_END : HEADER_END};
    for (unsigned part = PART_YMM; part < PART_COUNT; part++) {
        if (!(present >> part & 1))
            continue;
        unsigned next = parts[part].properties & 2 ? (layout.size + 63) & ~63u : layout.size;
        layout.offsets[part] = format == AREA_COMPACT ? next : parts[part].offset;
        layout.size = MAX_OF(layout.size, layout.offsets[part] + parts[part].size);
    }
    return layout;
}

/* False if the trace has ended. */
static bool read_request(struct emulator *emulator, const struct operation *operation, uint64_t *address,
                         uint32_t *requested)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_parts);
    bool is_legacy = operation->variant == AREA_LEGACY;
    *address = load_address(emulator, operation);
    *requested = is_legacy ? LEGACY_PARTS : (uint32_t)read_gpr(emulator, GPR_RAX, 4) & enabled_parts;
    if (require_known(emulator, TRACE_UNKNOWN_STORE) && *address % (is_legacy ? 16 : 64))
        emulator_end(emulator, TRACE_FAULT);
    return !emulator->end;
}

static void save(struct emulator *emulator, const struct operation *operation)
{
    float_settle(emulator);
    uint64_t address;
    uint32_t requested;
    if (!read_request(emulator, operation, &address, &requested))
        return;
    unsigned size = lay_out((enum area_format)operation->variant, requested).size;
    emulator->tainted = true;
    store_bytes(emulator, address, NULL, size);
    emulator->saved_cpu = emulator->cpu;
    emulator->saved_parts = requested;
    emulator->memory.untouched = (struct view_range){address, size};
    emulator->unknown_source = operation->mnemonic;
}

static void restore_from_side(struct cpu_state *cpu, const struct cpu_state *saved, uint32_t requested)
{
    for (const struct vector_part *part = vector_parts; part < vector_parts + COUNT_OF(vector_parts); part++) {
        uint64_t bytes = low_bits(part->size) << part->offset;
        for (unsigned i = part->first_register; requested >> part->part & 1 && i < part->first_register + 16u; i++) {
            memcpy(cpu->vectors[i].u8 + part->offset, saved->vectors[i].u8 + part->offset, part->size);
            cpu->unknown_vector_bytes[i] &= ~bytes;
            cpu->unknown_vector_bytes[i] |= saved->unknown_vector_bytes[i] & bytes;
        }
    }
    if (requested >> PART_MASKS & 1) {
        memcpy(cpu->masks, saved->masks, sizeof cpu->masks);
        cpu->unknown_masks = saved->unknown_masks;
    }
    if (requested >> PART_X87 & 1) {
        cpu->x87_control = saved->x87_control;
        cpu->x87 = saved->x87;
        cpu->unknown_x87 = saved->unknown_x87;
        cpu->x87_hides_values = saved->x87_hides_values;
        cpu->x87_has_conditions = saved->x87_has_conditions;
    }
    if (requested >> PART_SSE & 1) {
        cpu->mxcsr = saved->mxcsr;
        cpu->unknown_exceptions = saved->unknown_exceptions;
    } else if (requested >> PART_YMM & 1) {
        /* The area's format decides whether MXCSR comes too. */
        cpu->unknown_controls |= cpu->mxcsr != saved->mxcsr;
        cpu->unknown_exceptions |= saved->unknown_exceptions || cpu->mxcsr != saved->mxcsr;
    }
    cpu->unknown_controls |= saved->unknown_controls;
}

struct area {
    uint64_t address;
    uint32_t stored; /* the parts that are not in their initial state */
    bool is_compact, is_unknown;
    struct layout layout;
};

static struct area read_header(struct emulator *emulator, uint64_t address, bool is_legacy)
{
    uint64_t header[2] = {LEGACY_PARTS, 0};
    if (!is_legacy)
        load_bytes(emulator, address + HEADER_OFFSET, header, sizeof header);
    bool is_compact = header[1] >> 63;
    return (struct area){address, (uint32_t)header[0], is_compact, emulator->tainted,
                         is_compact ? lay_out(AREA_COMPACT, (uint32_t)header[1])
                                    : lay_out(AREA_STANDARD, enabled_parts)};
}

/* Leaves `bytes` as they are if the part is in its initial state. The taint then says whether they are known. */
static void load_part(struct emulator *emulator, const struct area *area, unsigned part, unsigned offset, void *bytes,
                      unsigned size)
{
    emulator->tainted = area->is_unknown;
    if (area->stored >> part & 1)
        load_bytes(emulator, area->address + area->layout.offsets[part] + offset, bytes, size);
}

static void restore_controls(struct emulator *emulator, const struct area *area, uint32_t requested)
{
    struct cpu_state *cpu = &emulator->cpu;
    if (requested >> PART_X87 & 1) {
        cpu->unknown_x87 = true;
        cpu->x87_control = INITIAL_X87_CONTROL;
        load_part(emulator, area, PART_X87, 0, &cpu->x87_control, sizeof cpu->x87_control);
        cpu->x87_control = (cpu->x87_control & X87_CONTROL_WRITABLE) | X87_CONTROL_ALWAYS_SET;
        cpu->unknown_controls |= emulator->tainted;
    }
    /* Only the compact format treats MXCSR as one of the SSE registers. */
    if (requested >> PART_SSE & 1 || (!area->is_compact && requested >> PART_YMM & 1)) {
        emulator->tainted = area->is_unknown;
        cpu->mxcsr = !area->is_compact || area->stored >> PART_SSE & 1
                         ? (uint32_t)load_integer(emulator, area->address + MXCSR_OFFSET, 4)
                         : INITIAL_MXCSR;
        cpu->unknown_exceptions = emulator->tainted;
        cpu->unknown_controls |= emulator->tainted;
    }
}

static void restore_from_area(struct emulator *emulator, const struct area *area, uint32_t requested)
{
    for (const struct vector_part *part = vector_parts; part < vector_parts + COUNT_OF(vector_parts); part++) {
        for (unsigned i = 0; requested >> part->part & 1 && i < 16; i++) {
            union lanes value = {0};
            load_part(emulator, area, part->part, i * part->size, &value, part->size);
            write_vector_bytes(emulator, part->first_register + i, part->offset, &value, part->size);
        }
    }
    for (unsigned i = 0; requested >> PART_MASKS & 1 && i < MASK_REGISTERS; i++) {
        uint64_t value = 0;
        load_part(emulator, area, PART_MASKS, i * 8, &value, sizeof value);
        write_mask(emulator, i, value);
    }
    restore_controls(emulator, area, requested);
}

static void restore(struct emulator *emulator, const struct operation *operation)
{
    float_settle(emulator);
    uint64_t address;
    uint32_t requested;
    if (!read_request(emulator, operation, &address, &requested))
        return;
    const struct view_range *untouched = &emulator->memory.untouched;
    bool is_legacy = operation->variant == AREA_LEGACY;
    if (untouched->size && untouched->start == address && is_legacy == (untouched->size < HEADER_END) &&
        requested == emulator->saved_parts) {
        restore_from_side(&emulator->cpu, &emulator->saved_cpu, requested);
    } else {
        struct area area = read_header(emulator, address, is_legacy);
        restore_from_area(emulator, &area, requested);
    }
}

#define AREA_ROWS(name, handler, format)                                                                               \
    ROW(name, handler, .variant = (format)), ROW(name##64, handler, .variant = (format))

const struct instruction_row saved_state_rows[] = {
    AREA_ROWS(FXSAVE, save, AREA_LEGACY),
    AREA_ROWS(XSAVE, save, AREA_STANDARD),
    AREA_ROWS(XSAVEOPT, save, AREA_STANDARD),
    AREA_ROWS(XSAVEC, save, AREA_COMPACT),
    AREA_ROWS(FXRSTOR, restore, AREA_LEGACY),
    AREA_ROWS(XRSTOR, restore, AREA_STANDARD),
    {0},
};
