/* The labels of an agent's windows: the user's, and what a cgroup's path tells. */
#pragma once

#include "base/interner.h"
#include "counts/file/counts_file.h"

/* Adds a label at its place in the order, or replaces its value. */
void labels_set(label_list *labels, const char *name, const char *value);
void labels_set_all(label_list *labels, const label_list *others);
/* Finds values that are empty, too long or not plain text. */
MUST_USE struct error *label_check_value(const char *name, const char *value);
/* Adds NAME=VALUE. It refuses a name that is there, and those that the agent sets itself, except `service`. */
MUST_USE struct error *labels_parse(label_list *labels, const char *text, struct interner *strings);
/* Adds `unit`, `pod` and `container`, as far as the content of a /proc/PID/cgroup names them. */
void labels_add_cgroup(label_list *labels, const char *listing, struct interner *strings);
