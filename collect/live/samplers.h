/* The open perf events of a session, and the one ring on each CPU that they share. All zeros is empty. */
#pragma once

#include "collect/live/layout.h"
#include "collect/live/ring.h"

#include <poll.h>
#include <sys/types.h>

struct cpu_samplers {
    uint32_t number;
    descriptor_vector descriptors; /* the first owns the ring */
    size_t watched;                /* the first whose threads have not all ended; any one of them signals a full ring */
    struct ring ring;
};

struct samplers {
    struct layout layout;
    VECTOR(struct live_event) events; /* one for each of layout.events */
    VECTOR(struct cpu_samplers) cpus;
    u64_vector threads; /* of running processes, those that have the events; sorted */
};

struct wake_up {
    bool target_lives; /* false once every thread has ended */
    bool other_is_ready;
};

/* Opens the events, disabled. `command` is the process that is about to exec. Deinit after a failure too. */
MUST_USE struct error *samplers_init(struct samplers *samplers, const struct event_plan *plan,
                                     const struct target *target, pid_t command, size_t largest_ring,
                                     struct warnings *warnings);
MUST_USE struct error *samplers_switch(const struct samplers *samplers, bool on);
/* For a target of running processes: whether the thread was there at the attach, and has the events. */
bool samplers_were_opened_on(const struct samplers *samplers, uint64_t tid);
/* What to poll for one ring's wake-ups, which only one thread may do. It is -1 once every thread has ended. */
struct pollfd samplers_watch(const struct cpu_samplers *cpu);
void samplers_note_watch(struct cpu_samplers *cpu, struct pollfd watch);
/* Waits until a ring reaches its wake-up mark, `other` is readable, or the time is up. */
struct wake_up samplers_wait(struct samplers *samplers, int other, uint64_t nanoseconds);
/* How many records found no room in the rings, or 0 if the kernel cannot say. */
uint64_t samplers_count_lost(const struct samplers *samplers);
void samplers_deinit(struct samplers *samplers);
