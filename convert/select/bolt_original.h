/* Pairs a binary that BOLT has rewritten with its original, for which every profile is. */
#pragma once

#include "convert/select/subject.h"

/*
 * If BOLT made the subject's binary and left a map, seeks the original among the named files, where BOLT read it, and
 * by its build ID. Without one, the subject stays as it is.
 */
void bolt_original_find(struct subject *subject, const struct conversion *conversion, string_list named);
/* If only a rewrite of the subject's binary was recorded, makes that its binary, and this one its original. */
MUST_USE struct error *bolt_original_find_rewrite(struct subject *subject, const struct conversion *conversion,
                                                  string_list named);
/* Why a binary from BOLT gives no profile by itself, as it `lacks` something. */
struct error *bolt_original_missing(const struct binary *rewritten, const char *lacks);
/* NULL, or what a profile would lack because BOLT has replaced calls. */
struct error *bolt_original_lost_calls(const struct subject *subject);
/* Fails for that, or if a subject is still as BOLT left it, unless its own debug info serves a compiler. */
MUST_USE struct error *bolt_original_check(const struct selection *selection);
