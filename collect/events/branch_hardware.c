#include "collect/events/branch_hardware.h"

#include <string.h>

enum {
    INTEL_CORE_NEAR_TAKEN = 0x20c4,
    INTEL_ATOM_NEAR_TAKEN = 0xc0c4,
    INTEL_UNIFIED_NEAR_TAKEN = 0xfbc4, /* on both kinds of core */
    INTEL_ATOM_TAKEN_CONDITIONAL = 0xfec4,
    INTEL_NEHALEM_EXECUTED_TAKEN = 0x4088,
    AMD_RETIRED_TAKEN = 0xc4,
    ARM_RETIRED = 0x21,
};

/* Models of family 6, as intel/perfmon lists them. Codes change their meaning, so an unknown model gets none. */
static const struct {
    uint64_t event;
    uint8_t models[24]; /* ends with 0 */
} intel_models[] = {
    /* Sandy Bridge to Comet Lake */
    {INTEL_CORE_NEAR_TAKEN,
     {0x2a, 0x2d, 0x3a, 0x3e, 0x3c, 0x45, 0x46, 0x3f, 0x3d, 0x47, 0x4f, 0x56, 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6,
      0x55}},
    /* Ice Lake to Granite Rapids */
    {INTEL_CORE_NEAR_TAKEN, {0x7d, 0x7e, 0x6a, 0x6c, 0xa7, 0x8c, 0x8d, 0x8f, 0xcf, 0xad, 0xae}},
    /* The big cores of Alder Lake to Arrow Lake */
    {INTEL_CORE_NEAR_TAKEN, {0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac, 0xb5, 0xbd, 0xc5, 0xc6}},
    /* Panther Lake, Clearwater Forest */
    {INTEL_UNIFIED_NEAR_TAKEN, {0xcc, 0xd5, 0xe5, 0xdd}},
    /* Nehalem, Westmere */
    {INTEL_NEHALEM_EXECUTED_TAKEN, {0x1a, 0x1e, 0x1f, 0x2e, 0x25, 0x2c, 0x2f}},
    /* Silvermont, Airmont, Xeon Phi, Goldmont, Tremont */
    {INTEL_ATOM_TAKEN_CONDITIONAL,
     {0x37, 0x4a, 0x4d, 0x5a, 0x5d, 0x4c, 0x75, 0x57, 0x85, 0x5c, 0x5f, 0x7a, 0x86, 0x96, 0x9c}},
    /* E-cores alone: Alder Lake-N, Sierra Forest, Grand Ridge */
    {INTEL_ATOM_NEAR_TAKEN, {0xbe, 0xaf, 0xb6}},
};

static uint64_t intel_event(const struct machine *machine, const struct pmu *pmu)
{
    bool is_small = !strcmp(pmu->name, "cpu_atom") || !strcmp(pmu->name, "cpu_lowpower");
    for (size_t i = 0; i < COUNT_OF(intel_models) && machine->family == 6; i++) {
        uint64_t event = intel_models[i].event;
        for (const uint8_t *model = intel_models[i].models; *model; model++)
            if (*model == machine->model)
                return is_small && event == INTEL_CORE_NEAR_TAKEN ? INTEL_ATOM_NEAR_TAKEN : event;
    }
    return 0;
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
