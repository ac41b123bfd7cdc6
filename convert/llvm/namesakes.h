/* LLVM knows a function by its name alone, so static functions of one name share a profile. */
#pragma once

#include "convert/flow/hot_code.h"

/* Says so if that puts a noticeable part of the counts on the wrong code. */
void namesakes_report(const struct hot_code *hot, struct warnings *warnings);
