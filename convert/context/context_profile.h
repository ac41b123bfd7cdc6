/* Context-sensitive profiles: what they need of a recording and a binary, and the passes that make one. */
#pragma once

#include "convert/select/subject.h"

/* Fails unless some samples have both a call chain and a branch stack. */
MUST_USE struct error *context_check_recording(const struct conversion *conversion);
/* The profile must be empty. Sets the subject's context losses. */
MUST_USE struct error *context_profile_build(struct profile *profile, struct subject *subject,
                                             const struct conversion *conversion);
/* Fails, with the reasons, if the subject had samples and lost them all. */
MUST_USE struct error *context_check_losses(const struct subject *subject);
