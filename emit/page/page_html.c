#include "emit/page/page_html.h"

#include "base/base64.h"
#include "emit/page/page_data.h"
#include "emit/stacks/flame_svg.h"

#include <zlib.h>

static const char style[] = {
#include "emit/page/page.css.inc"
};
static const char listing_style[] = {
#include "emit/page/listing.css.inc"
};
static const char body[] = {
#include "emit/page/page.html.inc"
};
static const char text_js[] = {
#include "emit/page/text.js.inc"
};
static const char data_js[] = {
#include "emit/page/data.js.inc"
};
static const char state_js[] = {
#include "emit/page/state.js.inc"
};
static const char call_tree_js[] = {
#include "emit/page/call_tree.js.inc"
};
static const char selection_js[] = {
#include "emit/page/selection.js.inc"
};
static const char branches_js[] = {
#include "emit/page/branches.js.inc"
};
static const char timeline_rows_js[] = {
#include "emit/page/timeline_rows.js.inc"
};
static const char timeline_js[] = {
#include "emit/page/timeline.js.inc"
};
static const char flame_js[] = {
#include "emit/page/flame.js.inc"
};
static const char columns_js[] = {
#include "emit/page/columns.js.inc"
};
static const char tree_view_js[] = {
#include "emit/page/tree_view.js.inc"
};
static const char function_table_js[] = {
#include "emit/page/function_table.js.inc"
};
static const char listing_counts_js[] = {
#include "emit/page/listing_counts.js.inc"
};
static const char listing_index_js[] = {
#include "emit/page/listing_index.js.inc"
};
static const char listing_arrows_js[] = {
#include "emit/page/listing_arrows.js.inc"
};
static const char listing_js[] = {
#include "emit/page/listing.js.inc"
};
static const char toolbar_js[] = {
#include "emit/page/toolbar.js.inc"
};
static const char main_js[] = {
#include "emit/page/main.js.inc"
};

/* They become one module, in which each may use those before it as it loads. */
static const char *const scripts[] = {
    flame_script,      text_js,           data_js,    state_js,   call_tree_js, selection_js,      branches_js,
    timeline_rows_js,  timeline_js,       flame_js,   columns_js, tree_view_js, function_table_js, listing_index_js,
    listing_counts_js, listing_arrows_js, listing_js, toolbar_js, main_js};

/* In base64, no name and no source line can end the element. */
static void write_data(const struct page_model *model, struct buffer *page)
{
    CLEANUP(buffer_deinit) struct buffer plain = {0};
    page_data_write(model, &plain);
    uLongf size = compressBound(plain.count);
    AUTO_FREE uint8_t *packed = memory_zeroed(size, 1);
    if (compress(packed, &size, plain.items, plain.count) != Z_OK)
        memory_exhausted();
    base64_encode(packed, size, page);
}

void page_html_write(const struct page_model *model, struct buffer *page)
{
    buffer_text(page, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                      "<meta http-equiv=\"Content-Security-Policy\" "
                      "content=\"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
                      "<title>hotfeed</title>\n<style>\n");
    buffer_text(page, style);
    buffer_text(page, listing_style);
    buffer_text(page, "</style>\n<body>\n");
    buffer_text(page, body);
    buffer_text(page, "<script id=\"data\" type=\"text/plain\">");
    write_data(model, page);
    buffer_text(page, "</script>\n<script type=\"module\">\n");
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        buffer_text(page, scripts[i]);
    buffer_text(page, "</script>\n</body>\n</html>\n");
}
