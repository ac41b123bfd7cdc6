/* What a recording holds, in brief. */
#pragma once

#include "base/buffer.h"
#include "counts/file/counts_file.h"
#include "lbr/phases/trust.h"

/* Appends lines for people, with names made printable, or one JSON document. */
void recording_overview_write(const struct recording_info *info, const struct counts *counts, const struct trust *trust,
                              bool as_json, struct buffer *text);
/* Likewise for a counts file and the sum of its entries, which have no times to tell phases by. */
void counts_overview_write(const struct counts_file *file, const struct counts *counts, bool as_json,
                           struct buffer *text);
