/* Drives a counter from a recording. */
#include "lbr/counter.h"

struct error *counts_add_recording(struct counts *counts, struct recording *recording,
                                   const struct counts_request *request)
{
    struct counter *counter = counter_create(request);
    /* Counts that keep paths as well are for a conversion, which goes by addresses. */
    if (request->keeps_call_stacks && !request->keeps_paths)
        recording_go_by_names(recording);
    struct record record;
    struct error *error;
    while (!(error = recording_next(recording, &record)) && record.kind != RECORD_END)
        counter_add(counter, &record);
    if (!error)
        counter_finish(counter, recording_info(recording), counts);
    counter_destroy(counter);
    return error;
}
