/* The PERF_RECORD_ lines of --show-mmap-events, --show-task-events and their kin. */
#pragma once

#include "base/interner.h"
#include "collect/recording.h"

#define SIDE_RECORD_MARK "PERF_RECORD_"

/*
 * `text` starts at the mark. Gives RECORD_END for a line that is only counted or is of no use, and fails for a damaged
 * one. Strings go into the interner.
 */
bool side_record_parse(const char *text, struct interner *strings, struct recording_losses *losses,
                       struct record *record);
