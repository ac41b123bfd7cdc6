/* The result of a check, as text or JSON. */
#pragma once

#include "base/buffer.h"
#include "toolchain/check/check.h"

void check_overview_write(const struct check_report *report, bool as_json, struct buffer *text);
