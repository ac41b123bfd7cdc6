/* Where the places of a recorded kernel or kernel module lie in its file. */
#pragma once

#include "binary/binary.h"
#include "counts/counts.h"

bool module_is_kernel_proper(const struct module *module);
/* The link-time address of a MODULE_KERNEL's place 0. */
uint64_t kernel_origin(const struct module *module, const struct binary *binary);
