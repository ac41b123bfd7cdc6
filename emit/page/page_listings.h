/* The annotations as listing.js reads it. That JSON is private to the two, and no promise like `annotate --json`. */
#pragma once

#include "emit/text/json.h"
#include "views/page/page_model.h"

/* The array gets an index of each side. The body gets the bulk, of which the page reads only what it shows. */
void page_listings_write(const struct page_model *model, uint64_t tick, struct json_object *array, struct buffer *body);
