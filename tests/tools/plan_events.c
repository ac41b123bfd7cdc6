/*
 * Prints the plan that a pretended machine would get: plan_events ROOT [KERNEL OPTIONS] [RECORD OPTIONS].
 * The pretended kernel opens everything, but for: -P N (precision over N), -B (branch stacks), -H (hardware events)
 * and -E ERRNO (all). -s is the source's number, and -w explains the errno of -E for whole CPUs.
 */
#include "cli/frame/print.h"
#include "collect/events/probe.h"
#include "collect/events/refusal.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static struct {
    unsigned most_precision;
    bool no_branches, no_hardware;
    int code;
} kernel = {.most_precision = 3};

static int probe_pretended(const struct machine *machine, const struct planned_event *event)
{
    (void)machine;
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
        printf("%s\t", event->name);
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
    for (int letter; (letter = getopt(count, arguments, "e:j:bdgF:c:s:P:BHE:w")) != -1;) {
        uint64_t number = optarg ? strtoull(optarg, NULL, 10) : 0;
        if (letter == 'e')
            VECTOR_PUSH(&request.events, optarg);
        request.branch_filter = letter == 'j' ? optarg : request.branch_filter;
        request.frequency = letter == 'F' ? number : request.frequency;
        request.period = letter == 'c' ? number : request.period;
        request.source = letter == 's' ? (enum source_choice)number : request.source;
        request.any_branches |= letter == 'b';
        request.data_addresses |= letter == 'd';
        request.call_chains |= letter == 'g';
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
        error = event_plan_choose(&machine, probe_pretended, &request, &plan, &warnings);
    VECTOR_DEINIT(&request.events);
    print_warnings(&warnings);
    if (error)
        return print_failure(error, failure);
    print_plan(&plan);
    return 0;
}
