/*
 * Finds the call that each timer sample lies in, which is all that the targets of indirect calls take. It reads only
 * the sample's copy of the top of the stack, and the mapped file.
 */
#pragma once

#include "binary/unwind/return_finder.h"
#include "collect/live/sink.h"
#include "collect/space/processes.h"
#include "lbr/counter.h"

struct caller_file {
    uint64_t id, second_id;      /* of its build ID */
    struct mmap2_record mapping; /* the latest, as the kernel gave it */
    char *path;
    struct return_finder *finder; /* or NULL */
    bool was_sought;
    bool is_fresh; /* it was mapped or sampled in the open window */
};

/* All zeros is empty. */
struct callers {
    MAP(struct caller_file) files;
};

/* `id` is what the mapping's module will have, which may be a hash of its code. */
void callers_note_file(struct callers *callers, const struct mmap2_record *mapping, const char *path,
                       const struct build_id *id);
/* False if the sample has no stack, its file cannot be read, or the return address is not certain. */
bool callers_find(struct callers *callers, const struct view *view, const struct sample *sample,
                  struct sampled_call *call);
/* Closes the files that the window had no use for, and forgets those of them that are no longer mapped. */
void callers_end_window(struct callers *callers, const struct module_table *mapped);
void callers_deinit(struct callers *callers);
