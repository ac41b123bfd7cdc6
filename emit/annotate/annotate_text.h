/* An annotation for a terminal. */
#pragma once

#include "emit/text/terminal.h"
#include "views/annotate/annotation.h"

void annotate_text_write(const struct annotation *annotation, struct terminal_style style, struct buffer *text);
