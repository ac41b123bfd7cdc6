#include "emit/text/terminal.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

enum {
    ESCAPE_WIDTH = 4,       /* of \xNN */
    FIRST_WIDE_LEAD = 0xe3, /* of U+3000, from where on most characters take two columns */
};

/* One character, or one byte that must be escaped. */
struct glyph {
    size_t bytes, width;
};

static struct glyph glyph_at(const char *text)
{
    uint8_t first = (uint8_t)text[0];
    if ((first >= ' ' && first < 0x7f) || first == '\t')
        return (struct glyph){1, 1};
    size_t length = text_character_length(text);
    if (length < 2 || (first == 0xc2 && (uint8_t)text[1] < 0xa0))
        return (struct glyph){1, ESCAPE_WIDTH};
    return (struct glyph){length, first >= FIRST_WIDE_LEAD ? 2 : 1};
}

size_t terminal_width_of(const char *text)
{
    size_t width = 0;
    for (struct glyph glyph; *text; text += glyph.bytes) {
        glyph = glyph_at(text);
        width += glyph.width;
    }
    return width;
}

bool terminal_has_room(const struct terminal *terminal, size_t columns)
{
    return !terminal->style.width || terminal->column + columns <= terminal->style.width;
}

void terminal_put(struct terminal *terminal, enum terminal_colour colour, const char *text)
{
    static const char *const codes[] = {
        [COLOUR_BOLD] = "\033[1m",   [COLOUR_FAINT] = "\033[2m", [COLOUR_HOT] = "\033[1;31m",
        [COLOUR_WARM] = "\033[33m",  [COLOUR_MILD] = "\033[32m", [COLOUR_SOURCE] = "\033[36m",
        [COLOUR_REMARK] = "\033[35m"};
    if (!*text || !terminal_has_room(terminal, 1))
        return;
    bool is_coloured = colour != COLOUR_NONE && terminal->style.has_colour;
    bool is_cut = terminal->style.width && !terminal_has_room(terminal, terminal_width_of(text));
    if (is_coloured)
        buffer_text(terminal->text, codes[colour]);
    for (struct glyph glyph; *text; text += glyph.bytes) {
        glyph = glyph_at(text);
        if (is_cut && !terminal_has_room(terminal, glyph.width + 1))
            break;
        if (glyph.width == ESCAPE_WIDTH)
            buffer_format(terminal->text, "\\x%02x", (uint8_t)*text);
        else
            buffer_append(terminal->text, *text == '\t' ? " " : text, glyph.bytes);
        terminal->column += glyph.width;
    }
    if (is_cut) {
        buffer_u8(terminal->text, '>');
        terminal->column = terminal->style.width;
    }
    if (is_coloured)
        buffer_text(terminal->text, "\033[0m");
}

void terminal_put_right(struct terminal *terminal, enum terminal_colour colour, const char *text, size_t width)
{
    size_t used = terminal_width_of(text);
    terminal_move_to(terminal, terminal->column + width - MIN_OF(used, width));
    terminal_put(terminal, colour, text);
}

void terminal_put_wrapped(struct terminal *terminal, enum terminal_colour colour, const char *text, size_t indent)
{
    for (bool is_first = true; *text; is_first = false) {
        size_t length = strcspn(text, " ");
        AUTO_FREE char *word = string_copy_length(text, length);
        text += length + strspn(text + length, " ");
        if (!is_first && !terminal_has_room(terminal, terminal_width_of(word) + 1)) {
            terminal_end_line(terminal);
            terminal_move_to(terminal, indent);
        } else if (!is_first) {
            terminal_put(terminal, COLOUR_NONE, " ");
        }
        terminal_put(terminal, colour, word);
    }
}

void terminal_move_to(struct terminal *terminal, size_t column)
{
    for (; terminal->column < column && terminal_has_room(terminal, 1); terminal->column++)
        buffer_u8(terminal->text, ' ');
}

void terminal_end_line(struct terminal *terminal)
{
    struct buffer *text = terminal->text;
    while (text->count && text->items[text->count - 1] == ' ')
        text->count--;
    buffer_u8(text, '\n');
    terminal->column = 0;
}
