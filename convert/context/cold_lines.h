/*
 * Gives a count of 0 to the lines that did not run in a context. Flow inference takes a line without a count for
 * unknown, and sends flow through it. This comes after the nesting, when few contexts are left.
 */
#pragma once

#include "convert/flow/hot_code.h"
#include "profile/profile.h"

void cold_lines_add(struct profile *nested, const struct hot_code *hot);
