/* The model as data.js reads it: a line of JSON, then columns of LEB128 numbers. The form is private to the two. */
#pragma once

#include "base/buffer.h"
#include "views/page/page_model.h"

void page_data_write(const struct page_model *model, struct buffer *bytes);
