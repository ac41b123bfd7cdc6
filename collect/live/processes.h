/* What /proc says about running processes. They can end at any time, so one that is not there is no error. */
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"
#include "collect/live/sink.h"

#include <sys/types.h>

/* Appends the content of /proc/PID/NAME. */
bool process_read(pid_t pid, const char *name, struct buffer *content);
/* The same for /proc/PID/task/TID/NAME. */
bool process_read_thread(pid_t pid, pid_t tid, const char *name, struct buffer *content);
/* The number after a label such as "\nPPid:" in the text of a status file, or 0. */
uint64_t status_number(const char *status, const char *label);

/* The same for a running thread, and an ID: "\nTgid:" gives its process. 0 if it has ended. */
pid_t process_status_id(pid_t pid, const char *label);

/* As proc(5) numbers them. */
enum stat_field {
    STAT_STATE = 3, /* its letter */
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_FIRST_FAULTS = 10, /* four: minor and major, its own and its children's */
    STAT_FIRST_TICKS = 14,  /* four: user and system, likewise */
    STAT_BIRTH = 22,
    STAT_RESIDENT = 24,
    STAT_PROCESSOR = 39,
    STAT_FIELDS,
};

/* Of one thread, or with `tid` 0 of the whole process. Leaves the fields alone if it has ended. */
bool process_read_stat(pid_t pid, pid_t tid, uint64_t fields[STAT_FIELDS]);
/* These append IDs. */
void process_list_all(u64_vector *pids);
void process_list_threads(pid_t pid, u64_vector *tids);
void process_list_children(pid_t pid, pid_t tid, u64_vector *pids);
void process_list_from(const char *path, u64_vector *pids);
/* Adds the children of the listed processes, their children and so on, but not the caller. Sorts the list. */
void process_add_descendants(u64_vector *pids);
/* Opens the very file of a mapping, even in another mount namespace or if it is deleted. Returns -1 on failure. */
int process_open_mapped(const struct mmap2_record *mapping, const char *path);
/* Its build ID, from the kernel if the file cannot be opened. Of size 0 on failure. */
struct build_id process_mapped_build_id(const struct mmap2_record *mapping, const char *path);
