/* The commands, in the order that --help lists them. */
#include "cli/frame/command.h"

extern const struct command agent_command;
extern const struct command annotate_command;
extern const struct command check_command;
extern const struct command convert_command;
extern const struct command diff_command;
extern const struct command doctor_command;
extern const struct command flags_command;
extern const struct command flame_command;
extern const struct command inspect_command;
extern const struct command merge_command;
extern const struct command optimize_command;
extern const struct command profile_command;
extern const struct command pull_command;
extern const struct command record_command;
extern const struct command report_command;
extern const struct command store_command;
extern const struct command view_command;

const struct command *const all_commands[] = {
    // clang-format off
    &optimize_command,
    &profile_command,
    &record_command,
    &convert_command,
    &merge_command,
    &flags_command,
    &check_command,
    &inspect_command,
    &view_command,
    &annotate_command,
    &report_command,
    &flame_command,
    &diff_command,
    &agent_command,
    &pull_command,
    &store_command,
    &doctor_command,
    NULL,
    // clang-format on
};
