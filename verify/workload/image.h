/* The bytes of the program that main.c becomes, with its debug info. cmake/images.cmake defines them. */
#pragma once

#include <stddef.h>

extern const unsigned char workload_image[];
extern const size_t workload_image_size;
