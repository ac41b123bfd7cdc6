/* The few functions of LLVM's C API that `check` uses, declared here so that building needs no LLVM. */
#pragma once

#include "base/error.h"

/* Stands for every LLVM...Ref. */
typedef struct llvm_object *llvm_ref;
typedef void llvm_diagnostic_handler(llvm_ref diagnostic, void *context);

enum {
    LLVM_SEVERITY_ERROR = 0,
    LLVM_LOCAL_UNNAMED_ADDRESS = 1,
    LLVM_FUNCTION_INDEX = -1,
};

/* Result, name without "LLVM", parameters. */
// clang-format off
#define LLVM_FUNCTIONS(F) \
    F(void, ParseCommandLineOptions, int, const char *const *, const char *) \
    F(llvm_ref, ContextCreate, void) \
    F(void, ContextSetDiagnosticHandler, llvm_ref, llvm_diagnostic_handler *, void *) \
    F(char *, GetDiagInfoDescription, llvm_ref) \
    F(int, GetDiagInfoSeverity, llvm_ref) \
    F(void, DisposeMessage, char *) \
    F(char *, GetErrorMessage, llvm_ref) \
    F(llvm_ref, CreateMemoryBufferWithMemoryRangeCopy, const char *, size_t, const char *) \
    F(int, ParseIRInContext, llvm_ref, llvm_ref, llvm_ref *, char **) \
    F(llvm_ref, CreatePassBuilderOptions, void) \
    F(llvm_ref, RunPasses, llvm_ref, const char *, llvm_ref, llvm_ref) \
    F(llvm_ref, GetFirstFunction, llvm_ref) \
    F(llvm_ref, GetNextFunction, llvm_ref) \
    F(llvm_ref, GetFirstBasicBlock, llvm_ref) \
    F(llvm_ref, GetNextBasicBlock, llvm_ref) \
    F(llvm_ref, GetBasicBlockTerminator, llvm_ref) \
    F(llvm_ref, GetFirstInstruction, llvm_ref) \
    F(llvm_ref, GetNextInstruction, llvm_ref) \
    F(const char *, GetValueName2, llvm_ref, size_t *) \
    F(int, GetUnnamedAddress, llvm_ref) \
    F(llvm_ref, IsACallInst, llvm_ref) \
    F(llvm_ref, IsAInvokeInst, llvm_ref) \
    F(llvm_ref, IsAIntrinsicInst, llvm_ref) \
    F(llvm_ref, IsAPHINode, llvm_ref) \
    F(llvm_ref, IsAFunction, llvm_ref) \
    F(llvm_ref, IsAGlobalAlias, llvm_ref) \
    F(llvm_ref, IsAConstantInt, llvm_ref) \
    F(llvm_ref, AliasGetAliasee, llvm_ref) \
    F(llvm_ref, GetCalledValue, llvm_ref) \
    F(unsigned, GetEnumAttributeKindForName, const char *, size_t) \
    F(llvm_ref, GetStringAttributeAtIndex, llvm_ref, int, const char *, unsigned) \
    F(void, RemoveEnumAttributeAtIndex, llvm_ref, int, unsigned) \
    F(void, AddTargetDependentFunctionAttr, llvm_ref, const char *, const char *) \
    F(llvm_ref, GetSubprogram, llvm_ref) \
    F(unsigned, DISubprogramGetLine, llvm_ref) \
    F(llvm_ref, DIScopeGetFile, llvm_ref) \
    F(const char *, DIFileGetDirectory, llvm_ref, unsigned *) \
    F(const char *, DIFileGetFilename, llvm_ref, unsigned *) \
    F(llvm_ref, InstructionGetDebugLoc, llvm_ref) \
    F(void, InstructionSetDebugLoc, llvm_ref, llvm_ref) \
    F(unsigned, DILocationGetLine, llvm_ref) \
    F(llvm_ref, DILocationGetScope, llvm_ref) \
    F(llvm_ref, DILocationGetInlinedAt, llvm_ref) \
    F(llvm_ref, MetadataAsValue, llvm_ref, llvm_ref) \
    F(llvm_ref, ValueAsMetadata, llvm_ref) \
    F(int, GetNumOperands, llvm_ref) \
    F(llvm_ref, GetOperand, llvm_ref, unsigned) \
    F(const char *, GetMDString, llvm_ref, unsigned *) \
    F(unsigned, GetNamedMetadataNumOperands, llvm_ref, const char *) \
    F(void, GetNamedMetadataOperands, llvm_ref, const char *, llvm_ref *) \
    F(unsigned long long, ConstIntGetZExtValue, llvm_ref) \
    F(llvm_ref, CreateBuilderInContext, llvm_ref) \
    F(void, PositionBuilderBefore, llvm_ref, llvm_ref) \
    F(llvm_ref, Int8TypeInContext, llvm_ref) \
    F(llvm_ref, BuildAlloca, llvm_ref, llvm_ref, const char *)
// clang-format on

struct llvm {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator. */
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
    LLVM_FUNCTIONS(DECLARE)
#undef DECLARE
};

/*
 * Loads the library at `path`. Without one, it loads the oldest that is as new as `version`, since probes' checksums
 * differ between versions, or for version 0 the newest. It stays loaded.
 */
MUST_USE struct error *llvm_load(struct llvm *llvm, const char *path, unsigned version);
