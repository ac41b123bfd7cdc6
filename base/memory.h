/*
 * Allocation that does not return on failure. No caller could do more about exhausted memory than stop, and outputs
 * are written atomically, so stopping loses nothing. Release with free().
 */
#pragma once

#include "base/macros.h"

#include <stdarg.h>
#include <stdlib.h>

/* The handler must not return. Without one, exhaustion aborts. */
void memory_on_exhaustion(void (*handler)(void));
_Noreturn void memory_exhausted(void);

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_copy(const void *bytes, size_t size);
#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))

char *string_copy(const char *text);
char *string_copy_length(const char *text, size_t length);
char *string_format(const char *format, ...) PRINTF_LIKE(1);
char *string_format_list(const char *format, va_list arguments);

void free_pointer_at(void *pointer_to_pointer);
void close_descriptor_at(const int *descriptor);
#define AUTO_FREE CLEANUP(free_pointer_at)
#define AUTO_CLOSE CLEANUP(close_descriptor_at)
