/* Makes inputs for the image benchmark. Usage: write_jpeg WIDTH HEIGHT QUALITY OUTPUT < RGB_BYTES */
#include <stdio.h>
#include <stdlib.h>

#ifndef __clang_analyzer__
#define STB_IMAGE_WRITE_IMPLEMENTATION
#endif
#include <stb/stb_image_write.h>

int main(int count, char **arguments)
{
    if (count != 5)
        return 2;
    int width = atoi(arguments[1]), height = atoi(arguments[2]), quality = atoi(arguments[3]);
    size_t size = (size_t)width * (size_t)height * 3;
    unsigned char *pixels = malloc(size);
    int written = pixels && fread(pixels, 1, size, stdin) == size &&
                  stbi_write_jpg(arguments[4], width, height, 3, pixels, quality);
    free(pixels);
    return !written;
}
