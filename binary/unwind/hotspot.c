#include "binary/unwind/hotspot.h"

#include "base/memory.h"
#include "binary/unwind/frame_growth.h"

#include <gelf.h>
#include <string.h>

enum {
    WORD = sizeof(uint64_t),
    LONGEST_NAME = 64,
    MOST_ENTRIES = 8192,
    MOST_HEAPS = 8,
    MOST_SEGMENT_SHIFT = 16,
    FREE_SEGMENT = 0xff,
    LARGEST_FRAME_WORDS = 1 << 17,
};

enum export {
    FIELDS,
    FIELD_STRIDE,
    FIELD_OWNER,
    FIELD_NAME,
    FIELD_TYPE,
    FIELD_OFFSET,
    FIELD_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
    EXPORT_COUNT
};

static const char *const export_names[EXPORT_COUNT] = {
    [FIELDS] = "gHotSpotVMStructs",
    [FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [FIELD_OWNER] = "gHotSpotVMStructEntryTypeNameOffset",
    [FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [FIELD_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
    [FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [TYPES] = "gHotSpotVMTypes",
    [TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

/* Those before FIRST_OPTIONAL are in every release. */
enum field {
    HEAP_MEMORY,
    HEAP_SEGMENT_MAP,
    HEAP_SEGMENT_SHIFT,
    SPACE_LOW,
    SPACE_HIGH,
    BLOB_NAME,
    BLOB_FRAME_WORDS,
    BLOB_FRAME_COMPLETE,
    FIRST_OPTIONAL,
    BLOB_CODE_BEGIN = FIRST_OPTIONAL,
    BLOB_CODE_OFFSET,
    ONLY_HEAP,
    HEAP_LIST,
    LIST_ITEMS,
    LIST_LENGTH,
    OLD_LIST_LENGTH,
    FIELD_COUNT
};

static const struct {
    const char *owner, *name;
} field_names[FIELD_COUNT] = {
    [HEAP_MEMORY] = {"CodeHeap", "_memory"},
    [HEAP_SEGMENT_MAP] = {"CodeHeap", "_segmap"},
    [HEAP_SEGMENT_SHIFT] = {"CodeHeap", "_log2_segment_size"},
    [SPACE_LOW] = {"VirtualSpace", "_low"},
    [SPACE_HIGH] = {"VirtualSpace", "_high"},
    [BLOB_NAME] = {"CodeBlob", "_name"},
    [BLOB_FRAME_WORDS] = {"CodeBlob", "_frame_size"},
    [BLOB_FRAME_COMPLETE] = {"CodeBlob", "_frame_complete_offset"},
    [BLOB_CODE_BEGIN] = {"CodeBlob", "_code_begin"},
    [BLOB_CODE_OFFSET] = {"CodeBlob", "_code_offset"},
    [ONLY_HEAP] = {"CodeCache", "_heap"},
    [HEAP_LIST] = {"CodeCache", "_heaps"},
    [LIST_ITEMS] = {"GrowableArray<int>", "_data"},
    [LIST_LENGTH] = {"GrowableArrayBase", "_len"},
    [OLD_LIST_LENGTH] = {"GenericGrowableArray", "_len"},
};

struct hotspot {
    struct {
        uint64_t place; /* an offset, or the address of a static field */
        bool exists, is_short;
    } fields[FIELD_COUNT];
    uint64_t block_header_size;
};

/* 0 if it cannot be read. */
static uint64_t read_number(struct memory_reader memory, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return memory.read(memory.context, address, &number, size) == size ? number : 0;
}

struct name {
    char text[LONGEST_NAME];
};

static struct name read_name(struct memory_reader memory, uint64_t pointer_address)
{
    struct name name = {0};
    uint64_t address = read_number(memory, pointer_address, WORD);
    if (address)
        memory.read(memory.context, address, name.text, sizeof name.text - 1);
    return name;
}

static uint64_t read_pointer(const struct hotspot *jvm, struct memory_reader memory, uint64_t object, enum field field)
{
    return read_number(memory, object + jvm->fields[field].place, WORD);
}

static int32_t read_integer(const struct hotspot *jvm, struct memory_reader memory, uint64_t object, enum field field)
{
    uint64_t number = read_number(memory, object + jvm->fields[field].place, sizeof(int32_t));
    return jvm->fields[field].is_short ? (int16_t)number : (int32_t)number;
}

static void read_exports(Elf *elf, uint64_t bias, struct memory_reader memory, uint64_t values[EXPORT_COUNT])
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        Elf_Data *data =
            gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM ? elf_getdata(section, NULL) : NULL;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            for (size_t export = 0; name && export < EXPORT_COUNT; export ++)
                if (strcmp(name, export_names[export]) == 0)
                    values[export] = read_number(memory, symbol.st_value + bias, WORD);
        }
    }
}

static void read_fields(struct hotspot *jvm, struct memory_reader memory, const uint64_t exports[EXPORT_COUNT])
{
    for (uint64_t i = 0; i < MOST_ENTRIES; i++) {
        uint64_t entry = exports[FIELDS] + i * exports[FIELD_STRIDE];
        struct name owner = read_name(memory, entry + exports[FIELD_OWNER]);
        if (!*owner.text)
            return;
        for (size_t field = 0; field < FIELD_COUNT; field++) {
            if (strcmp(owner.text, field_names[field].owner) != 0 ||
                strcmp(read_name(memory, entry + exports[FIELD_NAME]).text, field_names[field].name) != 0)
                continue;
            bool is_static = field == ONLY_HEAP || field == HEAP_LIST;
            jvm->fields[field].place =
                read_number(memory, entry + exports[is_static ? FIELD_ADDRESS : FIELD_OFFSET], WORD);
            jvm->fields[field].is_short =
                strstr(read_name(memory, entry + exports[FIELD_TYPE]).text, "int16_t") != NULL;
            jvm->fields[field].exists = true;
        }
    }
}

static uint64_t read_type_size(struct memory_reader memory, const uint64_t exports[EXPORT_COUNT], const char *wanted)
{
    for (uint64_t i = 0; i < MOST_ENTRIES; i++) {
        uint64_t entry = exports[TYPES] + i * exports[TYPE_STRIDE];
        struct name name = read_name(memory, entry + exports[TYPE_NAME]);
        if (!*name.text)
            break;
        if (strcmp(name.text, wanted) == 0)
            return read_number(memory, entry + exports[TYPE_SIZE], WORD);
    }
    return 0;
}

struct hotspot *hotspot_create(int descriptor, uint64_t offset, uint64_t address, struct memory_reader memory)
{
    uint64_t exports[EXPORT_COUNT] = {0};
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && offset - segment.p_offset < segment.p_filesz)
            read_exports(elf, address - (offset - segment.p_offset + segment.p_vaddr), memory, exports);
    elf_end(elf);
    struct hotspot jvm = {.block_header_size = read_type_size(memory, exports, "HeapBlock")};
    read_fields(&jvm, memory, exports);
    bool is_whole =
        jvm.block_header_size && (jvm.fields[BLOB_CODE_BEGIN].exists || jvm.fields[BLOB_CODE_OFFSET].exists);
    for (size_t field = 0; field < FIRST_OPTIONAL; field++)
        is_whole &= jvm.fields[field].exists;
    return is_whole ? memory_copy(&jvm, sizeof jvm) : NULL;
}

/* A heap has a byte for each segment, which tells how far to step back towards the start of its block. */
static uint64_t find_blob_in(const struct hotspot *jvm, struct memory_reader memory, uint64_t heap, uint64_t address)
{
    uint64_t space = heap + jvm->fields[HEAP_MEMORY].place, low = read_pointer(jvm, memory, space, SPACE_LOW);
    uint32_t shift = (uint32_t)read_integer(jvm, memory, heap, HEAP_SEGMENT_SHIFT);
    if (address < low || address >= read_pointer(jvm, memory, space, SPACE_HIGH) || shift > MOST_SEGMENT_SHIFT)
        return 0;
    uint64_t map = read_pointer(jvm, memory, heap + jvm->fields[HEAP_SEGMENT_MAP].place, SPACE_LOW);
    uint8_t back;
    for (uint64_t segment = (address - low) >> shift;
         memory.read(memory.context, map + segment, &back, 1) && back != FREE_SEGMENT && back <= segment;
         segment -= back)
        if (!back)
            return low + (segment << shift) + jvm->block_header_size;
    return 0;
}

static uint64_t find_blob(const struct hotspot *jvm, struct memory_reader memory, uint64_t address)
{
    if (jvm->fields[ONLY_HEAP].exists)
        return find_blob_in(jvm, memory, read_pointer(jvm, memory, 0, ONLY_HEAP), address);
    uint64_t list = read_pointer(jvm, memory, 0, HEAP_LIST), heaps = read_pointer(jvm, memory, list, LIST_ITEMS),
             blob = 0;
    uint32_t count =
        (uint32_t)read_integer(jvm, memory, list, jvm->fields[LIST_LENGTH].exists ? LIST_LENGTH : OLD_LIST_LENGTH);
    for (uint64_t i = 0; i < MIN_OF(count, (uint32_t)MOST_HEAPS) && !blob; i++)
        blob = find_blob_in(jvm, memory, read_number(memory, heaps + i * WORD, WORD), address);
    return blob;
}

/* The caller's frame pointer is always saved next to the return address. */
static struct frame_shape whole_frame(int32_t size)
{
    return (struct frame_shape){.kind = FRAME_SIZED, .size = size, .saved_frame = size - 2 * WORD};
}

/* The header's size holds from the end of the prologue to the start of an epilogue. */
static struct frame_shape interrupted_shape(struct memory_reader memory, uint64_t address, uint64_t body, int32_t size)
{
    struct frame_shape shape = frame_shape_trace(memory, address, FRAME_BEFORE_ANY_CALL);
    if (shape.kind != FRAME_UNKNOWN)
        return shape;
    if (address >= body)
        return whole_frame(size);
    struct frame_growth growth = frame_growth_between(memory, address, body, body);
    if (!growth.is_known || growth.bytes < 0 || growth.bytes >= size)
        return shape;
    shape = whole_frame(size - (int32_t)growth.bytes);
    if (growth.saves_frame_pointer)
        shape.saved_frame = FRAME_POINTER_KEPT;
    return shape;
}

static struct frame_shape blob_shape(const struct hotspot *jvm, struct memory_reader memory, uint64_t blob,
                                     uint64_t address, enum frame_moment moment)
{
    int32_t words = read_integer(jvm, memory, blob, BLOB_FRAME_WORDS);
    int32_t complete = read_integer(jvm, memory, blob, BLOB_FRAME_COMPLETE);
    if (words < 2 || words > LARGEST_FRAME_WORDS || (complete < 0 && moment != FRAME_CALLING))
        return strcmp(read_name(memory, blob + jvm->fields[BLOB_NAME].place).text, "Interpreter") == 0
                   ? (struct frame_shape){.kind = FRAME_INTERPRETED}
                   : frame_shape_trace(memory, address, moment);
    if (moment == FRAME_CALLING)
        return whole_frame(words * WORD);
    uint64_t code = jvm->fields[BLOB_CODE_BEGIN].exists
                        ? read_pointer(jvm, memory, blob, BLOB_CODE_BEGIN)
                        : blob + (uint64_t)read_integer(jvm, memory, blob, BLOB_CODE_OFFSET);
    return interrupted_shape(memory, address, code + (uint64_t)complete, words * WORD);
}

struct frame_shape hotspot_shape(const struct hotspot *jvm, struct memory_reader memory, uint64_t address,
                                 enum frame_moment moment)
{
    uint64_t blob = find_blob(jvm, memory, address - (moment == FRAME_CALLING));
    return blob ? blob_shape(jvm, memory, blob, address, moment) : frame_shape_trace(memory, address, moment);
}

void hotspot_destroy(struct hotspot *jvm)
{
    free(jvm);
}
