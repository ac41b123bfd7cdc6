#include "cli/frame/help.h"

#include <string.h>

enum {
    PAGE_WIDTH = 80,
    HELP_COLUMN = 28
};

const char help_purpose[] = "Samples a running program and writes the profile that a compiler needs to make it faster.";
const char help_main_job[] = "clang -O2 $(hotfeed flags --compiler clang) app.c -o app\n"
                             "hotfeed profile -o app.prof -- ./app typical-input\n"
                             "clang -O2 $(hotfeed flags --compiler clang --use app.prof) app.c -o app";

/* Starts where the line already has `indent` columns. */
static void print_wrapped(FILE *stream, const char *text, int indent)
{
    for (int column = indent; *text;) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > PAGE_WIDTH)
            column = fprintf(stream, "\n%*s", indent, "") - 1;
        column += fprintf(stream, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            column = fprintf(stream, "\n%*s", indent, "") - 1;
        text += *text != 0;
    }
    fputc('\n', stream);
}

static void print_option(const struct command_option *option)
{
    int column = option->letter ? printf("  -%c%s", option->letter, option->name ? ", " : "") : printf("      ");
    if (option->name)
        column += printf("--%s", option->name);
    if (option->type != OPTION_FLAG)
        column += printf(" %s", option->value);
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    printf("%*s", HELP_COLUMN - column, "");
    print_wrapped(stdout, option->help, HELP_COLUMN);
}

/* Prints the first line of text, and returns the rest. */
static const char *print_first_line(FILE *stream, const char *text)
{
    size_t length = strcspn(text, "\n");
    fprintf(stream, "%.*s\n", (int)length, text);
    return text + length + (text[length] != 0);
}

static void print_examples(FILE *stream, const char *lines)
{
    for (const char *line = lines; *line; line = print_first_line(stream, line))
        fputs("  ", stream);
}

void help_print_command(const struct command *command)
{
    const char *form = command->usage;
    do {
        printf("%s hotfeed %s%s", form == command->usage ? "Usage:" : "      ", command->name, *form ? " " : "");
        form = print_first_line(stdout, form);
    } while (*form);
    putchar('\n');
    print_wrapped(stdout, command->description, 0);
    for (const struct command_action *action = command->actions; action && action->name; action++) {
        printf("%s  %-*s", action == command->actions ? "\nActions:\n" : "", HELP_COLUMN - 2, action->name);
        print_wrapped(stdout, action->help, HELP_COLUMN);
    }
    for (size_t i = 0; i < MOST_OPTION_GROUPS && command->groups[i].options; i++) {
        if (command->groups[i].title)
            printf("\n%s:\n", command->groups[i].title);
        for (const struct command_option *option = command->groups[i].options; option->help; option++)
            print_option(option);
    }
    printf("\nExamples:\n");
    print_examples(stdout, command->examples);
}

void help_print_overview(FILE *stream)
{
    fputs("Usage: hotfeed COMMAND [OPTION]...\n\n", stream);
    print_wrapped(stream, help_purpose, 0);
    fputs("\nCommands:\n", stream);
    for (const struct command *const *command = all_commands; *command; command++)
        fprintf(stream, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\nExample:\n", stream);
    print_examples(stream, help_main_job);
    fputs("\nllvm-profgen, create_llvm_prof and create_gcov are commands too, with those\n"
          "tools' flags.\n"
          "'hotfeed COMMAND --help' describes a command; --version prints the version.\n",
          stream);
}
