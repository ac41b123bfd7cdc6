/* What an address space maps. */
#pragma once

#include "base/build_id.h"
#include "binary/inode.h"

#include <string.h>

enum module_kind {
    MODULE_FILE,     /* places are file offsets */
    MODULE_UNMAPPED, /* places are addresses: text without mmap lines, which holds link-time addresses */
    MODULE_KERNEL,   /* the kernel or one of its modules; places count from the start of its mapping */
    MODULE_OTHER,    /* anonymous memory, the vDSO and the like; places as for the kernel */
};

/*
 * A binary as it was recorded: one for each build ID or, where there is none, each path and inode. The kernel's path
 * ends in the symbol at its place 0, as in "[kernel.kallsyms]_text".
 */
struct module {
    enum module_kind kind;
    const char *path; /* the first under which it was seen, without " (deleted)" */
    struct build_id build_id;
    bool is_code_hash;  /* the file has no build ID, and `build_id` is a hash of its code */
    uint16_t machine;   /* EM_* of the machine that recorded it; 0 if unknown */
    struct inode inode; /* unknown if the mapping itself held the build ID */
    bool shares_path;   /* with another file of its recording. Without a build ID, the inode then tells them apart. */
};

/* The path for people to read, which for the kernel lacks the symbol, as in perf. */
static inline const char *module_shown_path(const struct module *module)
{
    static const char kernel[] = "[kernel.kallsyms]";
    return strncmp(module->path, kernel, sizeof kernel - 1) == 0 ? kernel : module->path;
}
