#include "load/warmup.h"

#include "base/text.h"
#include "lbr/phases/trust.h"

#include <sys/stat.h>

struct error *warmup_check_path(const char *path)
{
    struct stat status;
    bool is_standard_input = strcmp(path, "-") == 0;
    if (!is_standard_input && (stat(path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return NULL;
    return error_detail(error_new("--skip-warmup reads each input twice, and %s can be read only once",
                                  is_standard_input ? "standard input" : path),
                        "Save it to a file, and pass that.");
}

static void report(struct warnings *warnings, const char *path, const struct trust *trust)
{
    static const char *const reasons[] = {
        [STEADY_NO_TIMES] = "its samples have no times",
        [STEADY_FEW_SAMPLES] = "it has too few samples to show a warm-up",
        [STEADY_THROUGHOUT] = "it is steady from the start",
        [STEADY_NEVER] = "it reaches no steady state",
    };
    const struct phases *phases = &trust->phases;
    if (phases->steadiness != STEADY_AFTER_WARMUP) {
        warnings_note(warnings,
                      error_new("--skip-warmup drops nothing from %s: %s", path, reasons[phases->steadiness]));
        return;
    }
    uint64_t dropped = 0;
    for (size_t i = 0; i < phases->first_steady; i++)
        dropped += phases->list.items[i].samples;
    warnings_note(warnings,
                  error_new("--skip-warmup drops the first %.2f s of %s (%s of its samples), after which %s",
                            phases_warmup(phases), path, text_of_share(share_of(dropped, trust->samples)).text,
                            phase_evidence_text(phases->list.items[phases->first_steady].evidence)));
}

struct error *warmup_find(struct recording *recording, const char *name, const struct listener *listener,
                          struct warnings *warnings, double *seconds)
{
    CLEANUP(trust_deinit) struct trust trust = {0};
    TELL(listener, begin, "looking for the warm-up in", name);
    struct error *error = trust_assess(&trust, recording, NULL, NULL);
    TELL(listener, end);
    TRY(error);
    report(warnings, name, &trust);
    *seconds = phases_warmup(&trust.phases);
    return NULL;
}
