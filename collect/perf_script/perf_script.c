#include "collect/perf_script/perf_script.h"

#include "collect/perf_script/other_formats.h"
#include "collect/perf_script/reader.h"

#include <string.h>

enum {
    PREVIEW_BYTES = 192 * 1024
};

struct perf_script {
    struct script_events events;
    struct script_reader reader;
    const char *guess; /* what the input is, should it hold no record */
    bool any_record;
};

/* An event's first samples often have no branches yet, so its source is settled by reading ahead. */
static struct error *preview_events(struct script_events *events, const char *name, struct byte_span start)
{
    const uint8_t *last_feed = memrchr(start.bytes, '\n', MIN_OF(start.size, PREVIEW_BYTES));
    if (!last_feed)
        return NULL;
    struct recording_info ignored = {0};
    CLEANUP(script_reader_deinit) struct script_reader reader = {.events = events, .info = &ignored};
    TRY(input_open_memory(name, start.bytes, (size_t)(last_feed + 1 - start.bytes), &reader.input));
    struct record record;
    struct error *error;
    while (!(error = script_reader_next(&reader, &record)) && record.kind != RECORD_END)
        reader.repeats_left = 0;
    input_destroy(reader.input);
    return error;
}

struct error *perf_script_open(struct input *input, struct recording_info *info, struct warnings *warnings,
                               struct perf_script **script)
{
    *script = NULL;
    struct byte_span start;
    TRY(input_decode_text(input));
    TRY(input_peek(input, PREVIEW_BYTES, &start));
    bool certain;
    const char *guess = other_format_guess(start, &certain);
    if (certain)
        return other_format_error(input_name(input), guess);

    struct perf_script *self = NEW(struct perf_script);
    self->guess = guess;
    self->events.info = info;
    self->reader = (struct script_reader){.input = input, .events = &self->events, .info = info, .warnings = warnings};
    /* Reading proper meets the same faults, and reports them in their place. */
    error_destroy(preview_events(&self->events, input_name(input), start));
    *script = self;
    return NULL;
}

struct error *perf_script_next(struct perf_script *script, struct record *record)
{
    TRY(script_reader_next(&script->reader, record));
    script->any_record |= record->kind != RECORD_END;
    if (record->kind != RECORD_END)
        return NULL;
    const char *name = input_name(script->reader.input);
    /* Among real branch stacks, such a line is only the rest of a broken one. */
    if (script->reader.saw_symbolic_branches && !script->reader.saw_branches)
        return error_detail(error_new("the branch stacks in %s name symbols, not addresses", name),
                            "Run perf script with the field brstack in place of brstacksym.");
    if (script->any_record && script->reader.info->losses.cut_short)
        warnings_add(script->reader.warnings,
                     error_detail(error_new("%s is cut short", name),
                                  "All its whole records were read. Copy the file again to get the rest."));
    return script->any_record ? NULL : other_format_error(name, script->guess);
}

void perf_script_go_by_names(struct perf_script *script)
{
    script->reader.goes_by_names = true;
}

void perf_script_destroy(struct perf_script *script)
{
    if (!script)
        return;
    script_reader_deinit(&script->reader);
    interner_deinit(&script->events.names);
    free(script);
}
