/* Decodes a PNG or JPEG file. */
#include "driver.h"

#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#endif
#include <stb/stb_image.h>

static uint64_t work(struct input input)
{
    int width, height, channels;
    stbi_uc *pixels =
        stbi_load_from_memory((const stbi_uc *)input.bytes, (int)input.size, &width, &height, &channels, 0);
    if (!pixels)
        fail("image", stbi_failure_reason());
    uint64_t sum = checksum_add_bytes(0, pixels, (size_t)width * (size_t)height * (size_t)channels);
    stbi_image_free(pixels);
    return sum;
}
