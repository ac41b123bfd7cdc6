#include "cli/drop_in/drop_in_flags.h"

#define TEXT(member) .is_stored = true, .field = offsetof(struct drop_in_request, member)
#define SWITCH(member) .is_switch = true, TEXT(member)

static const struct drop_in_flag llvm_profgen_flags[] = {
    {.name = "binary", TEXT(binary)},
    {.name = "debug-binary", TEXT(debug_binary)},
    {.name = "perfdata", TEXT(perf_data)},
    {.name = "pd", TEXT(perf_data)},
    {.name = "perfscript", TEXT(perf_script)},
    {.name = "ps", TEXT(perf_script)},
    {.name = "output", TEXT(output)},
    {.name = "o", TEXT(output)},
    {.name = "format", TEXT(format)},
    {.name = "perf-event", .is_list = true, TEXT(events)},
    {.name = "perf-events", .is_list = true, TEXT(event_lists)},
    {.name = "use-md5", SWITCH(md5)},
    {.name = "populate-profile-symbol-list", SWITCH(symbol_list)},
    {.name = "ignore-stack-samples", SWITCH(ignores_call_chains)},
    {.name = "gen-cs-nested-profile", SWITCH(nests_contexts)},
    {.name = "csspgo-preinliner", .is_switch = true, .only = "true"},
    {.name = "infer-missing-frames", .is_switch = true, .only = "true"},
    {.name = "kernel", .is_switch = true},
    {.name = "show-detailed-warning", .is_switch = true},
    {.name = "color", .is_switch = true},
    {0},
};

/* What create_llvm_prof and create_gcov share. */
static const struct drop_in_flag autofdo_flags[] = {
    {.name = "binary", TEXT(binary)},
    {.name = "profile", TEXT(perf_data)},
    {.name = "gcov", TEXT(output)},
    {.name = "profiler", .only = "perf"},
    {.name = "use_lbr", .is_switch = true},
    {.name = "logtostderr", .is_switch = true},
    {.name = "alsologtostderr", .is_switch = true},
    {0},
};

static const struct drop_in_flag create_llvm_prof_flags[] = {
    {.name = "out", TEXT(output)},
    {.name = "o", TEXT(output)},
    {.name = "format", TEXT(format)},
    {.name = "prof_sym_list", SWITCH(symbol_list)},
    {.name = "propeller_symorder", TEXT(symbol_order)},
    {.name = "propeller_output_module_name", .is_switch = true},
    {.name = "profiled_binary_name"},
    {.name = "ignore_build_id", .is_switch = true, .only = "false"},
    {0},
};

static const struct drop_in_flag create_gcov_flags[] = {
    {.name = "gcov_version", TEXT(gcov_version)},
    {0},
};

const struct drop_in_tool drop_in_tools[] = {
    {.name = "llvm-profgen",
     .flags = {llvm_profgen_flags},
     .defaults = {.format = "extbinary", .nests_contexts = true},
     .formats = (const char *const[]){"extbinary", "text", "binary", NULL},
     .output_flag = "--output",
     .keeps_raw_counts = true,
     .chooses_contexts = true,
     .example = "--binary=./app --perfdata=perf.data --output=app.prof"},
    {.name = "create_llvm_prof",
     .flags = {autofdo_flags, create_llvm_prof_flags},
     .defaults = {.binary = "a.out", .perf_data = "perf.data", .format = "text"},
     .formats = (const char *const[]){"text", "extbinary", "binary", "propeller", NULL},
     .output_flag = "--out",
     .takes_input_lists = true,
     .example = "--binary=./app --profile=perf.data --out=app.prof"},
    {.name = "create_gcov",
     .flags = {autofdo_flags, create_gcov_flags},
     .defaults = {.binary = "data.binary", .perf_data = "perf.data", .output = "fbdata.afdo", .format = "gcc"},
     .formats = (const char *const[]){"gcc", NULL},
     .output_flag = "--gcov",
     .takes_input_lists = true,
     .example = "--binary=./app --profile=perf.data --gcov=app.afdo"},
    {0},
};
