/* The syntax of -e (the first line) and -j (the second), through to a plan for a pretended hybrid CPU. */
#include "collect/events/probe.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

static struct pmu_file formats[] = {
    {"event", "config:0-7,32-35"}, {"umask", "config:8-15"}, {"inv", "config:23"}, {"ldlat", "config1:0-15"}};
static struct pmu_file events[] = {{"mem-loads", "event=0xcd,umask=0x1,ldlat=3"}, {"open", "event=?"}};
static struct pmu pmus[] = {
    {.name = "cpu_core",
     .type = 4,
     .is_core = true,
     .most_precision = 3,
     .formats = {.items = formats, .count = 4},
     .events = {.items = events, .count = 2}},
    {.name = "cpu_atom", .type = 7, .is_core = true, .most_precision = 2, .formats = {.items = formats, .count = 2}},
    {.name = "ibs_op", .type = 11},
};
static const struct machine machine = {.vendor = VENDOR_INTEL,
                                       .family = 6,
                                       .model = 186,
                                       .cpu_name = "",
                                       .pmus = {.items = pmus, .count = COUNT_OF(pmus)},
                                       .core_pmu_count = 2,
                                       .has_perf_events = true,
                                       .paranoid = 2,
                                       .most_sample_rate = 100000};

static int accept_any(const struct machine *pretended, const event_group *group)
{
    (void)pretended;
    VECTOR_EACH(event, group)
        REQUIRE(memchr((*event)->name, 0, sizeof(*event)->name));
    return 0;
}

static bool any_fires(const struct planned_event *parts, size_t count)
{
    return parts && count;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *text = memory_zeroed(size + 1, 1);
    memcpy(text, bytes, size);
    char *rest = text;
    const char *list = strsep(&rest, "\n");
    struct event_request request = {.events = {.items = &list, .count = *list != 0}, .branch_filter = rest};
    CLEANUP(event_plan_deinit) struct event_plan plan = {0};
    if (fuzz_succeeded(event_request_check(&request)) &&
        fuzz_succeeded(
            event_plan_choose(&machine, (struct kernel_probes){accept_any, any_fires}, &request, &plan, NULL)))
        REQUIRE(plan.events.count > 0);
    return 0;
}
