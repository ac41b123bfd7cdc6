#include "collect/events/encode.h"

#include "base/buffer.h"
#include "collect/events/names.h"

#include <stdio.h>
#include <string.h>

static __u64 *find_config(struct perf_event_attr *attr, const char *name, size_t length)
{
    static const char *const names[] = {"config", "config1", "config2"};
    __u64 *fields[] = {&attr->config, &attr->config1, &attr->config2};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && !strncmp(name, names[i], length))
            return fields[i];
    return NULL;
}

/* Spreads the value over the bits that a format such as "config:0-7,32-35" lists. */
static struct error *set_bits(struct perf_event_attr *attr, const char *term, const char *format, uint64_t value)
{
    const char *at = format + strcspn(format, ":");
    __u64 *field = find_config(attr, format, (size_t)(at - format));
    if (!field || !*at)
        return error_new("term '%s' has the unsupported format '%s'", term, format);
    do {
        char *end;
        unsigned long first = strtoul(at + 1, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (unsigned long bit = first; bit <= last && bit < 64; bit++, value >>= 1)
            *field = (*field & ~(1ULL << bit)) | (value & 1) << bit;
        at = end;
    } while (*at == ',');
    return value ? error_new("the value of '%s' does not fit in %s", term, format) : NULL;
}

static struct error *explain_unknown_term(const struct pmu *pmu, const char *name)
{
    CLEANUP(buffer_deinit) struct buffer known = {0};
    VECTOR_EACH(format, &pmu->formats)
        buffer_format(&known, "%s, ", format->name);
    return error_detail(error_new("PMU %s has no term '%s'", pmu->name, name),
                        "It takes: %sconfig, config1, config2, period, freq, name.", buffer_as_string(&known));
}

static struct error *set_term(const struct pmu *pmu, const struct event_term *term, struct perf_event_attr *attr)
{
    uint64_t value = 1;
    if (term->value && !event_number_parse(term->value, &value))
        return error_new("the value of '%s' is not a number", term->name);
    const char *format = pmu_files_find(&pmu->formats, term->name);
    __u64 *config = find_config(attr, term->name, strlen(term->name));
    if (config) {
        *config = value;
    } else if (!strcmp(term->name, "period") || !strcmp(term->name, "freq")) {
        attr->freq = value && !strcmp(term->name, "freq");
        attr->sample_period = value;
    } else {
        return format ? set_bits(attr, term->name, format, value) : explain_unknown_term(pmu, term->name);
    }
    return NULL;
}

static struct error *set_sysfs_event(const struct pmu *pmu, const char *definition, struct perf_event_attr *attr)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct event_terms terms;
    TRY(event_terms_parse(definition, &arena, &terms));
    VECTOR_EACH(term, &terms) {
        /* A question mark leaves the value to the user. */
        if (!term->value || strcmp(term->value, "?") != 0)
            TRY(set_term(pmu, term, attr));
    }
    return NULL;
}

static bool is_generic_hardware(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* A term without a value is a flag, or else names an event. */
static struct error *set_word(const struct pmu *pmu, const struct event_term *term, struct perf_event_attr *attr)
{
    const char *definition = pmu_files_find(&pmu->events, term->name);
    uint64_t config;
    if (definition)
        return set_sysfs_event(pmu, definition, attr);
    if (event_raw_parse(term->name, &config)) {
        attr->config = config;
        return NULL;
    }
    if (!pmu->is_core || pmu_files_find(&pmu->formats, term->name))
        return set_term(pmu, term, attr);
    if (event_name_find_generic(term->name, attr))
        return NULL;

    struct perf_event_attr native = {0};
    TRY(event_name_find_native(term->name, &native));
    if (native.type != pmu->type)
        return error_new("%s is not an event of PMU %s", term->name, pmu->name);
    attr->config |= native.config;
    attr->config1 |= native.config1;
    return NULL;
}

const struct pmu *event_find_ibs(const struct machine *machine, const struct perf_event_attr *attr)
{
    const struct pmu *ibs = machine_find_pmu(machine, "ibs_fetch");
    if (!ibs || ibs->type != attr->type)
        ibs = machine_find_pmu(machine, "ibs_op");
    bool handed_over = attr->precise_ip && (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_RAW);
    return ibs && (attr->type == ibs->type || handed_over) ? ibs : NULL;
}

/* IBS cannot tell privilege levels apart, but newer kernels filter for it. */
static struct error *adapt_to_ibs(const struct machine *machine, bool levels_given, struct perf_event_attr *attr)
{
    const struct pmu *ibs = event_find_ibs(machine, attr);
    if (!ibs)
        return NULL;
    attr->exclude_guest = 0;
    const char *filter = pmu_files_find(&ibs->formats, "swfilt");
    if (filter)
        return set_bits(attr, "swfilt", filter, 1);
    if (!levels_given)
        attr->exclude_kernel = attr->exclude_hv = 0;
    return NULL;
}

static struct error *apply_modifiers(const struct machine *machine, const struct event_modifiers *modifiers,
                                     struct perf_event_attr *attr)
{
    bool levels_given = modifiers->user || modifiers->kernel || modifiers->hypervisor;
    if (levels_given) {
        attr->exclude_user = !modifiers->user;
        attr->exclude_kernel = !modifiers->kernel;
        attr->exclude_hv = !modifiers->hypervisor;
    }
    attr->exclude_guest = !modifiers->guest;
    attr->exclude_host = modifiers->guest && !modifiers->host;
    attr->pinned |= modifiers->pinned;
    attr->exclude_idle |= modifiers->not_idle;
    if (modifiers->precision)
        attr->precise_ip = modifiers->precision & 3;
    return adapt_to_ibs(machine, levels_given, attr);
}

/* `pmu` is NULL for an event that no one PMU owns. */
static struct error *add_event(const struct machine *machine, const struct event_spec *spec, const struct pmu *pmu,
                               struct perf_event_attr attr, struct event_plan *plan)
{
    struct planned_event event = {.attr = attr, .group = spec->group};
    event.attr.size = sizeof attr;
    TRY(apply_modifiers(machine, &spec->modifiers, &event.attr));
    snprintf(event.name, sizeof event.name, "%s", spec->text);
    if (pmu && pmu->is_core && machine->core_pmu_count > 1) {
        event.some_cpus = true;
        event.cpus = pmu->cpus;
        if (is_generic_hardware(&attr))
            event.attr.config |= (uint64_t)pmu->type << 32;
        if (spec->name) {
            const char *modifiers = spec->text + strlen(spec->name);
            snprintf(event.name, sizeof event.name, "%s/%s/%s", pmu->name, spec->name, modifiers + (*modifiers == ':'));
        }
    }
    VECTOR_EACH(term, &spec->terms) {
        if (term->value && !strcmp(term->name, "name"))
            snprintf(event.name, sizeof event.name, "%s", term->value);
    }
    VECTOR_PUSH(&plan->events, event);
    return NULL;
}

static struct perf_event_attr user_space_attr(uint32_t type)
{
    return (struct perf_event_attr){.type = type, .exclude_kernel = 1, .exclude_hv = 1};
}

static struct error *explain_unknown_pmu(const struct machine *machine, const char *name)
{
    CLEANUP(buffer_deinit) struct buffer known = {0};
    VECTOR_EACH(pmu, &machine->pmus)
        buffer_format(&known, "%s%s", known.count ? ", " : "", pmu->name);
    return error_detail(error_new("this machine has no PMU named '%s' that can sample", name), "It has: %s.",
                        known.count ? buffer_as_string(&known) : "none");
}

static struct error *encode_terms(const struct machine *machine, const struct event_spec *spec, struct event_plan *plan)
{
    const struct pmu *pmu = machine_find_pmu(machine, spec->pmu);
    if (!pmu)
        return explain_unknown_pmu(machine, spec->pmu);
    struct perf_event_attr attr = user_space_attr(pmu->type);
    /* Values come second, so that they override those of a named event wherever they stand. */
    VECTOR_EACH(term, &spec->terms) {
        if (!term->value)
            TRY(set_word(pmu, term, &attr));
    }
    VECTOR_EACH(term, &spec->terms) {
        if (term->value && strcmp(term->name, "name") != 0)
            TRY(set_term(pmu, term, &attr));
    }
    return add_event(machine, spec, pmu, attr, plan);
}

static struct error *add_on_every_core(const struct machine *machine, const struct event_spec *spec,
                                       struct perf_event_attr attr, struct event_plan *plan)
{
    if (attr.type == PERF_TYPE_SOFTWARE || machine->core_pmu_count < 2)
        return add_event(machine, spec, NULL, attr, plan);
    VECTOR_EACH(pmu, &machine->pmus) {
        if (!pmu->is_core)
            continue;
        if (!is_generic_hardware(&attr))
            attr.type = pmu->type;
        TRY(add_event(machine, spec, pmu, attr, plan));
    }
    return NULL;
}

static struct error *encode_native(const struct machine *machine, const struct event_spec *spec,
                                   struct event_plan *plan)
{
    struct perf_event_attr attr = {0};
    TRY(event_name_find_native(spec->name, &attr));
    if (is_generic_hardware(&attr))
        return add_on_every_core(machine, spec, attr, plan);
    return add_event(machine, spec, machine_find_pmu_of_type(machine, attr.type), attr, plan);
}

static struct error *encode_name(const struct machine *machine, const struct event_spec *spec, struct event_plan *plan)
{
    struct perf_event_attr attr = user_space_attr(PERF_TYPE_RAW);
    uint64_t config = 0;
    if (event_name_find_generic(spec->name, &attr))
        return add_on_every_core(machine, spec, attr, plan);
    if (event_raw_parse(spec->name, &config)) {
        attr.config = config;
        return add_on_every_core(machine, spec, attr, plan);
    }
    size_t count_before = plan->events.count;
    VECTOR_EACH(pmu, &machine->pmus) {
        const char *definition = pmu_files_find(&pmu->events, spec->name);
        if (!definition)
            continue;
        attr = user_space_attr(pmu->type);
        TRY(set_sysfs_event(pmu, definition, &attr));
        TRY(add_event(machine, spec, pmu, attr, plan));
    }
    return plan->events.count > count_before ? NULL : encode_native(machine, spec, plan);
}

struct error *event_spec_encode(const struct machine *machine, const struct event_spec *spec, struct event_plan *plan)
{
    return error_context(spec->pmu ? encode_terms(machine, spec, plan) : encode_name(machine, spec, plan), "event %s",
                         spec->text);
}
