/* A run that is started only to be profiled can afford denser sampling than production. */
#pragma once

#include "cli/shared/recorder.h"

#define TRAINING_OVERHEAD_PERCENT 15

#define TEXT_OF_TOKEN(token) #token
#define TEXT_OF_MACRO(macro) TEXT_OF_TOKEN(macro)
#define TRAINING_OVERHEAD_TEXT TEXT_OF_MACRO(TRAINING_OVERHEAD_PERCENT)

/* What the user has given stays. */
static inline void training_set_defaults(struct recorder_settings *settings)
{
    if (settings->overhead <= 0)
        settings->overhead = TRAINING_OVERHEAD_PERCENT;
}
