/* hotfeed record */
#include "cli/shared/training.h"

struct record_settings {
    const char *output;
    bool is_training;
    struct recorder_settings recorder;
};

#define FIELD(name) offsetof(struct record_settings, name)

static const struct command_option output_options[] = {
    OPTION("output", "FILE", OPTION_TEXT, output,
           "Where to write (default perf.data); an earlier file becomes FILE.old.", .letter = 'o'),
    FLAG("training", is_training,
         "Sample as densely as 'profile' does with a command: --overhead is " TRAINING_OVERHEAD_TEXT " by default."),
    {0},
};

static int run_record(void *untyped_settings, string_list command)
{
    struct record_settings *settings = untyped_settings;
    if (settings->is_training)
        training_set_defaults(&settings->recorder);
    TRY_USAGE(recorder_check(&settings->recorder, command));
    return recorder_run(&settings->recorder, command, settings->output ? settings->output : "perf.data", false).status;
}

const struct command record_command = {
    .name = "record",
    .summary = "Sample a program into a perf.data file",
    .usage = "[OPTIONS] -- COMMAND [ARGUMENT...]\n"
             "[OPTIONS] (-p PID,... | -a | -C LIST | --cgroup PATH) [-- COMMAND...]",
    .description = "Runs a command, or attaches to what already runs, and samples it with its threads and children. "
                   "Beside -p, -a, -C or --cgroup, a command only sets how long to record. Ctrl-C, SIGTERM and "
                   "--duration are normal ends, and leave a complete file.\n"
                   "The exit status is the command's own, 125 if recording fails, and 126 or 127 if the command "
                   "cannot run.",
    .examples = "hotfeed record -o app.data -- ./app typical-input\n"
                "hotfeed record -p 4711 --duration 30",
    .groups = {{"Options", output_options, 0}, {"Recording", recorder_options, FIELD(recorder)}},
    .settings_size = sizeof(struct record_settings),
    .runs_program = true,
    .run = run_record,
};
