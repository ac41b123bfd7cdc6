#include "collect/lookahead/unhandled.h"

#include "collect/lookahead/access.h"
#include "collect/lookahead/native.h"

static void end_trace(struct emulator *emulator, const struct operation *operation)
{
    emulator_end(emulator, (enum trace_end)operation->variant);
}

static void clobber(struct emulator *emulator, const struct operation *operation)
{
    const struct clobbers *outputs = &operation->clobbers;
    struct cpu_state *cpu = &emulator->cpu;
    if (outputs->memory_size) {
        uint64_t address = store_address(emulator, operation);
        emulator->tainted = true;
        store_bytes(emulator, address, NULL, outputs->memory_size);
    }
    cpu->unknown_gprs |= outputs->gprs;
    cpu->unknown_flags |= outputs->flags;
    cpu->unknown_masks |= outputs->masks;
    cpu->unknown_controls |= outputs->controls;
    cpu->unknown_exceptions |= outputs->exceptions;
    cpu->unknown_x87 |= outputs->x87;
    for (uint32_t left = outputs->vectors; left; left &= left - 1)
        cpu->unknown_vector_bytes[__builtin_ctz(left)] = UINT64_MAX;
    if (outputs->gprs || outputs->flags || outputs->masks || outputs->vectors || outputs->memory_size)
        emulator->unknown_source = operation->mnemonic;
}

static void run_natively(struct emulator *emulator, const struct operation *operation)
{
    if (!native_run(emulator, operation, operation->clobbers.native_form))
        clobber(emulator, operation);
}

bool operation_is_handled(const struct operation *operation)
{
    return operation->run != clobber && operation->run != end_trace;
}

/* False if the write changes where the thread runs, or what its addresses mean. */
static bool add_register(struct clobbers *outputs, ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    ZydisRegisterClass class = ZydisRegisterGetClass(name);
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64)
        outputs->gprs |= (uint16_t)(1u << ZydisRegisterGetId(whole));
    else if (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM)
        outputs->vectors |= 1u << ZydisRegisterGetId(name);
    else if (class == ZYDIS_REGCLASS_MASK)
        outputs->masks |= (uint8_t)(1u << ZydisRegisterGetId(name));
    else if (name == ZYDIS_REGISTER_MXCSR || name == ZYDIS_REGISTER_X87CONTROL)
        outputs->controls = true;
    return class != ZYDIS_REGCLASS_IP && class != ZYDIS_REGCLASS_SEGMENT;
}

static bool is_float(ZydisElementType type)
{
    return type == ZYDIS_ELEMENT_TYPE_FLOAT16 || type == ZYDIS_ELEMENT_TYPE_FLOAT32 ||
           type == ZYDIS_ELEMENT_TYPE_FLOAT64;
}

static bool list_outputs(struct clobbers *outputs, const ZydisDecodedInstruction *decoded,
                         const ZydisDecodedOperand *operands)
{
    const ZydisAccessedFlags *flags = decoded->cpu_flags;
    *outputs = (struct clobbers){.flags = flags ? flags->modified | flags->set_0 | flags->set_1 | flags->undefined : 0};
    /* The decoder leaves out the flags that some vector tests clear. */
    if (outputs->flags && decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        outputs->flags |= FLAGS_STATUS;
    outputs->x87 = (decoded->meta.isa_ext == ZYDIS_ISA_EXT_X87 && decoded->mnemonic != ZYDIS_MNEMONIC_FWAIT) ||
                   decoded->meta.isa_ext == ZYDIS_ISA_EXT_MMX || decoded->mnemonic == ZYDIS_MNEMONIC_FEMMS;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded->operand_count; operand++) {
        /* MMX registers are the x87 ones. */
        outputs->x87 |= operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                        ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_MMX;
        /* The decoder does not list the exception flags that SSE and AVX arithmetic raises. */
        outputs->exceptions |= is_float(operand->element_type) && decoded->meta.isa_ext != ZYDIS_ISA_EXT_X87;
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && !add_register(outputs, operand->reg.value))
            return false;
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
            !operand->size)
            return false;
        outputs->memory_size = operand->size / 8;
    }
    return true;
}

/* These fault, or change more than the decoder's operand list says. */
static bool has_unlisted_effects(const ZydisDecodedInstruction *decoded)
{
    static const ZydisMnemonic mnemonics[] = {
        ZYDIS_MNEMONIC_UD0,           ZYDIS_MNEMONIC_UD1,           ZYDIS_MNEMONIC_UD2,       ZYDIS_MNEMONIC_VZEROUPPER,
        ZYDIS_MNEMONIC_VZEROALL,      ZYDIS_MNEMONIC_FXRSTOR,       ZYDIS_MNEMONIC_FXRSTOR64, ZYDIS_MNEMONIC_WRFSBASE,
        ZYDIS_MNEMONIC_WRGSBASE,      ZYDIS_MNEMONIC_CLZERO,        ZYDIS_MNEMONIC_FLDCW,     ZYDIS_MNEMONIC_FLDENV,
        ZYDIS_MNEMONIC_FRSTOR,        ZYDIS_MNEMONIC_FNINIT,        ZYDIS_MNEMONIC_FNSAVE,    ZYDIS_MNEMONIC_FNSTENV,
        ZYDIS_MNEMONIC_BTS,           ZYDIS_MNEMONIC_BTR,           ZYDIS_MNEMONIC_BTC,       ZYDIS_MNEMONIC_WRPKRU,
        ZYDIS_MNEMONIC_VP2INTERSECTD, ZYDIS_MNEMONIC_VP2INTERSECTQ,
    };
    for (size_t i = 0; i < COUNT_OF(mnemonics); i++)
        if (decoded->mnemonic == mnemonics[i])
            return true;
    ZydisInstructionCategory category = decoded->meta.category;
    return category == ZYDIS_CATEGORY_XSAVE || category == ZYDIS_CATEGORY_XSAVEOPT ||
           category == ZYDIS_CATEGORY_INTERRUPT || category == ZYDIS_CATEGORY_IO ||
           decoded->meta.isa_ext == ZYDIS_ISA_EXT_VTX || decoded->meta.isa_ext == ZYDIS_ISA_EXT_SVM ||
           category == ZYDIS_CATEGORY_SGX || category == ZYDIS_CATEGORY_STRINGOP ||
           (decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED);
}

void unhandled_prepare(struct operation *operation, const ZydisDecodedInstruction *decoded,
                       const ZydisDecodedOperand *operands)
{
    if (!has_unlisted_effects(decoded) && list_outputs(&operation->clobbers, decoded, operands)) {
        operation->clobbers.native_form = native_prepare(operation, decoded, operands);
        operation->run = operation->clobbers.native_form ? run_natively : clobber;
        return;
    }
    operation->run = end_trace;
    operation->variant = decoded->meta.category == ZYDIS_CATEGORY_SYSCALL ? TRACE_SYSTEM_CALL : TRACE_UNSUPPORTED;
    operation->ends_block = true;
}
