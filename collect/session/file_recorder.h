/* One recording into a perf.data file, from the settings to the finished file. */
#pragma once

#include "collect/live/perf_writer.h"
#include "collect/session/plan.h"

/* Starts as zeros. */
struct file_recorder {
    struct target target;
    struct event_plan plan;
    struct buffer own_arguments;
    string_list command_line; /* points into own_arguments */
    struct perf_writer *writer;
    struct session *session;
    struct warnings warnings;
};

/* The command, which may be empty, has a NULL after its last word. With `keep_old` an earlier file becomes PATH.old. */
MUST_USE struct error *file_recorder_start(struct file_recorder *recorder, const struct recorder_settings *settings,
                                           string_list command, const char *path, bool keep_old);
/* Records until the end, and completes the file. */
MUST_USE struct error *file_recorder_run(struct file_recorder *recorder);
/* Ends the command if it still runs. */
void file_recorder_deinit(struct file_recorder *recorder);
