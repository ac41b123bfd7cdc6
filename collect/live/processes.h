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
/* The process that a thread belongs to, or 0. */
pid_t process_of_thread(pid_t tid);
/* These append IDs. */
void process_list_all(u64_vector *pids);
void process_list_threads(pid_t pid, u64_vector *tids);
/* Adds the children of the listed processes, their children and so on, but not the caller. Sorts the list. */
void process_add_descendants(u64_vector *pids);
/* Opens the very file of a mapping, even in another mount namespace or if it is deleted. Returns -1 on failure. */
int process_open_mapped(const struct mmap2_record *mapping, const char *path);
/* Its build ID, from the kernel if the file cannot be opened. Of size 0 on failure. */
struct build_id process_mapped_build_id(const struct mmap2_record *mapping, const char *path);
