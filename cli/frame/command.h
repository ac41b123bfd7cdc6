/* A command is a table: the parser, --help, the manual page and the completions all read it. */
#pragma once

#include "base/error.h"

enum exit_status {
    STATUS_SUCCESS = 0,
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2,
    STATUS_GATE_NOT_MET = 3,
    /* For commands that pass on another program's status. */
    STATUS_OWN_FAILURE = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

/* Each names the type of the field that it fills. A field stays zero unless its option is given. */
enum option_type {
    OPTION_FLAG,         /* bool */
    OPTION_TEXT,         /* const char * */
    OPTION_LIST,         /* string_list; may be repeated */
    OPTION_COUNT,        /* uint64_t, from least to most */
    OPTION_NUMBER,       /* double, from least to most */
    OPTION_DURATION,     /* double: seconds, or a number with us, ms, s, m, h or d; from least to most */
    OPTION_MILLISECONDS, /* the same in milliseconds */
    OPTION_CHOICE,       /* an enum: the position in choices */
};

/* A table of these ends with one that has no help. */
struct command_option {
    const char *name; /* without dashes */
    char letter;      /* or 0 */
    enum option_type type;
    size_t field;      /* offset in the group's struct */
    const char *value; /* as in "FILE" */
    const char *help;
    double least, most;         /* most: 0 for no limit */
    const char *const *choices; /* ends with NULL */
    unsigned actions;           /* a bit for each of the command's actions that takes it; 0 for all */
};

/*
 * A row of such a table, in a file where FIELD(member) gives a member's offset. After the help come any further
 * fields, such as .letter.
 */
#define OPTION(name_, value_, type_, member, ...)                                                                      \
    {.name = (name_), .value = (value_), .type = (type_), .field = FIELD(member), .help = __VA_ARGS__}
#define FLAG(name, member, ...) OPTION(name, NULL, OPTION_FLAG, member, __VA_ARGS__)

/* A first operand that says what to do, as in "store ls". A table of these ends with one that has no name. */
struct command_action {
    const char *name;
    const char *help;
};

/* Options that several commands can share. */
struct option_group {
    const char *title;
    const struct command_option *options;
    size_t field; /* offset of the group's struct in the command's settings */
};

enum {
    MOST_OPTION_GROUPS = 6
};

struct command {
    const char *name;
    const char *summary;                  /* one line */
    const char *usage;                    /* what follows the name; one form a line */
    const char *description;              /* paragraphs, wrapped when printed */
    const char *examples;                 /* printed as they are */
    const struct command_action *actions; /* or NULL */
    struct option_group groups[MOST_OPTION_GROUPS];
    size_t settings_size;
    const void *defaults; /* the settings before any option; NULL for zeros */
    bool runs_program;    /* the first operand ends the options, and failure is STATUS_OWN_FAILURE */
    /* operands.items ends with a NULL. Returns the exit status. */
    int (*run)(void *settings, string_list operands);
};

/* Ends with NULL. */
extern const struct command *const all_commands[];

bool command_option_fits(const struct command_option *option, size_t action);
/* Parses the arguments after the command's name, and runs it. */
int command_main(const struct command *command, char *const *arguments);
/* Prints the error with a pointer to the running command's help, and returns STATUS_USAGE. */
int command_usage_error(struct error *error);
/* As TRY(), in a command's run(). */
#define TRY_USAGE(call)                                                                                                \
    do {                                                                                                               \
        struct error *usage_error = (call);                                                                            \
        if (usage_error)                                                                                               \
            return command_usage_error(usage_error);                                                                   \
    } while (0)
/* Prints the warnings, which may be NULL, and then the error if there is one. Returns the exit status. */
int command_end(struct error *error, struct warnings *warnings);
/* What the running command exits with when it fails. */
int command_failure_status(void);
/* $TMPDIR, or else /tmp. */
const char *temporary_folder(void);
