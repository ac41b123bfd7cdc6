/* Lines for a terminal: coloured, cut to its width, and with nothing in them that could steer it. */
#pragma once

#include "base/buffer.h"

struct terminal_style {
    size_t width; /* 0 for no limit */
    bool has_colour, has_unicode;
};

enum terminal_colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_FAINT,
    COLOUR_HOT,
    COLOUR_WARM,
    COLOUR_MILD,
    COLOUR_SOURCE,
    COLOUR_REMARK,
};

struct terminal {
    struct terminal_style style;
    struct buffer *text;
    size_t column;
};

/* The columns that text takes once its control characters are escaped. */
size_t terminal_width_of(const char *text);
/* Whether so many more columns fit on this line. */
bool terminal_has_room(const struct terminal *terminal, size_t columns);
/* What does not fit is cut off, and '>' marks the cut. A tab becomes a space. */
void terminal_put(struct terminal *terminal, enum terminal_colour colour, const char *text);
/* Aligned to the right of a field. */
void terminal_put_right(struct terminal *terminal, enum terminal_colour colour, const char *text, size_t width);
/* Breaks lines between words, and goes on at the column `indent`. */
void terminal_put_wrapped(struct terminal *terminal, enum terminal_colour colour, const char *text, size_t indent);
void terminal_move_to(struct terminal *terminal, size_t column);
void terminal_end_line(struct terminal *terminal);
