/* Drives a counter from a recording. */
#include "lbr/counter.h"

struct error *counts_add_recording(struct counts *counts, struct recording *recording)
{
    struct counter *counter = counter_create();
    counter_count_like(counter, counts);
    struct record record;
    struct error *error;
    while (!(error = recording_next(recording, &record)) && record.kind != RECORD_END)
        counter_add(counter, &record);
    if (!error)
        counter_finish(counter, recording_info(recording), counts);
    counter_destroy(counter);
    return error;
}
