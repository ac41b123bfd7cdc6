/* Reads compile_commands.json, and turns each command into one that writes unoptimized IR and touches no file. */
#pragma once

#include "toolchain/check/check_ir.h"

/* Appends the entries for C and C++. `folder` is where relative directories start. */
MUST_USE struct error *compile_commands_parse(const char *json, const char *folder, ir_sources *sources);
