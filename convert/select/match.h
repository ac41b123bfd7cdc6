/* Whether a binary is the one that was recorded, and what to say if not. Both kinds of selection use this. */
#pragma once

#include "convert/select/ranking.h"

/* With fewer distinct places than this, a stranger can fit by chance. */
enum {
    MATCH_LEAST_EVIDENCE = 8
};
/* Below this share, a library is not worth a warning and a named binary is as good as idle. */
#define MATCH_NOTABLE_SHARE 0.01

/* Makes this the subject's only module, and decodes its code. */
MUST_USE struct error *match_decode_as(struct subject *subject, const struct conversion *conversion,
                                       const struct module *module);
/* Whether nearly all of a decoded subject's counts fall on its instructions. */
bool match_fits(const struct subject *subject);
/* False where any build would fit. */
bool match_fit_is_evidence(const struct subject *subject, const struct conversion *conversion);
/* perf reads build IDs when it ends, so a file that was rebuilt meanwhile lends its ID to the old one's samples. */
MUST_USE struct error *match_check_listed_id(const struct subject *subject, const struct conversion *conversion);

void match_warn_of_fit(const struct subject *subject, const struct conversion *conversion);
struct error *match_misfit(const struct subject *subject, const struct conversion *conversion);
struct error *match_wrong_binary(const struct binary *binary, const struct ranked_module *recorded,
                                 const struct conversion *conversion);
struct error *match_no_debug_info(const struct binary *binary);
/* The same, with what was hot in it. */
struct error *match_no_debug_info_for(const struct subject *subject, const struct conversion *conversion,
                                      const struct module *module);
