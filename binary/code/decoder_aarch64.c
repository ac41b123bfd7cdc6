/* AArch64 through capstone, which is loaded on first use: its relocations would slow every start of the program. */
#include "binary/code/decoder.h"
#include "binary/library.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

enum {
    WORD_BYTES = 4
};

struct capstone {
    __typeof__(cs_open) *open;
    __typeof__(cs_option) *option;
    __typeof__(cs_malloc) *allocate;
    __typeof__(cs_disasm_iter) *disassemble;
    __typeof__(cs_free) *release;
    __typeof__(cs_close) *close;
};

struct aarch64_decoder {
    struct decoder interface;
    struct capstone capstone;
    csh handle;
    cs_insn *decoded;
};

/* Only the major version of the header has its structures. The library stays loaded. */
static struct error *load_capstone(struct capstone *capstone)
{
    AUTO_FREE char *name = string_format("libcapstone.so.%d", CS_API_MAJOR);
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (library && library_function(library, "cs_open", (void *)&capstone->open) &&
        library_function(library, "cs_option", (void *)&capstone->option) &&
        library_function(library, "cs_malloc", (void *)&capstone->allocate) &&
        library_function(library, "cs_disasm_iter", (void *)&capstone->disassemble) &&
        library_function(library, "cs_free", (void *)&capstone->release) &&
        library_function(library, "cs_close", (void *)&capstone->close))
        return NULL;
    return error_detail(error_new("AArch64 code needs capstone: %s", dlerror()), "On Debian, install libcapstone%d.",
                        CS_API_MAJOR);
}

static enum instruction_work work_of(uint32_t word)
{
    if ((word & 0x0a000000) == 0x08000000) /* the group of loads and stores */
        return word >> 22 & 1 ? WORK_LOAD : WORK_STORE;
    if ((word & 0x7fe0f800) == 0x1ac00800 || (word & 0xff20fc00) == 0x1e201800) /* udiv, sdiv; fdiv */
        return WORK_DIVIDE;
    return (word & 0x7fe0ffe0) == 0x2a0003e0 ? WORK_MOVE : WORK_COMPUTE;
}

/* Capstone 4 predates these. Whatever else it does not know, such as SVE, goes on to the next word. */
static struct instruction decode_newer(uint32_t word, uint64_t address)
{
    static const struct {
        uint32_t mask, bits;
        enum instruction_kind kind;
    } forms[] = {
        {0xfffff800, 0xd61f0800, INSTRUCTION_INDIRECT_JUMP}, /* braaz, brabz */
        {0xfffff800, 0xd71f0800, INSTRUCTION_INDIRECT_JUMP}, /* braa, brab */
        {0xfffff800, 0xd63f0800, INSTRUCTION_INDIRECT_CALL}, /* blraaz, blrabz */
        {0xfffff800, 0xd73f0800, INSTRUCTION_INDIRECT_CALL}, /* blraa, blrab */
        {0xfffffbe0, 0xd65f0be0, INSTRUCTION_RETURN},        /* retaa, retab, retaasppcr, retabsppcr */
        {0xffc0001f, 0x5500001f, INSTRUCTION_RETURN},        /* retaasppc, retabsppc */
        {0xfffffbff, 0xd69f0bff, INSTRUCTION_RETURN},        /* eretaa, eretab */
        {0xff000010, 0x54000010, INSTRUCTION_CONDITIONAL},   /* bc.cond */
        {0xffff0000, 0x00000000, INSTRUCTION_TRAP},          /* udf */
    };
    struct instruction instruction = {.address = address, .size = WORD_BYTES, .work = (uint8_t)work_of(word)};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if ((word & forms[i].mask) == forms[i].bits)
            instruction.kind = forms[i].kind;
    if (instruction.kind == INSTRUCTION_CONDITIONAL) {
        uint64_t words = word >> 5 & 0x7ffff, sign = 0x40000;
        instruction.target = address + ((words ^ sign) - sign) * WORD_BYTES;
    }
    return instruction;
}

static enum instruction_kind kind_of(const cs_insn *decoded)
{
    switch (decoded->id) {
    case ARM64_INS_B:
        return decoded->detail->arm64.cc == ARM64_CC_INVALID && !strchr(decoded->mnemonic, '.')
                   ? INSTRUCTION_JUMP
                   : INSTRUCTION_CONDITIONAL;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        return INSTRUCTION_CONDITIONAL;
    case ARM64_INS_BL:
        return INSTRUCTION_CALL;
    case ARM64_INS_BR:
        return INSTRUCTION_INDIRECT_JUMP;
    case ARM64_INS_BLR:
        return INSTRUCTION_INDIRECT_CALL;
    case ARM64_INS_RET:
    case ARM64_INS_ERET:
        return INSTRUCTION_RETURN;
    case ARM64_INS_BRK:
    case ARM64_INS_HLT:
        return INSTRUCTION_TRAP;
    case ARM64_INS_NOP:
        return INSTRUCTION_PADDING;
    default:
        return INSTRUCTION_PLAIN;
    }
}

/* Capstone also prints what it decodes, which is slow, and only one group of encodings can change the flow. */
static bool is_branch_or_system(uint32_t word)
{
    return (word >> 26 & 7) == 5;
}

static struct instruction decode(struct decoder *interface, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct aarch64_decoder *decoder = (struct aarch64_decoder *)interface;
    if (size < WORD_BYTES || address % WORD_BYTES)
        return (struct instruction){.address = address, .size = 1, .kind = INSTRUCTION_INVALID};
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    uint64_t next = address;
    if (!is_branch_or_system(word) ||
        !decoder->capstone.disassemble(decoder->handle, &bytes, &size, &next, decoder->decoded))
        return decode_newer(word, address);
    struct instruction instruction = {.address = address, .size = WORD_BYTES, .kind = kind_of(decoder->decoded)};
    const cs_arm64 *detail = &decoder->decoded->detail->arm64;
    if (instruction_is_direct(instruction.kind) && detail->op_count)
        instruction.target = (uint64_t)detail->operands[detail->op_count - 1].imm;
    return instruction;
}

/* Pointer authentication and branch targets are in most functions of today's distributions. */
static const char *name_newer(uint32_t word)
{
    static const struct {
        uint32_t word;
        const char *text;
    } names[] = {
        {0xd503233f, "paciasp"}, {0xd503237f, "pacibsp"}, {0xd50323bf, "autiasp"}, {0xd50323ff, "autibsp"},
        {0xd503241f, "bti"},     {0xd503245f, "bti c"},   {0xd503249f, "bti j"},   {0xd50324df, "bti jc"},
        {0xd65f0bff, "retaa"},   {0xd65f0fff, "retab"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].word == word)
            return names[i].text;
    return NULL;
}

static bool print(struct decoder *interface, const uint8_t *bytes, size_t size, uint64_t address, bool intel_syntax,
                  struct buffer *text)
{
    (void)intel_syntax;
    struct aarch64_decoder *decoder = (struct aarch64_decoder *)interface;
    if (size < WORD_BYTES)
        return false;
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    const cs_insn *decoded = decoder->decoded;
    if (name_newer(word)) {
        buffer_text(text, name_newer(word));
    } else if (decoder->capstone.disassemble(decoder->handle, &bytes, &size, &address, decoder->decoded)) {
        /* A branch's target is an address, which takes no '#'. */
        const char *mark = instruction_is_direct(kind_of(decoded)) ? strrchr(decoded->op_str, '#') : NULL;
        int before = (int)(mark ? (size_t)(mark - decoded->op_str) : strlen(decoded->op_str));
        buffer_format(text, "%s%s%.*s%s", decoded->mnemonic, decoded->op_str[0] ? " " : "", before, decoded->op_str,
                      mark ? mark + 1 : "");
    } else {
        buffer_format(text, ".inst 0x%08" PRIx32, word);
    }
    return true;
}

static void release(struct decoder *interface)
{
    struct aarch64_decoder *decoder = (struct aarch64_decoder *)interface;
    if (decoder->decoded)
        decoder->capstone.release(decoder->decoded, 1);
    decoder->capstone.close(&decoder->handle);
}

struct error *aarch64_decoder_create(struct decoder **decoder)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* cs_open() fills global tables */
    struct aarch64_decoder state = {.interface = {.decode = decode, .print = print, .release = release}};
    TRY(load_capstone(&state.capstone));
    pthread_mutex_lock(&lock);
    cs_err status = state.capstone.open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &state.handle);
    pthread_mutex_unlock(&lock);
    if (status == CS_ERR_OK && state.capstone.option(state.handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        state.decoded = state.capstone.allocate(state.handle);
    struct decoder *created = memory_copy(&state, sizeof state);
    if (!state.decoded) {
        decoder_destroy(created);
        return error_new("cannot start capstone's AArch64 decoder");
    }
    *decoder = created;
    return NULL;
}
