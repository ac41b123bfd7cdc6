/* Which unwind table belongs to each address of the recorded processes. All zeros is empty. */
#pragma once

#include "base/interner.h"
#include "binary/unwind/unwind_stack.h"
#include "collect/live/sink.h"
#include "collect/sample.h"

struct live_region {
    uint64_t start, end;
    uint64_t bias; /* address + bias = offset in the file */
    size_t file;
};

struct live_process {
    uint64_t pid, unused_key;
    VECTOR(struct live_region) regions; /* sorted and disjoint */
    uint64_t exit_time;                 /* of its first thread, or 0 */
};

struct live_file {
    struct mmap2_record mapping; /* the latest, whose process is likeliest to be there still */
    char *path;
    bool was_sought;
    struct unwind_table *table;
};

struct live_code {
    MAP(struct live_process) processes;
    struct interner identities;
    VECTOR(struct live_file) files;  /* one for each identity */
    const struct live_process *seen; /* by the last space */
};

/* Takes the kernel's mappings, forks, execs and exits in order of time, raw and decoded. */
void live_code_apply(struct live_code *code, const struct perf_event_header *raw, const struct record *record);
/* Valid until the next call on `code`. It opens files when they are first needed. */
struct unwind_space live_code_space(struct live_code *code, int32_t pid);
/* Forgets the processes that had ended well before this time. */
void live_code_sweep(struct live_code *code, uint64_t time);
void live_code_deinit(struct live_code *code);
