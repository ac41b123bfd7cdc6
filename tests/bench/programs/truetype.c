/* Sets lines of text with kerning, and rasterizes each glyph. A line of the input is: FONT_FILE PIXELS TEXT */
#include "driver.h"

#ifndef __clang_analyzer__
#define STB_TRUETYPE_IMPLEMENTATION
#endif
#include <stb/stb_truetype.h>

/* Reads each font once. */
static const stbtt_fontinfo *font_find(const char *path, size_t length)
{
    static struct font {
        char path[256];
        stbtt_fontinfo info;
    } fonts[8];
    for (struct font *font = fonts; font < fonts + sizeof fonts / sizeof *fonts && length < sizeof font->path; font++) {
        if (!font->path[0]) {
            memcpy(font->path, path, length);
            font->info.data = (unsigned char *)input_read(font->path).bytes;
            if (!stbtt_InitFont(&font->info, font->info.data, 0))
                fail(font->path, "not a font");
        }
        if (strncmp(font->path, path, length) == 0 && !font->path[length])
            return &font->info;
    }
    fail("truetype", "too many fonts, or too long a path");
}

static uint64_t draw_line(uint64_t sum, const stbtt_fontinfo *font, float pixels, const char *text, const char *end)
{
    float scale = stbtt_ScaleForPixelHeight(font, pixels), x = 0;
    for (; text < end; text++) {
        int width, height, advance;
        float shift = x - (float)(int)x;
        unsigned char *bitmap =
            stbtt_GetCodepointBitmapSubpixel(font, scale, scale, shift, 0, *text, &width, &height, NULL, NULL);
        if (bitmap)
            sum = checksum_add_bytes(sum, bitmap, (size_t)width * (size_t)height);
        stbtt_FreeBitmap(bitmap, NULL);
        stbtt_GetCodepointHMetrics(font, *text, &advance, NULL);
        x += scale * (float)(advance + stbtt_GetCodepointKernAdvance(font, text[0], text[1]));
    }
    return sum;
}

static uint64_t work(struct input input)
{
    uint64_t sum = 0;
    for (const char *line = input.bytes, *end; (end = strchr(line, '\n')); line = end + 1) {
        size_t length = strcspn(line, " ");
        char *text;
        float pixels = strtof(line + length, &text);
        sum = draw_line(sum, font_find(line, length), pixels, text, end);
    }
    return sum;
}
