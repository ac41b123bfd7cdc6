/* What the steps of `optimize` share: the request, the work folder with its logs, and the running of commands. */
#pragma once

#include "toolchain/optimize/task.h"

struct optimize_listener {
    void (*step)(const char *text);   /* one begins */
    void (*result)(const char *text); /* of the current one */
};

/* Commands are for the shell. Zero is the default. */
struct optimize_request {
    const char *build, *program, *train, *load, *measure;
    const char *output;    /* for the new profile; or else */
    const char *use;       /* a kept one, to build with and no more */
    string_list libraries; /* that the kept one covers beside the program */
    bool post_link;
    uint64_t training_runs, pairs;
    double overhead, least_applied_percent;
    const char *work_folder;
    const char *const *environment;
    const struct optimize_listener *listener;
};

struct workspace {
    const struct optimize_request *request;
    struct supervisor supervisor;
    struct warnings *warnings;
    char *self;   /* hotfeed's path */
    char *folder; /* absolute */
    int lock;
    char *log; /* of the current step */
    unsigned steps;
    char *trained_path; /* under which the training ran the program, or NULL */
};

bool workspace_can_be_at(const char *path);
/* Takes over the signals that end a job, and empties the folder of the last one's files. Deinit after a failure too. */
MUST_USE struct error *workspace_open(struct workspace *work, const struct optimize_request *request,
                                      struct warnings *warnings);
/* Leaves only the logs, the profiles and the wrappers. */
void workspace_close(struct workspace *work);

/* The value in the user's environment, or NULL. */
const char *workspace_variable(const struct workspace *work, const char *name);
/* A path in the work folder, to be freed. What is below scratch/ lasts only as long as the job. */
char *workspace_path(const struct workspace *work, const char *format, ...) PRINTF_LIKE(2);
/* Creates the folders above a path. */
MUST_USE struct error *workspace_make_parents(const char *path);

/* Starts a new log, too. */
void workspace_begin_step(struct workspace *work, const char *log_name, const char *text);
void workspace_tell(const struct workspace *work, const char *format, ...) PRINTF_LIKE(2);
/* Adds the command, the log's last lines and its path. Returns the error, and passes NULL through. */
struct error *workspace_explain(const struct workspace *work, struct error *error, const char *command);

/* A command, and how messages name it. */
struct work_command {
    const char *role, *text;
    const char *const *arguments;   /* NULL: the text, through the shell */
    const char *const *environment; /* NULL: the user's */
    const char *load;               /* if set, the command is a server, which runs for as long as this does */
};

/* Fails unless the command succeeds. Gives its CPU time, without the load's, unless `cpu_seconds` is NULL. */
MUST_USE struct error *workspace_run(struct workspace *work, const struct work_command *command, double *cpu_seconds);
