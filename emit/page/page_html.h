/* The page of `hotfeed view`: one file that needs no other, with its styles, scripts and compressed data. */
#pragma once

#include "base/buffer.h"
#include "views/page/page_model.h"

void page_html_write(const struct page_model *model, struct buffer *page);
