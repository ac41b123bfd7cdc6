/* Where the debug info of a distribution's binary is to be had. */
#pragma once

#include "binary/binary.h"

/* As in "install libc6-dbg, or set DEBUGINFOD_URLS=...", to be freed. NULL unless it is a distribution's. */
char *debug_package_advice(const struct binary *binary);
