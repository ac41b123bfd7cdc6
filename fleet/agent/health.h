/* How an agent is doing, in the text format of Prometheus. */
#pragma once

#include "fleet/agent/uploader.h"

struct agent_health {
    uint64_t start_time; /* seconds since 1970 */
    uint64_t is_recording, is_dense;
    uint64_t windows, samples, unplaced_samples, lost_samples, left_out_samples;
    struct upload_totals uploads;
};

/* Adds the time and this process's own costs. */
void health_format(const struct agent_health *health, const char *service, struct buffer *text);
