/*
 * The frames of the code that the HotSpot JVM generates on x86-64, which keeps no frame pointer. Each piece of code has
 * a header with its frame's size, and libjvm.so exports the layout of these for debuggers.
 */
#pragma once

#include "binary/unwind/frame_shape.h"

struct hotspot;

/* The file is libjvm.so, whose byte at `offset` is code that the process has at `address`. NULL if it is no such JVM.
 */
struct hotspot *hotspot_create(int descriptor, uint64_t offset, uint64_t address, struct memory_reader memory);
/* As frame_shape_trace(), with what the JVM knows. */
struct frame_shape hotspot_shape(const struct hotspot *jvm, struct memory_reader memory, uint64_t address,
                                 enum frame_moment moment);
void hotspot_destroy(struct hotspot *jvm);
