/*
 * Restores two things that perf script leaves out: the process of a thread, and the run-time address of a call-chain
 * frame, which many versions print as an offset in its file. All zeros is the state before any record.
 */
#pragma once

#include "collect/space/processes.h"

struct script_thread {
    uint64_t tid, zero;
    int32_t pid;
};

struct script_processes {
    MAP(struct script_thread) threads;
    struct processes tracked;
};

void script_processes_note(struct script_processes *processes, const struct record *record);
/* Or PID_UNKNOWN. */
int32_t script_processes_pid_of(const struct script_processes *processes, int32_t tid);
/*
 * Turns an offset into an address. `path` may be NULL; `near` is an address in the same mapping, or 0. Fails, and
 * leaves the address, if it is an offset and nothing says in which mapping.
 */
bool script_processes_locate(struct script_processes *processes, int32_t pid, const char *path, uint64_t near,
                             uint64_t *address);
void script_processes_deinit(struct script_processes *processes);
