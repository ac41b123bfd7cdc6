#include "collect/events/branch_hardware.h"

#include <string.h>

enum {
    INTEL_CORE_NEAR_TAKEN = 0x20c4,
    INTEL_ATOM_NEAR_TAKEN = 0xc0c4,
    INTEL_ATOM_TAKEN_CONDITIONAL = 0xfec4,
    INTEL_NEHALEM_EXECUTED_TAKEN = 0x4088,
    AMD_RETIRED_TAKEN = 0xc4,
    ARM_RETIRED = 0x21,
};

/* Models of family 6. Any other from Sandy Bridge on has big cores. */
static const struct {
    uint64_t event;
    uint8_t models[16]; /* ends with 0 */
} intel_exceptions[] = {
    /* Nehalem, Westmere */
    {INTEL_NEHALEM_EXECUTED_TAKEN, {0x1a, 0x1e, 0x1f, 0x2e, 0x25, 0x2c, 0x2f}},
    /* Silvermont, Airmont, Xeon Phi, Goldmont, Tremont */
    {INTEL_ATOM_TAKEN_CONDITIONAL,
     {0x37, 0x4a, 0x4d, 0x5a, 0x5d, 0x4c, 0x75, 0x57, 0x85, 0x5c, 0x5f, 0x7a, 0x86, 0x96, 0x9c}},
    /* E-cores alone: Alder Lake-N, Sierra Forest, Grand Ridge */
    {INTEL_ATOM_NEAR_TAKEN, {0xbe, 0xaf, 0xb6}},
    /* No code is known for Saltwell and Lakefield, or for what came after Lunar Lake and Arrow Lake. */
    {0, {0x35, 0x36, 0x8a, 0xcc, 0xd5, 0xdd}},
};

static uint64_t intel_event(const struct machine *machine, const struct pmu *pmu)
{
    const unsigned sandy_bridge = 0x2a;
    if (machine->family != 6)
        return 0;
    for (size_t i = 0; i < COUNT_OF(intel_exceptions); i++)
        for (const uint8_t *model = intel_exceptions[i].models; *model; model++)
            if (*model == machine->model)
                return intel_exceptions[i].event;
    if (!strcmp(pmu->name, "cpu_atom") || !strcmp(pmu->name, "cpu_lowpower"))
        return INTEL_ATOM_NEAR_TAKEN;
    return machine->model >= sandy_bridge ? INTEL_CORE_NEAR_TAKEN : 0;
}

uint64_t branch_hardware_event(const struct machine *machine, const struct pmu *pmu)
{
    switch (machine->vendor) {
    case VENDOR_INTEL:
        return intel_event(machine, pmu);
    case VENDOR_AMD:
        return AMD_RETIRED_TAKEN;
    case VENDOR_ARM:
        return ARM_RETIRED;
    default:
        return 0;
    }
}

const char *branch_hardware_name(const struct machine *machine)
{
    switch (machine->vendor) {
    case VENDOR_INTEL:
        return "Intel LBR";
    case VENDOR_AMD:
        return machine->has_brs ? "AMD BRS" : "AMD LbrExtV2";
    case VENDOR_ARM:
        return "Arm BRBE";
    default:
        return "branch stacks";
    }
}

const char *branch_hardware_absence(const struct machine *machine)
{
    if (!machine->core_pmu_count)
        return machine->is_virtual ? "this virtual machine has no PMU" : "the kernel shows no PMU for this CPU";
    if (machine->vendor == VENDOR_AMD && !machine->has_brs && !machine->has_lbr_v2)
        return machine->is_virtual ? "this virtual machine has neither BRS nor LbrExtV2"
                                   : "the kernel shows neither BRS nor LbrExtV2 on this CPU";
    return NULL;
}
