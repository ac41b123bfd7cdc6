#include "collect/events/open.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

static int (*deputy)(const struct event_call *call);

void event_set_deputy(int (*open_event)(const struct event_call *call))
{
    deputy = open_event;
}

int event_open_in_group(struct perf_event_attr attr, int subject, int cpu, int leader, unsigned long flags)
{
    if (leader >= 0)
        attr.pinned = attr.disabled = attr.enable_on_exec = 0;
    int descriptor = (int)syscall(SYS_perf_event_open, &attr, subject, cpu, leader, flags | PERF_FLAG_FD_CLOEXEC);
    if (descriptor >= 0 || !deputy || (errno != EACCES && errno != EPERM))
        return descriptor;
    return deputy(&(struct event_call){attr, subject, cpu, leader, flags});
}

int event_open(struct perf_event_attr attr, int subject, int cpu, unsigned long flags)
{
    return event_open_in_group(attr, subject, cpu, -1, flags);
}

int event_open_on_self(struct perf_event_attr attr)
{
    attr.disabled = 1;
    return event_open(attr, 0, -1, 0);
}

int event_group_try(const event_group *group)
{
    CLEANUP(descriptor_vector_deinit) descriptor_vector opened = {0};
    VECTOR_EACH(event, group) {
        struct perf_event_attr attr = (*event)->attr;
        /* Older Arm drivers leave a leader that stays off out of their check of the room on the PMU. */
        attr.disabled = attr.enable_on_exec = 1;
        int descriptor = event_open_in_group(attr, 0, -1, opened.count ? opened.items[0] : -1, 0);
        if (descriptor < 0)
            return errno;
        VECTOR_PUSH(&opened, descriptor);
    }
    return 0;
}
