/* Lines for people. Control characters in them are escaped, so that names and paths stay text. */
#pragma once

#include "base/error.h"

/* One line of results, on standard output. */
void print_result(const char *format, ...) PRINTF_LIKE(1);
/* "hotfeed: ..." on standard error. */
void print_note(const char *format, ...) PRINTF_LIKE(1);
/* An indented line under a note. */
void print_detail(const char *format, ...) PRINTF_LIKE(1);
/* Prints and destroys the error, and returns the status. */
int print_failure(struct error *error, int status);
/* Prints and empties the list. */
void print_warnings(struct warnings *warnings);
