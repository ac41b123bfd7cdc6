/* An annotation as JSON. docs/formats.md lists the keys. */
#pragma once

#include "base/buffer.h"
#include "views/annotate/annotation.h"

void annotate_json_write(const struct annotation *annotation, struct buffer *text);
