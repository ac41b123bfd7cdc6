/* hotfeed.1, in the macros of man(7). */
#include "base/version.h"
#include "cli/frame/help.h"
#include "cli/generate/generate.h"

static const char ending[] = {
#include "cli/generate/manual_end.man.inc"
};

/* roff would turn these into typographic characters, which no shell takes back. */
static const char *const escapes[] = {['"'] = "\\(dq", ['\''] = "\\(aq", ['-'] = "\\-",  ['\\'] = "\\e",
                                      ['^'] = "\\(ha", ['`'] = "\\(ga",  ['~'] = "\\(ti"};

/* Appends the first line of text, and returns the rest. */
static const char *append_line(struct buffer *out, const char *text)
{
    if (*text == '.')
        buffer_text(out, "\\&");
    for (; *text && *text != '\n'; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < COUNT_OF(escapes) && escapes[byte])
            buffer_text(out, escapes[byte]);
        else
            buffer_format(out, "%c", *text);
    }
    buffer_text(out, "\n");
    return text + (*text != 0);
}

static void append_paragraphs(struct buffer *out, const char *text)
{
    while (*text) {
        if (*text == '\n')
            buffer_text(out, ".sp\n");
        text = *text == '\n' ? text + 1 : append_line(out, text);
    }
}

static void append_examples(struct buffer *out, const char *lines)
{
    buffer_text(out, ".PP\n.RS 2\n.EX\n");
    while (*lines)
        lines = append_line(out, lines);
    buffer_text(out, ".EE\n.RE\n");
}

static void append_item(struct buffer *out, const char *name, const char *value, const char *help)
{
    buffer_text(out, ".TP\n\\fB");
    append_line(out, name);
    out->count--;
    buffer_format(out, "\\fR%s%s%s\n", value ? " \\fI" : "", value ? value : "", value ? "\\fR" : "");
    append_paragraphs(out, help);
}

static void append_group(struct buffer *out, const struct option_group *group)
{
    if (group->title)
        buffer_format(out, ".PP\n%s:\n", group->title);
    for (const struct command_option *option = group->options; option->help; option++) {
        CLEANUP(buffer_deinit) struct buffer names = {0};
        if (option->letter)
            buffer_format(&names, "-%c%s", option->letter, option->name ? ", " : "");
        if (option->name)
            buffer_format(&names, "--%s", option->name);
        append_item(out, buffer_as_string(&names), option->type == OPTION_FLAG ? NULL : option->value, option->help);
    }
}

static void append_command(struct buffer *out, const struct command *command)
{
    buffer_format(out, ".SS \"hotfeed %s\"\n", command->name);
    const char *form = command->usage;
    do {
        buffer_format(out, "%s.B hotfeed %s\n", form == command->usage ? "" : ".br\n", command->name);
        form = *form ? append_line(out, form) : form;
    } while (*form);
    buffer_text(out, ".PP\n");
    append_paragraphs(out, command->description);
    for (const struct command_action *action = command->actions; action && action->name; action++)
        append_item(out, action->name, NULL, action->help);
    for (size_t i = 0; i < MOST_OPTION_GROUPS && command->groups[i].options; i++)
        append_group(out, &command->groups[i]);
    buffer_text(out, ".PP\nExamples:\n");
    append_examples(out, command->examples);
}

void generate_manual(struct buffer *out, const char *date)
{
    /* A hyphen at the end of a line would look like part of an option. */
    buffer_format(out,
                  ".TH HOTFEED 1 %s \"hotfeed %s\" \"User Commands\"\n.nr HY 0\n.ds AD l\n.nh\n.ad l\n"
                  ".SH NAME\nhotfeed \\- sampling profiler for profile-guided optimization\n"
                  ".SH SYNOPSIS\n.B hotfeed\nCOMMAND [OPTION]...\n.br\n.B hotfeed \\-\\-help\n[COMMAND]\n.br\n"
                  ".B hotfeed \\-\\-version\n.SH DESCRIPTION\n",
                  date, hotfeed_version);
    append_paragraphs(out, help_purpose);
    append_examples(out, help_main_job);
    buffer_text(out, ".SH COMMANDS\n");
    for (const struct command *const *command = all_commands; *command; command++)
        append_item(out, (*command)->name, NULL, (*command)->summary);
    for (const struct command *const *command = all_commands; *command; command++)
        append_command(out, *command);
    buffer_text(out, ending);
}
