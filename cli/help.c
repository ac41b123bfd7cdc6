#include "cli/help.h"

#include <string.h>

enum {
    PAGE_WIDTH = 80,
    HELP_COLUMN = 28
};

/* Starts where the line already has `indent` columns. */
static void print_wrapped(const char *text, int indent)
{
    for (int column = indent; *text;) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > PAGE_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            column = printf("\n%*s", indent, "") - 1;
        text += *text != 0;
    }
    putchar('\n');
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
    print_wrapped(option->help, HELP_COLUMN);
}

/* Prints the first line of text, and returns the rest. */
static const char *print_first_line(const char *text)
{
    size_t length = strcspn(text, "\n");
    printf("%.*s\n", (int)length, text);
    return text + length + (text[length] != 0);
}

void help_print_command(const struct command *command)
{
    const char *form = command->usage;
    do {
        printf("%s hotfeed %s%s", form == command->usage ? "Usage:" : "      ", command->name, *form ? " " : "");
        form = print_first_line(form);
    } while (*form);
    putchar('\n');
    print_wrapped(command->description, 0);
    for (size_t i = 0; i < MOST_OPTION_GROUPS && command->groups[i].options; i++) {
        if (command->groups[i].title)
            printf("\n%s:\n", command->groups[i].title);
        for (const struct command_option *option = command->groups[i].options; option->help; option++)
            print_option(option);
    }
    printf("\nExamples:\n");
    for (const char *line = command->examples; *line; line = print_first_line(line))
        printf("  ");
}

void help_print_overview(FILE *stream)
{
    fputs("Usage: hotfeed COMMAND [OPTION]...\n\n"
          "Samples a running program and writes the profile that a compiler needs to make\n"
          "it faster.\n\nCommands:\n",
          stream);
    for (const struct command *const *command = all_commands; *command; command++)
        fprintf(stream, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\nExample:\n"
          "  clang -O2 $(hotfeed flags --compiler clang) app.c -o app\n"
          "  hotfeed profile -o app.prof -- ./app typical-input\n"
          "  clang -O2 $(hotfeed flags --compiler clang --use app.prof) app.c -o app\n\n"
          "llvm-profgen, create_llvm_prof and create_gcov are commands too, with those\n"
          "tools' flags.\n"
          "'hotfeed COMMAND --help' describes a command; --version prints the version.\n",
          stream);
}
