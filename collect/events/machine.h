/* What /proc and /sys say about the CPU, its PMUs and the kernel's limits: all that choosing events depends on. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#include <sched.h>

enum cpu_vendor {
    VENDOR_OTHER,
    VENDOR_INTEL,
    VENDOR_AMD,
    VENDOR_ARM,
};

/* One file of a PMU's format/ or events/ folder. */
struct pmu_file {
    const char *name, *text;
};
typedef VECTOR(struct pmu_file) pmu_files;

struct pmu {
    const char *name;
    uint32_t type;
    bool is_core; /* it counts what a CPU executes */
    cpu_set_t cpus;
    unsigned branch_depth;   /* 0 if it is not told */
    unsigned most_precision; /* 3 if it is not told */
    pmu_files formats, events;
};

struct machine {
    enum cpu_vendor vendor;
    unsigned family, model;
    const char *cpu_name; /* or "" */
    bool has_brs, has_lbr_v2, is_virtual;
    VECTOR(struct pmu) pmus; /* by name, but cpu_core comes first */
    size_t core_pmu_count;   /* over 1 for a hybrid CPU */

    bool has_perf_events; /* the paranoid level could be read */
    int paranoid;
    uint64_t most_sample_rate; /* 0 if unknown */
    uint64_t ring_kib_per_cpu; /* perf_event_mlock_kb */
    bool has_watchdog;         /* the NMI watchdog, which holds a counter */
    bool has_seccomp_filter;   /* on this process */
    bool is_privileged;        /* this process has CAP_PERFMON or CAP_SYS_ADMIN, if only in its namespace */
    struct arena arena;
};

/* `root` is "" for this machine. What cannot be read is taken as absent. */
void machine_read(const char *root, struct machine *machine);
void machine_deinit(struct machine *machine);

/* These give NULL if there is none. File names match in either case. */
const struct pmu *machine_find_pmu(const struct machine *machine, const char *name);
const struct pmu *machine_find_pmu_of_type(const struct machine *machine, uint32_t type);
const char *pmu_files_find(const pmu_files *files, const char *name);
