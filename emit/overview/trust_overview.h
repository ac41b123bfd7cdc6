/* The part of a recording's overview that shows its counter series, its phases and whether it has enough samples. */
#pragma once

#include "convert/sufficiency.h"
#include "emit/text/json.h"
#include "lbr/phases/trust.h"

void trust_overview_write(const struct trust *trust, struct buffer *text);
void trust_overview_put(const struct trust *trust, struct json_object *root);

void sufficiency_write(const struct sufficiency *sufficiency, struct buffer *text);
void sufficiency_put(const struct sufficiency *sufficiency, struct json_object *root);
/* Of a verdict that has samples: a clause on why, and a sentence on how much longer to record. The caller frees them.
 */
char *sufficiency_reason(const struct sufficiency *sufficiency);
char *sufficiency_advice(const struct sufficiency *sufficiency);
