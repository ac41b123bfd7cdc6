/* An annotation for a terminal. */
#pragma once

#include "convert/annotation.h"
#include "emit/terminal.h"

void annotate_text_write(const struct annotation *annotation, struct terminal_style style, struct buffer *text);
