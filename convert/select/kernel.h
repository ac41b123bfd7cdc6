/* Which file a recorded kernel or kernel module can be, and where its places lie in that file. */
#pragma once

#include "convert/flow/kernel_origin.h"
#include "convert/select/subject.h"

/* Whether the binary is of the module's sort: vmlinux for the kernel, a .ko file for one of its modules. */
bool kernel_could_be(const struct module *module, const struct binary *binary);
bool kernel_has_name_of(const struct module *module, const struct binary *binary);
/* How to get a profile of the kernel or a module, if that is the hottest code; else NULL. Free it. */
char *kernel_advice(const struct conversion *conversion);
/* Fails for a kernel or module if the recording does not say where the kernel lay. */
MUST_USE struct error *kernel_check_placed(const struct binary *binary, const struct counts *counts);
