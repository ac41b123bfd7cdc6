/* hotfeed doctor: what this machine can record, and how to get more. */
#include "base/interner.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/frame/command.h"
#include "cli/frame/print.h"
#include "collect/events/refusal.h"
#include "collect/events/trial.h"
#include "collect/lookahead/tracer/tracer.h"
#include "verify/check_text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define FACT "%-17s%s"
#define FINDING "%-17s%-5s%s"

struct doctor_settings {
    bool verifies;
};

#define FIELD(name) offsetof(struct doctor_settings, name)

static const struct command_option options[] = {
    FLAG("verify", verifies,
         "Record a built-in workload of known counts with each source, and print the errors for a bug report."),
    {0},
};

struct checkup {
    struct machine machine;
    struct interner advice; /* what has been said, since one cause often explains several refusals */
};

static void checkup_deinit(struct checkup *checkup)
{
    machine_deinit(&checkup->machine);
    interner_deinit(&checkup->advice);
}

static void print_machine(const struct machine *machine)
{
    struct utsname system = {0};
    uname(&system);
    CLEANUP(buffer_deinit) struct buffer pmus = {0};
    VECTOR_EACH(pmu, &machine->pmus) {
        if (pmu->is_core)
            buffer_format(&pmus, "%s%s", pmus.count ? ", " : "", pmu->name);
        if (pmu->is_core && pmu->branch_depth)
            buffer_format(&pmus, " (%u branches deep)", pmu->branch_depth);
    }
    print_result(FACT "%s", "CPU", *machine->cpu_name ? machine->cpu_name : system.machine,
                 machine->is_virtual ? ", in a virtual machine" : "");
    print_result(FACT, "PMU", pmus.count ? buffer_as_string(&pmus) : "none");
    print_result(FACT, "Kernel", system.release);
    if (machine->has_perf_events)
        print_result("%-17sperf_event_paranoid %d, at most %s samples a second%s", "Limits", machine->paranoid,
                     text_of_count(machine->most_sample_rate).text,
                     machine->has_seccomp_filter ? ", a seccomp filter" : "");
}

static void print_advice(const char *text)
{
    const size_t width = 78;
    while (*text) {
        size_t length = strcspn(text, " ");
        for (size_t next; text[length] && (next = length + 1 + strcspn(text + length + 1, " ")) <= width;)
            length = next;
        print_result("%22s%.*s", "", (int)length, text);
        text += length + (text[length] == ' ');
    }
}

/* Takes the refusal over, and returns whether there was none. */
static bool print_finding(struct checkup *checkup, const char *title, struct error *refusal, const char *otherwise)
{
    if (!refusal) {
        print_result(FINDING, title, "yes", otherwise);
        return true;
    }
    print_result(FINDING, title, "no", refusal->message);
    VECTOR_EACH(line, &refusal->details) {
        size_t said = checkup->advice.entries.count;
        interner_string(&checkup->advice, *line);
        if (checkup->advice.entries.count > said)
            print_advice(*line);
    }
    error_destroy(refusal);
    return false;
}

static struct error *find_event(const char *name, struct event_plan *plan)
{
    return event_plan_find(&(struct event_request){.events = {&name, 1, 1}}, plan, NULL);
}

/* Tries one event by name, or else a source. */
static bool check_sampling(struct checkup *checkup, const char *title, enum source_choice source, const char *event)
{
    CLEANUP(event_plan_deinit) struct event_plan plan = {0};
    struct error *error =
        event ? find_event(event, &plan) : event_plan_find(&(struct event_request){.source = source}, &plan, NULL);
    return print_finding(checkup, title, error ? error : trial_sample(&plan), plan.description);
}

/* Returns the options that record software branch stacks here, or NULL. */
static const char *check_software(struct checkup *checkup)
{
    CLEANUP(event_plan_deinit) struct event_plan plan;
    struct error *error = tracer_plan(&(struct tracer_options){.force_stops = true}, false, &plan);
    bool has_ticks = plan.events.count > 0;
    if (!print_finding(checkup, "Software stacks", error,
                       has_ticks ? plan.description : "only with --force-stops, which can cut system calls short"))
        return NULL;
    return has_ticks ? "--source software" : "--source software --force-stops";
}

static void check_locked_memory(struct checkup *checkup)
{
    CLEANUP(event_plan_deinit) struct event_plan plan = {0};
    struct error *error = find_event("cpu-clock", &plan);
    if (error) {
        /* Without an event there is no buffer to map, and the cause has been shown. */
        error_destroy(error);
        return;
    }
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    size_t cpus = online > 0 ? (size_t)online : 1;
    AUTO_FREE char *room =
        string_format("%d KiB of buffer for each of %zu CPU%s", TRIAL_RING_BYTES / 1024, cpus, text_plural(cpus));
    print_finding(checkup, "Locked memory", trial_map_rings(plan.events.items, cpus), room);
}

/* Whole CPUs are judged by the kernel's rule and not tried, because doctor watches no process but its own. */
static void check_reach(struct checkup *checkup)
{
    const struct machine *machine = &checkup->machine;
    CLEANUP(event_plan_deinit) struct event_plan plan = {0};
    struct error *error = find_event("cpu-clock:k", &plan);
    int code = !error ? 0 : error->system_code ? error->system_code : REFUSED_BY_DEATH;
    print_finding(checkup, "Kernel code", error, "events with :k");

    if (!code && machine->paranoid > 0 && !machine->is_privileged)
        code = EACCES;
    const struct planned_event clock = {.name = "whole CPUs", .attr.type = PERF_TYPE_SOFTWARE};
    print_finding(checkup, "Whole CPUs", code ? refusal_explain(machine, &clock, SCOPE_WHOLE_CPU, code) : NULL,
                  "-a, -C and --cgroup (by your privileges; not tried)");
}

static struct error *verify_sources(const struct machine *machine)
{
    CLEANUP(scratch_deinit) struct scratch scratch;
    TRY(scratch_init(&scratch, temporary_folder()));
    print_result("%-17shotfeed %s, %s", "Version", hotfeed_version,
                 machine->is_privileged ? "with privileges" : "without privileges");
    print_machine(machine);
    if (machine->family)
        print_result("%-17sfamily 0x%x, model 0x%x", "CPU model", machine->family, machine->model);
    static const enum sample_source sources[] = {SOURCE_HARDWARE, SOURCE_SOFTWARE, SOURCE_TIMER};
    size_t tried = 0, right = 0;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        fflush(stdout);
        CLEANUP(source_check_deinit) struct source_check check;
        source_check_run(&check, &scratch, sources[i]);
        if (check.outcome == CHECK_INTERRUPTED)
            return error_new("the check was interrupted");
        CLEANUP(buffer_deinit) struct buffer text = {0};
        check_text_append(&text, sample_source_name(sources[i]), &check, temporary_folder());
        printf("\n%s", buffer_as_string(&text));
        tried += check.outcome != CHECK_ABSENT;
        right += check.outcome == CHECK_RIGHT;
    }
    fflush(stdout);
    if (!tried)
        return error_detail(error_new("nothing can be recorded here"), "'hotfeed doctor' gives the remedies.");
    if (right < tried)
        return error_detail(
            error_new("%zu of %zu source%s did not give the known counts", tried - right, tried, text_plural(tried)),
            "Record with another --source, and put the lines above into a bug report.");
    return NULL;
}

static int doctor_run(void *untyped_settings, string_list operands)
{
    const struct doctor_settings *settings = untyped_settings;
    if (operands.count)
        return command_usage_error(error_new("doctor takes no operand, and got '%s'", operands.items[0]));
    CLEANUP(checkup_deinit) struct checkup checkup = {0};
    machine_read("", &checkup.machine);
    if (settings->verifies)
        return command_end(verify_sources(&checkup.machine), NULL);
    print_machine(&checkup.machine);
    print_result("%s", "");

    bool has_branches = check_sampling(&checkup, "Branch stacks", CHOOSE_HARDWARE, NULL);
    const char *software = check_software(&checkup);
    check_sampling(&checkup, "Precise cycles", CHOOSE_AUTO, "cycles:pp");
    bool has_timer = check_sampling(&checkup, "Timer", CHOOSE_TIMER, NULL);
    check_locked_memory(&checkup);
    check_reach(&checkup);

    const char *best = has_branches ? "--source hardware" : software ? software : has_timer ? "--source timer" : NULL;
    if (!best)
        return print_failure(error_new("nothing can be recorded here"), STATUS_FAILURE);
    print_result("%s", "");
    print_result("The best that works here is %s.", best);
    return STATUS_SUCCESS;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what this machine can record, and how to get more",
    .usage = "[--verify]",
    .description = "Tries each source of samples on hotfeed's own process, and gives the cause and the remedy of each "
                   "refusal. Run it as the user, and in the container, that will record. The exit status is 0 if "
                   "anything can be recorded, else 1. With --verify it is also 1 if a source is clearly wrong.",
    .examples = "hotfeed doctor\nhotfeed doctor --verify",
    .groups = {{"Options", options, 0}},
    .settings_size = sizeof(struct doctor_settings),
    .run = doctor_run,
};
