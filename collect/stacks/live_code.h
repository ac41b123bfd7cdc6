/* Which unwind table belongs to each address of the recorded processes. */
#pragma once

#include "binary/unwind/unwind_stack.h"
#include "collect/live/sink.h"
#include "collect/sample.h"

struct live_code;

struct live_code *live_code_create(void);
/* Takes the kernel's mappings, forks, execs and exits in order of time, raw and decoded. */
void live_code_apply(struct live_code *code, const struct perf_event_header *raw, const struct record *record);
/* Valid until the next call on `code`. It opens files when they are first needed. */
struct unwind_space live_code_space(struct live_code *code, const struct sample *sample, uint64_t time);
void live_code_destroy(struct live_code *code);
