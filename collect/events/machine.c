#include "collect/events/machine.h"

#include "base/file.h"
#include "base/number_list.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static char *trim(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

/* The file's trimmed text, kept in the arena, or NULL. */
static const char *read_text(struct machine *machine, const char *folder, const char *name)
{
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    CLEANUP(buffer_deinit) struct buffer content = {0};
    if (!file_try_read(path, &content))
        return NULL;
    return trim(arena_copy(&machine->arena, buffer_as_string(&content), content.count));
}

static long long read_number(struct machine *machine, const char *folder, const char *name, long long otherwise)
{
    const char *text = read_text(machine, folder, name);
    return text && *text ? strtoll(text, NULL, 10) : otherwise;
}

static bool has_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static void note_field(struct machine *machine, const char *key, const char *value)
{
    if (!strcmp(key, "vendor_id")) {
        machine->vendor = !strcmp(value, "GenuineIntel")   ? VENDOR_INTEL
                          : !strcmp(value, "AuthenticAMD") ? VENDOR_AMD
                                                           : VENDOR_OTHER;
    } else if (!strcmp(key, "CPU implementer")) {
        machine->vendor = VENDOR_ARM;
    } else if (!strcmp(key, "cpu family")) {
        machine->family = (unsigned)strtoul(value, NULL, 10);
    } else if (!strcmp(key, "model")) {
        machine->model = (unsigned)strtoul(value, NULL, 10);
    } else if (!strcmp(key, "model name")) {
        machine->cpu_name = arena_string(&machine->arena, value);
    } else if (!strcmp(key, "flags")) {
        machine->has_brs = has_word(value, "brs");
        machine->has_lbr_v2 = has_word(value, "amd_lbr_v2");
        machine->is_virtual = has_word(value, "hypervisor");
    } else if (!strcmp(key, "CapEff")) {
        const uint64_t cap_sys_admin = UINT64_C(1) << 21, cap_perfmon = UINT64_C(1) << 38;
        machine->is_privileged = strtoull(value, NULL, 16) & (cap_sys_admin | cap_perfmon);
    } else if (!strcmp(key, "Seccomp")) {
        machine->has_seccomp_filter = !strcmp(value, "2");
    }
}

/* Reads "key: value" lines up to the first empty line: the whole of cpuinfo is slow to make on a large machine. */
static void read_fields(struct machine *machine, const char *root, const char *name)
{
    AUTO_FREE char *path = string_format("%s/%s", root, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 1) {
        char *colon = strchr(line, ':');
        if (!colon)
            continue;
        *colon = '\0';
        note_field(machine, trim(line), trim(colon + 1));
    }
    free(line);
    (void)fclose(file);
}

/* Big cores come first, as in the recordings of perf. */
static int compare_names(const void *a, const void *b)
{
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    int order = !strcmp(second, "cpu_core") - !strcmp(first, "cpu_core");
    return order ? order : strcmp(first, second);
}

static string_vector list_folder(const char *path)
{
    string_vector names = folder_list(path);
    VECTOR_SORT(&names, compare_names);
    return names;
}

static pmu_files read_files(struct machine *machine, const char *pmu_path, const char *folder)
{
    AUTO_FREE char *path = string_format("%s/%s", pmu_path, folder);
    CLEANUP(string_vector_deinit) string_vector names = list_folder(path);
    pmu_files files = {0};
    VECTOR_EACH(name, &names) {
        /* NAME.unit and NAME.scale describe an event, and are none. */
        const char *text = strchr(*name, '.') ? NULL : read_text(machine, path, *name);
        if (text)
            VECTOR_PUSH(&files, (struct pmu_file){arena_string(&machine->arena, *name), text});
    }
    return files;
}

static void read_pmu(struct machine *machine, const char *devices, const char *name)
{
    AUTO_FREE char *path = string_format("%s/%s", devices, name);
    long long type = read_number(machine, path, "type", -1);
    if (type < 0)
        return;
    struct pmu pmu = {
        .name = arena_string(&machine->arena, name),
        .type = (uint32_t)type,
        .branch_depth = (unsigned)read_number(machine, path, "caps/branches", 0),
        .most_precision = (unsigned)read_number(machine, path, "caps/max_precise", 3),
        .formats = read_files(machine, path, "format"),
        .events = read_files(machine, path, "events"),
    };
    const char *cpus = read_text(machine, path, "cpus");
    if (cpus)
        error_destroy(cpu_list_parse(cpus, &pmu.cpus));
    /* A PMU whose CPUs are all offline has an empty list. */
    pmu.is_core = !strcmp(name, "cpu") || CPU_COUNT(&pmu.cpus) > 0;
    machine->core_pmu_count += pmu.is_core;
    VECTOR_PUSH(&machine->pmus, pmu);
}

void machine_read(const char *root, struct machine *machine)
{
    *machine = (struct machine){.cpu_name = ""};
    read_fields(machine, root, "proc/cpuinfo");
    read_fields(machine, root, "proc/self/status");

    AUTO_FREE char *settings = string_format("%s/proc/sys/kernel", root);
    machine->has_perf_events = read_text(machine, settings, "perf_event_paranoid") != NULL;
    machine->paranoid = (int)read_number(machine, settings, "perf_event_paranoid", 2);
    machine->most_sample_rate = (uint64_t)read_number(machine, settings, "perf_event_max_sample_rate", 0);
    machine->ring_kib_per_cpu = (uint64_t)read_number(machine, settings, "perf_event_mlock_kb", 0);
    machine->has_watchdog = read_number(machine, settings, "nmi_watchdog", 0) > 0;

    AUTO_FREE char *devices = string_format("%s/sys/bus/event_source/devices", root);
    CLEANUP(string_vector_deinit) string_vector names = list_folder(devices);
    VECTOR_EACH(name, &names) {
        /* A server has hundreds of these, and none can sample. */
        if (!text_starts_with(*name, "uncore_"))
            read_pmu(machine, devices, *name);
    }
}

void machine_deinit(struct machine *machine)
{
    VECTOR_EACH(pmu, &machine->pmus) {
        VECTOR_DEINIT(&pmu->formats);
        VECTOR_DEINIT(&pmu->events);
    }
    VECTOR_DEINIT(&machine->pmus);
    arena_deinit(&machine->arena);
}

const struct pmu *machine_find_pmu(const struct machine *machine, const char *name)
{
    VECTOR_EACH(pmu, &machine->pmus) {
        if (!strcmp(pmu->name, name))
            return pmu;
    }
    return NULL;
}

const struct pmu *machine_find_pmu_of_type(const struct machine *machine, uint32_t type)
{
    VECTOR_EACH(pmu, &machine->pmus) {
        if (pmu->type == type)
            return pmu;
    }
    return NULL;
}

const char *pmu_files_find(const pmu_files *files, const char *name)
{
    VECTOR_EACH(file, files) {
        if (!strcasecmp(file->name, name))
            return file->text;
    }
    return NULL;
}
