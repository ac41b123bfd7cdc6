#include "collect/events/names.h"

#include "binary/library.h"
#include "collect/perf_data/events.h"

#include <dlfcn.h>
#include <perfmon/pfmlib.h>
/* Keeps out libpfm4's copy of the kernel's header, which clashes with the original. */
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>

static const char *const aliases[][2] = {
    {"cpu-cycles", "cycles"},
    {"branch-instructions", "branches"},
    {"idle-cycles-frontend", "stalled-cycles-frontend"},
    {"idle-cycles-backend", "stalled-cycles-backend"},
    {"faults", "page-faults"},
    {"cs", "context-switches"},
    {"migrations", "cpu-migrations"},
};

/* As in L1-dcache-load-misses. Both lists are in the order of the kernel's numbers. */
static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
    static const char *const caches[] = {"L1-dcache-", "L1-icache-", "LLC-", "dTLB-", "iTLB-", "branch-", "node-"};
    static const char *const uses[] = {"loads",        "load-misses", "stores",
                                       "store-misses", "prefetches",  "prefetch-misses"};
    for (size_t cache = 0; cache < COUNT_OF(caches); cache++) {
        size_t length = strlen(caches[cache]);
        for (size_t use = 0; use < COUNT_OF(uses); use++) {
            if (!strncmp(name, caches[cache], length) && !strcmp(name + length, uses[use])) {
                attr->type = PERF_TYPE_HW_CACHE;
                attr->config = cache | (use / 2) << 8 | (use % 2) << 16;
                return true;
            }
        }
    }
    return false;
}

bool event_name_find_generic(const char *name, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        name = strcmp(name, aliases[i][0]) ? name : aliases[i][1];
    for (uint32_t type = PERF_TYPE_HARDWARE; type <= PERF_TYPE_SOFTWARE; type++)
        for (uint64_t config = 0; event_generic_name(type, config); config++)
            if (!strcmp(name, event_generic_name(type, config))) {
                attr->type = type;
                attr->config = config;
                return true;
            }
    return find_cache_event(name, attr);
}

struct error *event_name_find_native(const char *name, struct perf_event_attr *attr)
{
    /* Not linked, since relocating its tables would cost every process 2 MB. */
    void *library = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_LOCAL);
    __typeof__(pfm_initialize) *initialize;
    __typeof__(pfm_get_os_event_encoding) *encode;
    __typeof__(pfm_strerror) *describe;
    if (!library || !library_function(library, "pfm_initialize", (void *)&initialize) ||
        !library_function(library, "pfm_get_os_event_encoding", (void *)&encode) ||
        !library_function(library, "pfm_strerror", (void *)&describe))
        return error_detail(
            error_new("it is no generic event, and libpfm.so.4, which knows the CPU's own, cannot be loaded"),
            "Install it (on Debian: libpfm4), or give the code as rNNN or pmu/term=value/.");
    /* libpfm4's idea of the attr can be longer than ours. */
    union {
        struct perf_event_attr attr;
        uint8_t room[512];
    } found;
    memset(&found, 0, sizeof found);
    pfm_perf_encode_arg_t argument = {.attr = &found.attr, .size = sizeof argument};
    int status = initialize();
    if (status == PFM_SUCCESS)
        status = encode(name, PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &argument);
    if (status != PFM_SUCCESS)
        return error_detail(error_new("no such event on this CPU (libpfm4: %s)", describe(status)),
                            "Use a generic name such as cycles or cpu-clock, or give the code as rNNN or "
                            "pmu/term=value/.");
    *attr = found.attr;
    return NULL;
}
