/*
 * The loader's remarks name neither function nor inline stack, and it is silent on callees that it does not inline
 * again. So it gets the profile in another form: each function once, with serial numbers in place of the counts. Each
 * "Applied N samples" then names one site that it accepts.
 */
#include "toolchain/check/check_module.h"

#include "base/file.h"
#include "convert/llvm/function_names.h"
#include "toolchain/check/check_llvm.h"
#include "toolchain/look_up.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PROBE_TABLE "llvm.pseudo_probe_desc"

/* Operands of debug info nodes. */
enum {
    SCOPE_PARENT = 1,
    SUBPROGRAM_NAME = 2,
    SUBPROGRAM_LINKAGE_NAME = 3,
    MOST_NESTING = 1000,
};

struct site {
    uint64_t function;
    struct location at;
};

struct loader {
    struct llvm llvm;
    llvm_ref context, module, builder;
    struct check_facts *facts;
    VECTOR(struct site) sites; /* by serial number, less one */
    struct buffer numbered_profile;
    struct error *error; /* the first that LLVM reported */
};

/* The compiler's name is a plain string in bitcode too. Returns 0 if it is absent. */
static unsigned version_of(const struct buffer *ir)
{
    static const char marker[] = "clang version ";
    const uint8_t *end = ir->items + ir->count, *last = NULL;
    for (const uint8_t *next = ir->items; (next = memmem(next, (size_t)(end - next), marker, strlen(marker)));)
        last = next += strlen(marker);
    unsigned version = 0;
    for (; last && last < end && *last >= '0' && *last <= '9' && version < 100; last++)
        version = version * 10 + (unsigned)(*last - '0');
    return version;
}

static void on_diagnostic(llvm_ref diagnostic, void *context)
{
    static const char marker[] = ": Applied ";
    struct loader *loader = context;
    char *text = loader->llvm.GetDiagInfoDescription(diagnostic);
    const char *applied = strstr(text, marker);
    uint64_t serial = applied ? strtoull(applied + strlen(marker), NULL, 10) : 0;
    if (loader->llvm.GetDiagInfoSeverity(diagnostic) == LLVM_SEVERITY_ERROR && !loader->error) {
        loader->error = error_new("%s", text);
    } else if (serial && serial <= loader->sites.count) {
        const struct site *site = &loader->sites.items[serial - 1];
        check_facts_add(loader->facts, site->function, FACT_SITE, site->at.offset, site->at.discriminator);
    }
    loader->llvm.DisposeMessage(text);
}

static struct error *run_passes(struct loader *loader, const char *passes)
{
    const struct llvm *llvm = &loader->llvm;
    llvm_ref failure = llvm->RunPasses(loader->module, passes, NULL, llvm->CreatePassBuilderOptions());
    return failure ? error_new("LLVM cannot run %s: %s", passes, llvm->GetErrorMessage(failure)) : loader->error;
}

static const char *name_of(const struct loader *loader, llvm_ref value)
{
    size_t length = 0;
    const char *name = loader->llvm.GetValueName2(value, &length);
    return !length ? "" : name + (*name == '\1'); /* the mark of an asm label */
}

/* 0 unless the operand is a string. */
static uint64_t key_of_operand(const struct loader *loader, llvm_ref node, unsigned index)
{
    llvm_ref operand = loader->llvm.GetOperand(node, index);
    unsigned length = 0;
    const char *text = operand ? loader->llvm.GetMDString(operand, &length) : NULL;
    AUTO_FREE char *name = text && length ? string_copy_length(text, length) : NULL;
    return name ? check_key_in_build(loader->facts, name) : 0;
}

/* The numbers of the kinds of metadata differ between versions, but only a subprogram has a name among its operands. */
static llvm_ref subprogram_of(const struct loader *loader, llvm_ref location)
{
    const struct llvm *llvm = &loader->llvm;
    llvm_ref scope = llvm->MetadataAsValue(loader->context, llvm->DILocationGetScope(location));
    for (int depth = 0; scope && depth < MOST_NESTING; depth++) {
        if (llvm->GetNumOperands(scope) > SUBPROGRAM_LINKAGE_NAME)
            return scope;
        scope = llvm->GetOperand(scope, SCOPE_PARENT);
    }
    return NULL;
}

static uint64_t key_of_callee(const struct loader *loader, llvm_ref call)
{
    const struct llvm *llvm = &loader->llvm;
    llvm_ref callee = llvm->GetCalledValue(call);
    if (llvm->IsAGlobalAlias(callee))
        callee = llvm->AliasGetAliasee(callee);
    return llvm->IsAFunction(callee) ? check_key_in_build(loader->facts, name_of(loader, callee)) : ANY_CALLEE;
}

/* Notes the instruction's line in each frame of its inline stack, and returns its offset in the function itself. */
static uint32_t add_instruction(struct loader *loader, llvm_ref function, uint64_t key, llvm_ref instruction)
{
    const struct llvm *llvm = &loader->llvm;
    bool calls = llvm->IsACallInst(instruction) || llvm->IsAInvokeInst(instruction);
    uint64_t callee = calls ? key_of_callee(loader, instruction) : 0;
    uint32_t offset = 0;
    llvm_ref location = llvm->InstructionGetDebugLoc(instruction);
    for (int depth = 0; location && depth < MOST_NESTING; depth++) {
        llvm_ref caller = llvm->DILocationGetInlinedAt(location), subprogram = llvm->GetSubprogram(function);
        uint64_t frame = key;
        llvm_ref inlined = caller ? subprogram_of(loader, location) : NULL;
        if (inlined) {
            subprogram = llvm->ValueAsMetadata(inlined);
            frame = key_of_operand(loader, inlined, SUBPROGRAM_LINKAGE_NAME);
            frame = frame ? frame : key_of_operand(loader, inlined, SUBPROGRAM_NAME);
        }
        offset = check_facts_add_line(loader->facts, frame, llvm->DISubprogramGetLine(subprogram),
                                      llvm->DILocationGetLine(location));
        if (calls)
            check_facts_add(loader->facts, frame, FACT_CALL, offset, callee);
        calls = true;
        callee = frame;
        location = caller;
    }
    return offset;
}

/* The loader weighs a block by its other instructions, but samples on a jump are no sign of a changed source. */
static void show_skipped_instructions(struct loader *loader, llvm_ref block)
{
    const struct llvm *llvm = &loader->llvm;
    llvm_ref last = llvm->GetBasicBlockTerminator(block);
    for (llvm_ref each = llvm->GetFirstInstruction(block); last && each; each = llvm->GetNextInstruction(each)) {
        llvm_ref location = llvm->InstructionGetDebugLoc(each);
        if (location && (each == last || llvm->IsAPHINode(each) || llvm->IsAIntrinsicInst(each))) {
            llvm->PositionBuilderBefore(loader->builder, last);
            llvm->InstructionSetDebugLoc(
                llvm->BuildAlloca(loader->builder, llvm->Int8TypeInContext(loader->context), ""), location);
        }
    }
}

/* Offers each of the profile's discriminators on every line, so that lines that moved can be found again. */
static void number_sites(struct loader *loader, const struct profiled_function *function, const char *name,
                         u64_vector *offsets)
{
    CLEANUP(u64_vector_deinit) u64_vector discriminators = {0};
    VECTOR_EACH(landmark, &function->landmarks)
        VECTOR_PUSH(&discriminators, landmark->at.discriminator);
    u64_vector_sort_unique(&discriminators);
    u64_vector_sort_unique(offsets);
    AUTO_FREE char *canonical = function_name_canonical(name);
    buffer_format(&loader->numbered_profile, "%s:1:1\n", canonical);
    VECTOR_EACH(offset, offsets) {
        VECTOR_EACH(discriminator, &discriminators) {
            struct location at = {(uint32_t)*offset, (uint32_t)*discriminator};
            VECTOR_PUSH(&loader->sites, (struct site){function->key, at});
            buffer_format(&loader->numbered_profile, " %u.%u: %zu\n", at.offset, at.discriminator, loader->sites.count);
        }
    }
    check_facts_add(loader->facts, function->key, FACT_LOADED, 0, 0);
}

/* To be freed, or NULL. */
static char *source_of(const struct loader *loader, llvm_ref subprogram)
{
    const struct llvm *llvm = &loader->llvm;
    llvm_ref file = llvm->DIScopeGetFile(subprogram);
    unsigned name_length = 0, folder_length = 0;
    const char *name = file ? llvm->DIFileGetFilename(file, &name_length) : NULL;
    if (!name || !name_length)
        return NULL;
    const char *folder = *name == '/' ? "" : llvm->DIFileGetDirectory(file, &folder_length);
    return string_format("%.*s%s%.*s", (int)folder_length, folder_length ? folder : "", folder_length ? "/" : "",
                         (int)name_length, name);
}

static void add_program(struct loader *loader)
{
    const struct llvm *llvm = &loader->llvm;
    for (llvm_ref function = llvm->GetFirstFunction(loader->module); function;
         function = llvm->GetNextFunction(function)) {
        if (strcmp(name_of(loader, function), "main") != 0 || !llvm->GetFirstBasicBlock(function) ||
            !llvm->GetSubprogram(function))
            continue;
        AUTO_FREE char *source = source_of(loader, llvm->GetSubprogram(function));
        if (source)
            check_facts_add_program(loader->facts, NULL, source);
    }
}

static void add_function(struct loader *loader, llvm_ref function, bool is_optimized)
{
    const struct llvm *llvm = &loader->llvm;
    const char *name = name_of(loader, function);
    uint64_t key = check_key_in_build(loader->facts, name);
    const struct profiled_function *profiled = MAP_FIND(&loader->facts->functions, key, 0);
    check_facts_add(loader->facts, key, FACT_DEFINED, 0, 0);
    if (!llvm->GetSubprogram(function) || (!profiled && !is_optimized))
        return;
    AUTO_FREE char *source = source_of(loader, llvm->GetSubprogram(function));
    check_facts_add_source(loader->facts, key, source);
    CLEANUP(u64_vector_deinit) u64_vector offsets = {0};
    for (llvm_ref block = llvm->GetFirstBasicBlock(function); block; block = llvm->GetNextBasicBlock(block)) {
        for (llvm_ref each = llvm->GetFirstInstruction(block); each; each = llvm->GetNextInstruction(each))
            VECTOR_PUSH(&offsets, add_instruction(loader, function, key, each));
        show_skipped_instructions(loader, block);
    }
    if (profiled && !is_optimized)
        number_sites(loader, profiled, name, &offsets);
}

static void add_obstacles(struct loader *loader, unsigned clang_release)
{
    const struct llvm *llvm = &loader->llvm;
    for (llvm_ref function = llvm->GetFirstFunction(loader->module); function;
         function = llvm->GetNextFunction(function)) {
        const char *name = name_of(loader, function), *dot = strchr(name, '.');
        if (!dot || llvm->GetStringAttributeAtIndex(function, LLVM_FUNCTION_INDEX, LOOK_UP_ATTRIBUTE,
                                                    sizeof LOOK_UP_ATTRIBUTE - 1))
            continue;
        AUTO_FREE char *cut = string_copy_length(name, (size_t)(dot - name));
        uint64_t key = check_key_in_build(loader->facts, name), cut_key = check_key_in_build(loader->facts, cut);
        if (key == cut_key)
            continue;
        check_facts_add(loader->facts, key, FACT_OBSTACLE, 0, OBSTACLE_CUT_NAME);
        check_facts_add_double(loader->facts, cut_key, clang_release);
    }
}

static struct module_traits prepare_functions(struct loader *loader)
{
    const struct llvm *llvm = &loader->llvm;
    unsigned optnone = llvm->GetEnumAttributeKindForName("optnone", strlen("optnone"));
    bool has_code = false, has_lines = false, is_optimized = false;
    for (llvm_ref function = llvm->GetFirstFunction(loader->module); function;
         function = llvm->GetNextFunction(function)) {
        /* Only the optimizer sets this. */
        is_optimized |= llvm->GetUnnamedAddress(function) == LLVM_LOCAL_UNNAMED_ADDRESS;
        if (!llvm->GetFirstBasicBlock(function))
            continue;
        has_code = true;
        has_lines |= llvm->GetSubprogram(function) != NULL;
        llvm->RemoveEnumAttributeAtIndex(function, LLVM_FUNCTION_INDEX, optnone);
        llvm->AddTargetDependentFunctionAttr(function, "use-sample-profile", "");
    }
    return (struct module_traits){is_optimized, has_code && !has_lines};
}

/* The loader takes all of a function's probes or none, by this checksum. */
static struct error *add_checksums(struct loader *loader)
{
    const struct llvm *llvm = &loader->llvm;
    if (!llvm->GetNamedMetadataNumOperands(loader->module, PROBE_TABLE))
        TRY(run_passes(loader, "pseudo-probe"));
    unsigned count = llvm->GetNamedMetadataNumOperands(loader->module, PROBE_TABLE);
    AUTO_FREE llvm_ref *entries = (llvm_ref *)memory_zeroed(count, sizeof(llvm_ref));
    llvm->GetNamedMetadataOperands(loader->module, PROBE_TABLE, entries);
    for (unsigned i = 0; i < count; i++) {
        if (llvm->GetNumOperands(entries[i]) < 3 || !llvm->IsAConstantInt(llvm->GetOperand(entries[i], 1)))
            continue;
        uint64_t key = key_of_operand(loader, entries[i], 2);
        check_facts_add(loader->facts, key, FACT_DEFINED, 0, 0);
        check_facts_add(loader->facts, key, FACT_CHECKSUM, 0,
                        llvm->ConstIntGetZExtValue(llvm->GetOperand(entries[i], 1)));
    }
    return NULL;
}

static struct error *add_lines(struct loader *loader, bool is_optimized, int profile_slot)
{
    const struct llvm *llvm = &loader->llvm;
    TRY(run_passes(loader, "function(add-discriminators)"));
    loader->builder = llvm->CreateBuilderInContext(loader->context);
    for (llvm_ref function = llvm->GetFirstFunction(loader->module); function;
         function = llvm->GetNextFunction(function))
        if (llvm->GetFirstBasicBlock(function))
            add_function(loader, function, is_optimized);
    if (!loader->sites.count)
        return NULL;
    int code = file_write_all(profile_slot, loader->numbered_profile.items, loader->numbered_profile.count);
    return code ? error_from_errno(code, "cannot hand the profile to LLVM") : run_passes(loader, "sample-profile");
}

static struct error *load_as_given(struct loader *loader, const char *path, int profile_slot)
{
    AUTO_CLOSE int file = open(path, O_RDONLY);
    if (file < 0 || dup2(file, profile_slot) < 0)
        return error_from_errno(errno, "cannot open %s", path);
    VECTOR_DEINIT(&loader->sites);
    return error_detail(error_context(run_passes(loader, "sample-profile"), "LLVM refuses the profile %s", path),
                        "The compiler would too. Write it anew, uncompressed, with hotfeed merge.");
}

static struct error *parse(struct loader *loader, const struct buffer *ir)
{
    const struct llvm *llvm = &loader->llvm;
    loader->context = llvm->ContextCreate();
    llvm->ContextSetDiagnosticHandler(loader->context, on_diagnostic, loader);
    llvm_ref bytes = llvm->CreateMemoryBufferWithMemoryRangeCopy((const char *)ir->items, ir->count, "IR");
    char *message = NULL;
    if (!llvm->ParseIRInContext(loader->context, bytes, &loader->module, &message))
        return NULL;
    return error_detail(error_new("LLVM cannot read it as IR: %.*s", (int)strcspn(message, "\n"), message),
                        "Make IR with: clang -O2 -g -Xclang -disable-llvm-passes -emit-llvm -c FILE");
}

struct error *check_module(struct check_facts *facts, const struct buffer *ir, const char *library,
                           const char *profile_path, struct module_traits *traits)
{
    if (!ir->count)
        return error_new("it is empty");
    struct loader loader = {.facts = facts};
    unsigned version = version_of(ir);
    TRY(llvm_load(&loader.llvm, library, version));
    /* Options can be set only once, so both profiles pass through this one descriptor. */
    AUTO_CLOSE int profile_slot = memfd_create("profile", 0);
    if (profile_slot < 0)
        return error_from_errno(errno, "cannot hand the profile to LLVM");
    AUTO_FREE char *file_option = string_format("-sample-profile-file=/proc/self/fd/%d", profile_slot);
    const char *options[] = {"hotfeed", file_option, "-pass-remarks-analysis=sample-profile",
                             "-sample-profile-top-down-load=false"};
    loader.llvm.ParseCommandLineOptions((int)COUNT_OF(options), options, "");
    TRY(parse(&loader, ir));
    *traits = prepare_functions(&loader);
    add_program(&loader);
    if (!traits->is_optimized)
        add_obstacles(&loader, version);
    bool has_probes = facts->profile->kind == PROFILE_PROBES;
    TRY(has_probes ? add_checksums(&loader) : add_lines(&loader, traits->is_optimized, profile_slot));
    traits->lacks_debug_info &= !has_probes;
    return profile_path ? load_as_given(&loader, profile_path, profile_slot) : NULL;
}
