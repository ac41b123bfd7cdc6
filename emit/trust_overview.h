/* The part of a recording's overview that shows its counter series, its phases and whether it has enough samples. */
#pragma once

#include "emit/json.h"
#include "lbr/trust.h"

void trust_overview_write(const struct trust *trust, const struct recording_info *info, struct buffer *text);
void trust_overview_put(const struct trust *trust, const struct recording_info *info, struct json_object *root);
