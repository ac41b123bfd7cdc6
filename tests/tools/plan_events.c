/*
 * Prints the plan that a pretended machine would get: plan_events ROOT [KERNEL OPTIONS] [RECORD OPTIONS].
 * The pretended kernel opens everything, but for: -P N (precision over N), -B (branch stacks), -H (hardware events)
 * -C N (groups of more than N), -E ERRNO (all), and what Linux refuses in the same way. With -S N, hardware events of
 * precision N and over never fire. -G copies stacks, as -g does in a recording. -s is the source's number, and -w
 * explains the errno of -E for whole CPUs.
 */
#include "cli/frame/print.h"
#include "collect/events/probe.h"
#include "collect/events/refusal.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static struct {
    unsigned most_precision, silent_from;
    size_t counters;
    bool no_branches, no_hardware;
    int code;
} kernel = {.most_precision = 3, .silent_from = 4, .counters = 8};

static bool lacks_auxiliary(const struct machine *machine, const event_group *group)
{
    const struct perf_event_attr *last = &(*VECTOR_LAST(group))->attr;
    const struct pmu *pmu = machine_find_pmu_of_type(machine, last->type);
    bool lacks = pmu && pmu_files_find(&pmu->events, "mem-loads-aux") && (last->config & 0xffff) == 0x1cd &&
                 last->sample_type & PERF_SAMPLE_DATA_SRC;
    VECTOR_EACH(event, group)
        lacks &= (*event)->attr.config != 0x8203;
    return lacks;
}

static bool spans_pmus(const event_group *group)
{
    VECTOR_EACH(one, group)
        VECTOR_EACH(other, group)
            if ((*one)->some_cpus && (*other)->some_cpus && !CPU_EQUAL(&(*one)->cpus, &(*other)->cpus))
                return true;
    return false;
}

static bool fires_pretended(const struct planned_event *events, size_t count)
{
    return count && events->attr.precise_ip < kernel.silent_from;
}

static int open_pretended(const struct machine *machine, const event_group *group)
{
    const struct planned_event *event = *VECTOR_LAST(group);
    if (lacks_auxiliary(machine, group))
        return ENODATA;
    if (group->count > kernel.counters || spans_pmus(group))
        return EINVAL;
    if (kernel.code)
        return kernel.code;
    if (kernel.no_hardware && event->attr.type != PERF_TYPE_SOFTWARE)
        return ENOENT;
    bool refused =
        event->attr.precise_ip > kernel.most_precision || (kernel.no_branches && event->attr.branch_sample_type);
    return refused ? EOPNOTSUPP : 0;
}

static void print_plan(const struct event_plan *plan)
{
    printf("%s\n%s\n%s\n", sample_source_name(plan->source), plan->description, plan->passed_over);
    VECTOR_EACH(event, &plan->events) {
        printf("%s\t%zu\t", event->name, event->group);
        for (size_t i = 0; i < sizeof event->attr; i++)
            printf("%02x", ((const uint8_t *)&event->attr)[i]);
        putchar('\t');
        for (size_t cpu = 0; event->some_cpus && cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &event->cpus))
                printf("%zu ", cpu);
        putchar('\n');
    }
}

int main(int count, char **arguments)
{
    struct event_request request = {0};
    bool whole_cpus = false;
    for (int letter; (letter = getopt(count, arguments, "e:j:bdgF:c:s:P:BHE:wGS:C:")) != -1;) {
        uint64_t number = optarg ? strtoull(optarg, NULL, 10) : 0;
        if (letter == 'e')
            VECTOR_PUSH(&request.events, optarg);
        request.branch_filter = letter == 'j' ? optarg : request.branch_filter;
        request.frequency = letter == 'F' ? number : request.frequency;
        request.period = letter == 'c' ? number : request.period;
        request.source = letter == 's' ? (enum source_choice)number : request.source;
        request.any_branches |= letter == 'b';
        request.data_addresses |= letter == 'd';
        request.call_chains |= letter == 'g' || letter == 'G';
        request.copies_stacks |= letter == 'G';
        kernel.silent_from = letter == 'S' ? (unsigned)number : kernel.silent_from;
        kernel.counters = letter == 'C' ? number : kernel.counters;
        kernel.most_precision = letter == 'P' ? (unsigned)number : kernel.most_precision;
        kernel.code = letter == 'E' ? (int)number : kernel.code;
        kernel.no_branches |= letter == 'B';
        kernel.no_hardware |= letter == 'H';
        whole_cpus |= letter == 'w';
    }
    CLEANUP(machine_deinit) struct machine machine;
    machine_read(optind < count ? arguments[optind] : "", &machine);
    CLEANUP(event_plan_deinit) struct event_plan plan = {0};
    struct warnings warnings = {0};
    struct error *error = event_request_check(&request);
    int failure = error ? 2 : 1;
    if (!error && whole_cpus)
        error = refusal_explain(&machine, &(struct planned_event){.name = "cycles"}, SCOPE_WHOLE_CPU, kernel.code);
    if (!error)
        error = event_plan_choose(&machine, (struct kernel_probes){open_pretended, fires_pretended}, &request, &plan,
                                  &warnings);
    VECTOR_DEINIT(&request.events);
    print_warnings(&warnings);
    if (error)
        return print_failure(error, failure);
    print_plan(&plan);
    return 0;
}
