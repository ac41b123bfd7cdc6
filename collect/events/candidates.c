#include "collect/events/candidates.h"

#include "base/text.h"
#include "collect/events/branch_hardware.h"
#include "collect/events/encode.h"
#include "collect/events/groups.h"
#include "collect/events/refusal.h"
#include "collect/user_state.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    DEFAULT_FREQUENCY = 4000,
    DEFAULT_STACK_FREQUENCY = 999,  /* a copy of the stack fills a ring a thousand times as fast as an address */
    DEFAULT_BRANCH_PERIOD = 500009, /* a prime, so that it does not keep step with a loop */
};

struct planner {
    const struct machine *machine;
    const struct event_request *request;
    const struct parsed_request *parsed;
    struct plan_candidates *candidates;
    struct warnings *warnings;
};

/* What a sample holds and how often it is taken, where the event itself does not say. */
struct sampling {
    uint64_t branch_filter;
    uint64_t period;  /* 0 for a frequency */
    bool with_kernel; /* for an event of our own choice */
};

static uint64_t allowed_frequency(const struct planner *planner, uint64_t asked)
{
    uint64_t most = planner->machine->most_sample_rate ? planner->machine->most_sample_rate : UINT64_MAX;
    if (asked > most)
        warnings_add(planner->warnings,
                     error_detail(error_new("sampling at %s Hz, the kernel's limit, instead of %s Hz",
                                            text_of_count(most).text, text_of_count(asked).text),
                                  "The limit is the sysctl kernel.perf_event_max_sample_rate."));
    uint64_t usual = planner->request->copies_stacks && planner->request->stack_kib != 1 ? DEFAULT_STACK_FREQUENCY
                                                                                         : DEFAULT_FREQUENCY;
    return MIN_OF(asked ? asked : usual, most);
}

static bool is_precise(const struct machine *machine, const struct perf_event_attr *attr)
{
    return user_state_comes_late(attr) || event_find_ibs(machine, attr);
}

static void set_sampling(const struct planner *planner, struct sampling sampling, struct perf_event_attr *attr)
{
    const struct event_request *request = planner->request;
    if (!attr->sample_period) {
        attr->freq = !sampling.period;
        attr->sample_period = sampling.period ? sampling.period : request->frequency;
    }
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    /* Only with a frequency: given PERIOD, the kernel ignores the fixed period of a software event. */
    if (attr->freq) {
        attr->sample_freq = allowed_frequency(planner, attr->sample_freq);
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    }
    if (request->call_chains)
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (request->copies_stacks && !is_precise(planner->machine, attr))
        user_state_request(attr, request->stack_kib);
    if (request->data_addresses)
        attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    if (request->data_addresses && attr->type != PERF_TYPE_SOFTWARE)
        attr->sample_type |= PERF_SAMPLE_WEIGHT;
    /* New kernels refuse an ordinary user their part of a chain, even for an event that never fires there. */
    attr->exclude_callchain_kernel = request->call_chains && attr->exclude_kernel;
    if (!sampling.branch_filter)
        return;
    attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr->branch_sample_type = sampling.branch_filter;
    if (!(sampling.branch_filter & PERF_SAMPLE_BRANCH_PLM_ALL))
        attr->branch_sample_type |= (attr->exclude_user ? 0U : PERF_SAMPLE_BRANCH_USER) |
                                    (attr->exclude_kernel ? 0U : PERF_SAMPLE_BRANCH_KERNEL);
}

/* Valid until the next one is started. */
static struct event_plan *start_plan(const struct planner *planner, enum sample_source source)
{
    VECTOR_PUSH(&planner->candidates->plans, (struct event_plan){.source = source});
    return VECTOR_LAST(&planner->candidates->plans);
}

static struct error *add_spec(const struct planner *planner, struct event_spec spec, struct sampling sampling,
                              struct event_plan *plan)
{
    /* -j k would see little from an event that fires in user space only. */
    if ((sampling.branch_filter & PERF_SAMPLE_BRANCH_KERNEL) && !spec.modifiers.user && !spec.modifiers.kernel) {
        spec.modifiers.kernel = true;
        spec.modifiers.user = sampling.branch_filter & PERF_SAMPLE_BRANCH_USER;
    }
    size_t first = plan->events.count;
    TRY(event_spec_encode(planner->machine, &spec, plan));
    for (size_t i = first; i < plan->events.count; i++)
        set_sampling(planner, sampling, &plan->events.items[i].attr);
    return NULL;
}

/* Adds an event of our own choice, on one PMU or (NULL) on all, under a name that -e would take. */
static struct error *add_named(const struct planner *planner, const struct pmu *pmu, const char *name,
                               unsigned precision, struct sampling sampling, struct event_plan *plan)
{
    AUTO_FREE char *letters = string_format("%s%.*s", sampling.with_kernel ? "uk" : "", (int)precision, "ppp");
    AUTO_FREE char *text = pmu ? string_format("%s/%s/%s", pmu->name, name, letters)
                               : string_format("%s%s%s", name, *letters ? ":" : "", letters);
    struct event_term term = {.name = name};
    struct event_spec spec = {.text = text, .modifiers.precision = precision};
    spec.modifiers.user = spec.modifiers.kernel = sampling.with_kernel;
    if (pmu) {
        spec.pmu = pmu->name;
        spec.terms = (struct event_terms){&term, 1};
    } else {
        spec.name = name;
    }
    return add_spec(planner, spec, sampling, plan);
}

/* The highest precise_ip worth trying for cycles. */
static unsigned most_precision(const struct planner *planner)
{
    const struct machine *machine = planner->machine;
    if (planner->request->copies_stacks)
        return 0;
    if (machine->vendor == VENDOR_AMD)
        return machine_find_pmu(machine, "ibs_op") ? 2 : 0;
    unsigned most = machine->vendor == VENDOR_INTEL ? 3 : 0;
    VECTOR_EACH(pmu, &machine->pmus) {
        if (pmu->is_core)
            most = MIN_OF(most, pmu->most_precision);
    }
    return most;
}

static struct error *add_branch_events(const struct planner *planner, unsigned precision, struct event_plan *plan)
{
    const struct event_request *request = planner->request;
    struct sampling sampling = {
        .branch_filter = planner->parsed->branch_filter ? planner->parsed->branch_filter : PERF_SAMPLE_BRANCH_ANY,
        .period = request->period || request->frequency ? request->period : DEFAULT_BRANCH_PERIOD,
    };
    VECTOR_EACH(pmu, &planner->machine->pmus) {
        if (!pmu->is_core)
            continue;
        uint64_t code = branch_hardware_event(planner->machine, pmu);
        AUTO_FREE char *name = code ? string_format("r%" PRIx64, code) : string_copy("branches");
        TRY(add_named(planner, pmu, name, precision, sampling, plan));
    }
    return NULL;
}

/* The events that tell where time went are tried by rank, from the highest: cycles at each precision, then the clock.
 */
static struct error *add_time_event(const struct planner *planner, unsigned rank, struct sampling sampling,
                                    const char *beside, struct event_plan *plan)
{
    const char *name = rank ? "cycles" : "cpu-clock";
    unsigned precision = rank ? rank - 1 : 0;
    const char *precise = planner->machine->vendor == VENDOR_AMD ? "precise cycles (IBS)" : "precise cycles (PEBS)";
    snprintf(plan->description, sizeof plan->description, "%s%s%s", beside, *beside ? ", with " : "",
             precision ? precise : name);
    return add_named(planner, NULL, name, precision, sampling, plan);
}

static struct error *plan_hardware(const struct planner *planner)
{
    unsigned most = MIN_OF(most_precision(planner), 2);
    /* AMD hands a precise event to IBS, which has no branch stack. */
    unsigned branch_most = planner->machine->vendor == VENDOR_INTEL ? MIN_OF(most, 1) : 0;
    for (unsigned rank = most + 2; rank--;)
        for (unsigned precision = branch_most + 1; precision--;) {
            struct event_plan *plan = start_plan(planner, SOURCE_HARDWARE);
            TRY(add_branch_events(planner, precision, plan));
            /* -c counts branches, so time keeps its frequency. */
            TRY(add_time_event(planner, rank, (struct sampling){0}, branch_hardware_name(planner->machine), plan));
        }
    return NULL;
}

static struct error *plan_timer(const struct planner *planner)
{
    for (unsigned rank = planner->machine->core_pmu_count ? most_precision(planner) + 2 : 1; rank--;)
        /* Stacks go on into the kernel, where that is allowed. */
        for (unsigned levels = planner->request->copies_stacks && planner->request->call_chains ? 2 : 1; levels--;) {
            struct sampling sampling = {.period = planner->request->period, .with_kernel = levels};
            TRY(add_time_event(planner, rank, sampling, "", start_plan(planner, SOURCE_TIMER)));
        }
    return NULL;
}

/* The events of -e, with `precision` for those marked P. */
static struct error *plan_given_at(const struct planner *planner, unsigned precision, bool splits_groups)
{
    const struct event_request *request = planner->request;
    struct sampling sampling = {.branch_filter = planner->parsed->branch_filter, .period = request->period};
    if (sampling.branch_filter && planner->machine->has_brs && !request->period && !request->frequency)
        sampling.period = DEFAULT_BRANCH_PERIOD;

    struct event_plan *plan = start_plan(planner, sampling.branch_filter ? SOURCE_HARDWARE : SOURCE_TIMER);
    CLEANUP(buffer_deinit) struct buffer description = {0};
    if (sampling.branch_filter)
        buffer_format(&description, "%s on ", branch_hardware_name(planner->machine));
    VECTOR_EACH(given, &planner->parsed->specs) {
        struct event_spec spec = *given;
        if (spec.modifiers.most_precise)
            spec.modifiers.precision = precision;
        spec.group = splits_groups ? 0 : spec.group;
        buffer_format(&description, "%s%s", plan->events.count ? ", " : "", spec.text);
        TRY(add_spec(planner, spec, sampling, plan));
    }
    snprintf(plan->description, sizeof plan->description, "%s", buffer_as_string(&description));
    if (splits_groups)
        snprintf(plan->passed_over, sizeof plan->passed_over, "the kernel refuses a group, so no events are grouped");
    return groups_complete(planner->machine, plan);
}

static void warn_of_frame_pointers(const struct planner *planner, const struct event_plan *plan)
{
    VECTOR_EACH(event, &plan->events) {
        if (planner->request->copies_stacks && is_precise(planner->machine, &event->attr))
            warnings_add(planner->warnings,
                         error_detail(error_new("the call stacks of %s need frame pointers", event->name),
                                      "A precise sample's stack is copied too late to be unwound. Use an event that is "
                                      "not precise, or build with -fno-omit-frame-pointer."));
    }
}

static struct error *plan_given(const struct planner *planner)
{
    bool flexible = false, has_groups = false;
    VECTOR_EACH(spec, &planner->parsed->specs) {
        flexible |= spec->modifiers.most_precise;
        has_groups |= spec->group != 0;
    }
    /* P is the most that works, and stacks work with none. Data addresses need some. */
    flexible &= !planner->request->copies_stacks || planner->request->data_addresses;
    for (int splits_groups = 0; splits_groups <= has_groups; splits_groups++)
        for (unsigned precision = flexible ? 4 : 1; precision--;)
            TRY(plan_given_at(planner, precision, splits_groups));
    warn_of_frame_pointers(planner, planner->candidates->plans.items);
    return NULL;
}

struct error *plan_candidates_list(const struct machine *machine, const struct event_request *request,
                                   struct plan_candidates *candidates, struct warnings *warnings)
{
    *candidates = (struct plan_candidates){0};
    CLEANUP(parsed_request_deinit) struct parsed_request parsed;
    TRY(event_request_parse(request, &parsed));
    const struct planner planner = {machine, request, &parsed, candidates, warnings};
    if (parsed.specs.count)
        return plan_given(&planner);

    bool may_have_branches = !branch_hardware_absence(machine);
    if (parsed.branch_filter)
        return may_have_branches ? plan_hardware(&planner) : refusal_explain_no_branches(machine);
    if (request->source == CHOOSE_AUTO && may_have_branches)
        TRY(plan_hardware(&planner));
    return plan_timer(&planner);
}

void plan_candidates_deinit(struct plan_candidates *candidates)
{
    VECTOR_EACH(plan, &candidates->plans)
        event_plan_deinit(plan);
    VECTOR_DEINIT(&candidates->plans);
}
