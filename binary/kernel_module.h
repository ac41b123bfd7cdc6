/* Links a kernel module as the kernel's loader does, so that the rest of this folder can read it as any binary. */
#pragma once

#include "base/error.h"

#include <gelf.h>

enum {
    /* The address given to the start of a module's mapping. Debug info at address 0 would count as discarded. */
    KERNEL_MODULE_BASE = 0x10000
};

bool elf_is_kernel_module(Elf *elf, const char *path);
/*
 * Returns the descriptor of a copy in memory, in which sections and symbols have addresses and in which branches and
 * debug info are relocated. Code whose place in the mapping cannot be known, such as .init.text, lies far past its end.
 */
MUST_USE struct error *kernel_module_link(Elf *elf, int *descriptor);
