#include "cli/frame/command.h"

#include "cli/frame/help.h"
#include "cli/frame/options.h"
#include "cli/frame/print.h"

static const struct command *running;

int command_usage_error(struct error *error)
{
    error_detail(error, "See 'hotfeed %s%s--help'.", running ? running->name : "", running ? " " : "");
    return print_failure(error, STATUS_USAGE);
}

int command_failure_status(void)
{
    return running && running->runs_program ? STATUS_OWN_FAILURE : STATUS_FAILURE;
}

int command_end(struct error *error, struct warnings *warnings)
{
    if (warnings)
        print_warnings(warnings);
    return error ? print_failure(error, command_failure_status()) : STATUS_SUCCESS;
}

bool command_option_fits(const struct command_option *option, size_t action)
{
    return !option->actions || (option->actions >> action & 1);
}

int command_main(const struct command *command, char *const *arguments)
{
    running = command;
    AUTO_FREE void *settings = command->defaults ? memory_copy(command->defaults, command->settings_size)
                                                 : memory_zeroed(1, command->settings_size);
    string_list operands = {0};
    bool wants_help = false;
    struct error *error = options_parse(command, arguments, settings, &operands, &wants_help);
    int status = STATUS_SUCCESS;
    if (error)
        status = command_usage_error(error);
    else if (wants_help)
        help_print_command(command);
    else
        status = command->run(settings, operands);
    options_release(command, settings);
    VECTOR_DEINIT(&operands);
    return status;
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}
