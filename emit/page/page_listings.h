/* The annotation as listing.js reads it. That JSON is private to the two, and no promise like `annotate --json`. */
#pragma once

#include "emit/text/json.h"
#include "views/annotate/annotation.h"

void page_listings_write(const struct annotation *annotation, struct json_object *root);
