/* Shared libraries that are loaded on demand. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

/* Sets a function pointer, to which C cannot convert the result of dlsym(). False if the library lacks the name. */
static inline bool library_function(void *library, const char *name, void *function_pointer)
{
    void *address = dlsym(library, name);
    memcpy(function_pointer, (const void *)&address, sizeof address);
    return address != NULL;
}
