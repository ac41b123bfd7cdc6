/* Standard output as a terminal: what it can show, and paging. */
#pragma once

#include "base/error.h"
#include "emit/text/terminal.h"

/* From the terminal, if the output goes to one, and from NO_COLOR, TERM, COLUMNS and the locale's variables. */
struct terminal_style pager_style(bool is_standard_output);
/* Writes to standard output: through $PAGER, or else less, if that is a terminal. */
MUST_USE struct error *pager_show(const struct buffer *text);
