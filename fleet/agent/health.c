#include "fleet/agent/health.h"

#include "base/clock.h"
#include "collect/live/processes.h"

#include <time.h>
#include <unistd.h>

struct metric {
    const char *name, *type, *help;
    double value;
};

static double resident_bytes(void)
{
    CLEANUP(buffer_deinit) struct buffer sizes = {0};
    const char *second = process_read(getpid(), "statm", &sizes) ? strchr(buffer_as_string(&sizes), ' ') : NULL;
    return second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}

static void append_metric(struct buffer *text, const struct metric *metric, const char *service)
{
    buffer_format(text, "# HELP hotfeed_agent_%s %s\n# TYPE hotfeed_agent_%s %s\nhotfeed_agent_%s{service=\"",
                  metric->name, metric->help, metric->name, metric->type, metric->name);
    for (const char *c = service; *c; c++)
        buffer_format(text, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    buffer_format(text, "\"} %.15g\n", metric->value);
}

void health_format(const struct agent_health *health, const char *service, struct buffer *text)
{
    const struct upload_totals *uploads = &health->uploads;
    const struct metric metrics[] = {
        {"start_time_seconds", "gauge", "When the agent started.", (double)health->start_time},
        {"report_time_seconds", "gauge", "When this file was written.", (double)time(NULL)},
        {"recording", "gauge", "1 while the target is sampled.", (double)health->is_recording},
        {"dense", "gauge", "1 during the denser profile that SIGUSR2 asks for.", (double)health->is_dense},
        {"windows_total", "counter", "Windows that had samples.", (double)health->windows},
        {"samples_total", "counter", "Samples in those windows.", (double)health->samples},
        {"unplaced_samples_total", "counter", "Those of them in code whose mapping is unknown.",
         (double)health->unplaced_samples},
        {"lost_samples_total", "counter", "Samples that the kernel had no room for.", (double)health->lost_samples},
        {"left_out_samples_total", "counter", "Timer and hardware samples of pods that are not listed.",
         (double)health->left_out_samples},
        {"uploaded_windows_total", "counter", "Windows that reached the store.", (double)uploads->windows},
        {"uploaded_bytes_total", "counter", "The size of those windows.", (double)uploads->bytes},
        {"uploaded_binaries_total", "counter", "Binaries that reached the store, or were there.",
         (double)uploads->binaries},
        {"upload_failures_total", "counter", "Uploads that failed, and are tried again.", (double)uploads->failures},
        {"last_upload_time_seconds", "gauge", "When an upload last worked, or 0.", (double)uploads->last_success},
        {"waiting_windows", "gauge", "Windows that wait for the store.",
         (double)(uploads->spooled_windows + uploads->unspooled_windows)},
        {"waiting_binaries", "gauge", "Binaries that wait for the store.", (double)uploads->waiting_binaries},
        {"spool_bytes", "gauge", "The size of the spool.", (double)uploads->spooled_bytes},
        {"dropped_windows_total", "counter", "Windows lost to a full or damaged spool.",
         (double)uploads->dropped.windows},
        {"dropped_samples_total", "counter", "Samples in those windows.", (double)uploads->dropped.samples},
        {"clock_error_seconds", "gauge", "How far the clock is ahead of the store's; 0 within five minutes.",
         (double)uploads->clock_error},
        {"cpu_seconds_total", "counter", "The agent's own CPU time.", clock_seconds(CLOCK_PROCESS_CPUTIME_ID)},
        {"resident_memory_bytes", "gauge", "The agent's own memory.", resident_bytes()},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        append_metric(text, &metrics[i], service);
}
