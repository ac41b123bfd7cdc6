/* What every unit test includes. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Fails the test with the error's text. */
#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
/* Fails unless there is an error with `part` in one of its lines. */
#define assert_fails_with(call, part) check_fails_with(call, part, __FILE__, __LINE__)
void check_ok(struct error *error, const char *file, int line);
void check_fails_with(struct error *error, const char *part, const char *file, int line);

/* The path of a real recording, to be freed. Without their folder it skips the test. */
char *shared_recording(const char *name);
/* A seeded random sequence. */
uint64_t random_next(uint64_t *state);
