/*
 * The annotation as one page that needs no other file. The page holds it as JSON, which annotate_page.js draws.
 * That JSON is private to the two, and no promise like the one of `annotate --json`.
 */
#pragma once

#include "base/buffer.h"
#include "views/annotate/annotation.h"

void annotate_html_write(const struct annotation *annotation, struct buffer *page);
