#include "collect/events/refusal.h"

#include "base/text.h"
#include "collect/events/branch_hardware.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#define USE_TIMER "--source timer needs no such hardware, and gives a coarser profile."
#define GET_BRANCHES                                                                                                   \
    "Branch stacks need Intel LBR, AMD BRS (Zen 3) or LbrExtV2 (Zen 4 and later), or Arm BRBE, and a kernel that "     \
    "drives it. Most virtual machines hide it: record on bare metal."

struct diagnosis {
    const char *cause, *remedy;
    bool by_paranoid_level;
};

/* The highest perf_event_paranoid that allows this to an ordinary user. */
static int paranoid_level_needed(const struct perf_event_attr *attr, enum event_scope scope)
{
    if (scope == SCOPE_WHOLE_CPU)
        return 0;
    bool sees_kernel = attr->branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV);
    return sees_kernel || !attr->exclude_kernel ? 1 : 2;
}

static struct diagnosis blame(const char *cause, const char *remedy)
{
    return (struct diagnosis){.cause = cause, .remedy = remedy};
}

static struct diagnosis blame_seccomp(void)
{
    return blame("a seccomp filter blocks perf_event_open",
                 "In Docker, add --cap-add PERFMON, or use a seccomp profile that allows the call. Under systemd, add "
                 "SystemCallFilter=perf_event_open to the unit.");
}

static struct diagnosis diagnose_denial(const struct machine *machine, const struct perf_event_attr *attr,
                                        enum event_scope scope, int code)
{
    /* The kernel's own checks give EACCES, and most filters EPERM. */
    if (code == EPERM && machine->has_seccomp_filter)
        return blame_seccomp();
    if (machine->paranoid > paranoid_level_needed(attr, scope))
        return (struct diagnosis){.cause = "the paranoid level forbids it", .by_paranoid_level = true};
    if (scope == SCOPE_OTHER_PROCESS)
        return blame("the process belongs to another user, or is not dumpable",
                     "Run hotfeed as the process's user, as root, or with CAP_PERFMON.");
    if (machine->has_seccomp_filter)
        return blame_seccomp();
    return blame("a security policy forbids it",
                 "Look for a denial by SELinux or AppArmor in the audit log, or run with CAP_PERFMON.");
}

static bool breaks_brs_rules(const struct perf_event_attr *attr)
{
    return attr->freq || attr->sample_period <= 16 || attr->config != 0xc4 ||
           (attr->branch_sample_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL) != PERF_SAMPLE_BRANCH_ANY;
}

static struct diagnosis diagnose_branches(const struct machine *machine, const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_SOFTWARE)
        return blame("a software event has no branch stacks", "Leave out -e, or the option that asks for branches.");
    if (branch_hardware_absence(machine))
        return blame(branch_hardware_absence(machine), GET_BRANCHES);
    if (machine->vendor == VENDOR_AMD && attr->precise_ip)
        return blame("on AMD, a precise event has no branch stacks", "Leave out the p modifiers.");
    if (machine->has_brs && breaks_brs_rules(attr))
        return blame("AMD BRS takes only event rc4, the filter any, and a fixed period above 16",
                     "Leave out -e, -j and -F, and set the rate with -c.");
    if ((attr->branch_sample_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL) != PERF_SAMPLE_BRANCH_ANY)
        return blame("the CPU does not take this branch filter", "Use -b in place of -j.");
    if (attr->precise_ip)
        return blame("the CPU cannot record branches on this event so precisely", "Use fewer p modifiers, or P.");
    return blame("the CPU or the kernel records no branches on this event", GET_BRANCHES);
}

static struct diagnosis diagnose_unsupported(const struct machine *machine, const struct perf_event_attr *attr,
                                             int code)
{
    bool needs_pmu =
        attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE || attr->type == PERF_TYPE_RAW;
    if (needs_pmu && !machine->core_pmu_count)
        return blame(branch_hardware_absence(machine),
                     "Record on bare metal, or have the hypervisor pass the PMU on (QEMU: -cpu host). Without one, "
                     "--source timer samples cpu-clock.");
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        return diagnose_branches(machine, attr);
    if (attr->precise_ip)
        return blame("the CPU cannot sample this event so precisely, or not at these privilege levels",
                     "Use fewer p modifiers, or P for the most that works.");
    return blame(code == EINVAL ? "the kernel rejects its settings" : "this machine cannot sample it",
                 "Check the event, its modifiers and its rate. `hotfeed doctor` shows what works here.");
}

static struct diagnosis diagnose(const struct machine *machine, const struct perf_event_attr *attr,
                                 enum event_scope scope, int code)
{
    switch (code) {
    case REFUSED_BY_DEATH:
        return blame_seccomp();
    case REFUSED_BY_SILENCE:
        return blame(attr->branch_sample_type ? "the PMU takes the event, but gives no branches"
                                              : "the PMU takes the event, but gives no samples",
                     "A hypervisor or another profiler may hold the counters. --source auto then does without them.");
    case EACCES:
    case EPERM:
        return diagnose_denial(machine, attr, scope, code);
    case ENOSYS:
        if (machine->has_seccomp_filter && machine->has_perf_events)
            return blame_seccomp();
        return blame("the kernel has no perf events",
                     "Use a kernel built with CONFIG_PERF_EVENTS. Sandboxes such as gVisor, and emulators, have none.");
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
    case EINVAL:
        return diagnose_unsupported(machine, attr, code);
    case ESRCH:
        return blame("there is no such process", "Check that it is still running.");
    case EMFILE:
    case ENFILE:
        return blame("too many files are open", "Each event takes one for each CPU and thread: raise `ulimit -n`.");
    case EBUSY:
        return blame("another program holds the PMU", "Stop the other profiler, or use -e cpu-clock.");
    default:
        return blame("the kernel refuses it", "`hotfeed doctor` shows what works here.");
    }
}

const char *refusal_cause(const struct machine *machine, const struct planned_event *event, enum event_scope scope,
                          int code)
{
    return diagnose(machine, &event->attr, scope, code).cause;
}

struct error *refusal_explain(const struct machine *machine, const struct planned_event *event, enum event_scope scope,
                              int code)
{
    struct diagnosis diagnosis = diagnose(machine, &event->attr, scope, code);
    struct error *error = error_new("cannot record %s: %s", event->name, diagnosis.cause);
    if (code > 0) {
        error->system_code = code;
        error_detail(error, "perf_event_open: %s", strerror(code));
    }
    if (!diagnosis.by_paranoid_level)
        return error_detail(error, "%s", diagnosis.remedy);

    int needed = paranoid_level_needed(&event->attr, scope);
    static const char *const activities[] = {"whole CPUs or cgroups", "the kernel", "your own programs"};
    error_detail(error, "kernel.perf_event_paranoid is %d, and sampling %s needs %d or less.", machine->paranoid,
                 activities[needed], needed);
    /* Levels above 2 are a distribution's own, and Debian's does not yield to CAP_PERFMON. */
    error_detail(error, "Run `sudo sysctl kernel.perf_event_paranoid=%d`, or run as root or with %s.", needed,
                 machine->paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
    if (machine->paranoid > 2 && machine->is_privileged)
        error_detail(error, "CAP_PERFMON is not enough at this level. For a container, set the sysctl on its node.");
    return error;
}

struct error *refusal_explain_no_branches(const struct machine *machine)
{
    struct error *error = error_new("cannot record branch stacks: %s", branch_hardware_absence(machine));
    return error_detail(error_detail(error, GET_BRANCHES), USE_TIMER);
}

struct error *event_explain_refusal(const struct planned_event *event, enum event_scope scope, int code)
{
    CLEANUP(machine_deinit) struct machine machine;
    machine_read("", &machine);
    return refusal_explain(&machine, event, scope, code);
}

struct error *event_explain_ring_refusal(size_t bytes, int code)
{
    struct short_text kib = text_of_count(bytes / 1024);
    if (code != EPERM)
        return error_from_errno(code, "cannot map a sample buffer of %s KiB", kib.text);

    CLEANUP(machine_deinit) struct machine machine;
    machine_read("", &machine);
    struct error *error = error_new("cannot map a sample buffer of %s KiB: too much locked memory", kib.text);
    error->system_code = code;
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        error_detail(error, "All of a user's recordings share %s KiB for each CPU, and this one may add %s KiB.",
                     text_of_count(machine.ring_kib_per_cpu).text, text_of_count(limit.rlim_cur / 1024).text);
    return error_detail(error, "Stop other recordings, raise `ulimit -l` or the sysctl kernel.perf_event_mlock_kb, or "
                               "run with CAP_IPC_LOCK.");
}
