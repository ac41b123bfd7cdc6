/* How long work tells a front end what it is at. Whoever takes a listener also takes NULL. */
#pragma once

#include "base/macros.h"

struct listener {
    void (*begin)(const char *verb, const char *name); /* ends any earlier task */
    void (*set_bytes)(uint64_t done, uint64_t total);
    void (*end)(void);
};

#define TELL(listener, what, ...) ((listener) ? (listener)->what(__VA_ARGS__) : (void)0)
