/*
 * Writes perf.data in place. The header is brought up to date after every round, so the file stays readable if the
 * writer is killed; it then lacks only the last round and the descriptions at the end.
 */
#pragma once

#include "binary/held_files.h"
#include "collect/live/sink.h"
#include "collect/usage.h"

struct perf_writer;

struct perf_writer_options {
    const char *path;
    bool keep_old;            /* move an existing file to PATH.old */
    string_list command_line; /* to store; borrowed */
    struct held_files *held;  /* if set, receives the mapped files */
};

/* Checks that the path can be written, but leaves it alone until the sink begins. */
MUST_USE struct error *perf_writer_create(const struct perf_writer_options *options, struct perf_writer **writer);
struct record_sink perf_writer_sink(struct perf_writer *writer);
/* Adds event names, build IDs, a description of the machine and the counter series (or NULL), and closes the file. */
MUST_USE struct error *perf_writer_finish(struct perf_writer *writer, const struct usage_series *usage);
void perf_writer_destroy(struct perf_writer *writer);
