/* Turns the records of one recording, in time order, into counts. */
#pragma once

#include "collect/space/processes.h"
#include "counts/counts.h"

struct counter;

struct counter *counter_create(const struct counts_request *request);
void counter_add(struct counter *counter, const struct record *record);
/* In place of counter_add(), for a caller that follows the processes. Only modules with counts reach the result. */
void counter_add_sample(struct counter *counter, const struct view *view, const struct sample *sample);
/* Adds the result to `counts`, once. Build IDs and event names are settled only here, as files store them last. */
void counter_finish(struct counter *counter, const struct recording_info *info, struct counts *counts);
void counter_destroy(struct counter *counter);
