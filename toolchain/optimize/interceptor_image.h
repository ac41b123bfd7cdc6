/* The library that is built from interceptor.c, which cmake/images.cmake puts into the program. */
#pragma once

#include <stddef.h>

extern const unsigned char interceptor_image[];
extern const size_t interceptor_image_size;
