#include "cli/inputs.h"

static struct error *count_input(struct input *input, struct counts *counts, struct warnings *warnings)
{
    struct recording *recording;
    TRY(recording_open(input, warnings, &recording));
    struct error *error = counts_add_recording(counts, recording);
    recording_destroy(recording);
    return error;
}

struct error *inputs_count(string_list paths, struct counts *counts, struct warnings *warnings)
{
    VECTOR_EACH(path, &paths) {
        struct input *input;
        TRY(input_open(*path, &input));
        struct error *error = count_input(input, counts, warnings);
        input_destroy(input);
        TRY(error);
    }
    return NULL;
}
