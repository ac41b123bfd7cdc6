/*
 * Binaries on their way into the spool. A thread of its own finds each one's companions and copies them all, so that a
 * store that hangs cannot keep them out. What does not fit stays open, and a note in the spool tells the next agent.
 */
#pragma once

#include "fleet/agent/spool.h"
#include "fleet/store/companions.h"

struct binary_queue;

/* The thread calls `announce` when there is more to send. */
struct binary_queue *binary_queue_create(struct spool spool, void (*announce)(void *context), void *context);
/* Also takes up the notes of earlier agents. */
MUST_USE struct error *binary_queue_start(struct binary_queue *queue);
/* Takes the descriptors over. False if too many wait. */
bool binary_queue_add(struct binary_queue *queue, struct offered_binary binary);
/* The files that stay open are for one thread, which borrows one here until it removes it. False after the last. */
bool binary_queue_peek(struct binary_queue *queue, size_t index, struct companion *file);
void binary_queue_remove(struct binary_queue *queue, size_t index);
/* Copies those files at the cost of the oldest windows, and leaves them open. Returns how many fitted. */
size_t binary_queue_rescue(struct binary_queue *queue, struct spool_losses *dropped);
/* How many are not in the spool. Also hands over the warnings since the last call. */
size_t binary_queue_report(struct binary_queue *queue, struct warnings *warnings);
/* Waits for the thread to end. If false, it is stuck. */
bool binary_queue_finish(struct binary_queue *queue, double seconds);
void binary_queue_destroy(struct binary_queue *queue);
