/* Decodes a PNG or JPEG file. */
#include "driver.h"

#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#endif
#include <stb/stb_image.h>

/* Plain addition, because mixing every word would take a tenth of the run. */
static uint64_t sum_row(const stbi_uc *row, size_t size)
{
    uint64_t sum = 0;
    for (uint64_t word; size >= sizeof word; row += sizeof word, size -= sizeof word) {
        memcpy(&word, row, sizeof word);
        sum += word;
    }
    return checksum_add_bytes(sum, row, size);
}

static uint64_t work(struct input input)
{
    int width, height, channels;
    stbi_uc *pixels =
        stbi_load_from_memory((const stbi_uc *)input.bytes, (int)input.size, &width, &height, &channels, 0);
    if (!pixels)
        fail("image", stbi_failure_reason());
    uint64_t sum = 0;
    size_t row_size = (size_t)width * (size_t)channels;
    for (size_t row = 0; row < (size_t)height; row++)
        sum = checksum_add(sum, sum_row(pixels + row * row_size, row_size));
    stbi_image_free(pixels);
    return sum;
}
