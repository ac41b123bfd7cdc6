#include "collect/perf_script/reader.h"

#include "base/text.h"
#include "collect/perf_script/fields.h"
#include "collect/perf_script/side_records.h"

enum {
    MOST_REPEATS = 100 * 1000 * 1000,
    MOST_EVENTS = 1 << 16,
    MOST_DEPTH = 1 << 16, /* of a call chain or a branch stack */
};

/* Each repeat takes time, so the whole input has a limit too: the entries of MOST_REPEATS stacks of 32, and to spare.
 */
#ifdef HOTFEED_FUZZ
#define MOST_REPEATED_ENTRIES UINT64_C(100000)
#else
#define MOST_REPEATED_ENTRIES UINT64_C(4000000000)
#endif

/* What became of a line. */
enum step {
    LINE_USED,
    LINE_SKIPPED,
    LINE_ENDS_SAMPLE,
    LINE_IS_AFTER_SAMPLE, /* it is offered again */
    LINE_IS_RECORD,
};

static const char *keep(struct script_reader *reader, struct piece piece)
{
    return piece_length(piece) ? piece_intern(&reader->strings, piece) : NULL;
}

static bool is_kernel(uint64_t address, const char *path)
{
    return address >> 63 || (path && (text_starts_with(path, "[kernel.") || text_ends_with(path, "/vmlinux") ||
                                      text_ends_with(path, ".ko")));
}

static void start_draft(struct script_reader *reader, const struct script_fields *fields)
{
    struct script_draft *draft = &reader->draft;
    draft->started = true;
    draft->lines++;
    draft->has_ip = fields->has_ip;
    draft->convincing = fields->convincing;
    draft->event_name = keep(reader, fields->event);
    draft->record = (struct record){.kind = RECORD_SAMPLE, .time = fields->time};
    draft->record.sample = (struct sample){
        .pid = fields->pid == PID_UNKNOWN ? script_processes_pid_of(&reader->processes, fields->tid) : fields->pid,
        .tid = fields->tid,
        .cpu = fields->cpu,
        .in_kernel = is_kernel(fields->ip, keep(reader, fields->path)),
        .ip = fields->ip,
        .period = MAX_OF(fields->period, 1),
        .command = fields->convincing || piece_length(fields->command) <= 16 ? keep(reader, fields->command) : NULL,
        .data_address = fields->data_address,
        .data_source = fields->data_source,
        .latency = fields->latency,
    };
}

static void clear_draft(struct script_reader *reader)
{
    reader->draft = (struct script_draft){0};
    reader->branches.count = reader->chain.count = reader->chain_names.count = 0;
}

static enum step add_frame(struct script_reader *reader, const struct script_frame *frame)
{
    struct script_draft *draft = &reader->draft;
    bool aligned = frame->column >= ADDRESS_COLUMN;
    if (!aligned && !piece_length(frame->path) && input_line_was_open(reader->input))
        return LINE_SKIPPED;
    if (!draft->started)
        start_draft(reader, &(struct script_fields){.pid = PID_UNKNOWN, .tid = PID_UNKNOWN});
    else
        draft->lines++;
    draft->convincing |= frame->column == ADDRESS_COLUMN || (aligned && piece_length(frame->path));
    bool has_path = !piece_is(frame->path, "[unknown]");
    VECTOR_PUSH(&reader->chain, frame->address);
    VECTOR_PUSH(&reader->chain_names,
                (struct frame_name){.symbol = piece_is(frame->symbol, "[unknown]") ? NULL : keep(reader, frame->symbol),
                                    .path = has_path ? keep(reader, frame->path) : NULL});
    return LINE_USED;
}

/* A damaged branch stack takes its whole sample with it. */
static enum step add_branches(struct script_reader *reader, const char *text)
{
    bool may_be_cut = input_line_was_open(reader->input);
    reader->draft.convincing =
        branch_text_parse(text, may_be_cut, &reader->branches, &reader->draft.record.sample.untaken_count);
    reader->draft.looks_cut = !reader->draft.convincing && may_be_cut;
    reader->info->losses.broken_lines += !reader->draft.convincing && !may_be_cut;
    return LINE_ENDS_SAMPLE;
}

/* Frames start with a tab. Where an editor has replaced or dropped it, they must not be taken for first lines. */
static bool is_frame(const struct script_reader *reader, struct piece line, struct script_frame *frame)
{
    if (!fields_parse_frame(line, frame))
        return false;
    bool is_indented = is_blank(*line.start);
    if (*line.start == '\t' || (is_indented && frame->column > ADDRESS_COLUMN))
        return true;
    const struct script_draft *draft = &reader->draft;
    /* A word such as "add" is a hexadecimal number too. */
    bool lost_indent = !is_indented && strcspn(line.start, "0123456789") < frame->column && frame->column >= 4;
    if (draft->started && draft->convincing && !draft->has_ip && (piece_length(frame->path) || lost_indent)) {
        struct script_fields fields = fields_parse(line, false);
        return !fields.has_time && (piece_length(frame->path) || !piece_length(fields.event));
    }
    return is_indented && frame->column < ADDRESS_COLUMN && !piece_length(frame->symbol) &&
           !piece_length(frame->path) && line.end[-1] != ' ';
}

static void note_header_line(struct script_reader *reader, struct piece line)
{
    struct recording_info *info = reader->info;
    const struct {
        const char *key, **value;
    } keys[] = {{"# arch : ", &info->architecture},
                {"# cpudesc : ", &info->cpu},
                {"# os release : ", &info->kernel},
                {"# hostname : ", &info->host},
                {"# cmdline : ", &info->command_line}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (take_text(&line.start, keys[i].key))
            *keys[i].value = keep(reader, piece_trim(line));
}

static enum step read_side_record(struct script_reader *reader, const char *mark, struct record *record)
{
    if (!side_record_parse(mark, &reader->strings, &reader->info->losses, record))
        return LINE_SKIPPED;
    if (record->kind == RECORD_END)
        return LINE_USED;
    record->time = fields_parse((struct piece){reader->line, mark}, false).time;
    script_processes_note(&reader->processes, record);
    return LINE_IS_RECORD;
}

static enum step read_first_line(struct script_reader *reader, struct piece text, const char *branches)
{
    struct script_draft *draft = &reader->draft;
    struct script_fields fields = fields_parse(text, branches != NULL);
    if (draft->started && !fields.has_time && !fields.ip_is_aligned && fields_is_source_line(text) &&
        (draft->convincing || reader->chain.count))
        return branches ? add_branches(reader, branches) : LINE_USED;
    /* A message of perf's own must not split a call chain in two. */
    if (draft->started && draft->convincing && !draft->has_ip && !fields.convincing)
        return LINE_SKIPPED;
    if (draft->started)
        return LINE_IS_AFTER_SAMPLE;
    if (!branches && branch_text_is_symbolic(text.start)) {
        reader->saw_symbolic_branches = true;
        return LINE_SKIPPED;
    }
    if (!branches && input_line_was_open(reader->input) && fields.convincing && !fields.ip_is_aligned) {
        reader->info->losses.cut_short = true;
        return LINE_SKIPPED;
    }
    start_draft(reader, &fields);
    draft->takes_branches = !fields.has_ip && (fields.convincing || piece_ends_with(text, " "));
    return branches ? add_branches(reader, branches) : LINE_USED;
}

static enum step read_line(struct script_reader *reader, struct record *record)
{
    struct script_draft *draft = &reader->draft;
    struct piece line = {reader->line, reader->line + reader->line_length};
    const char *first = skip_blanks(line.start);
    if (strlen(line.start) != reader->line_length ||
        (input_line_was_open(reader->input) && input_was_cut(reader->input)))
        return LINE_SKIPPED;
    if (first == line.end)
        return draft->started && !input_line_was_open(reader->input) ? LINE_ENDS_SAMPLE : LINE_USED;
    if (line.start[0] == '#' && !fields_parse(line, false).has_time) {
        note_header_line(reader, line);
        return LINE_USED;
    }
    const char *branches = branch_text_find(line.start);
    struct piece text = {line.start, branches ? branches : line.end};
    if (branches == first && draft->started && (reader->chain.count || draft->takes_branches)) {
        draft->lines++;
        return add_branches(reader, branches);
    }
    struct script_frame frame;
    if (!branches && is_frame(reader, line, &frame))
        return add_frame(reader, &frame);
    const char *mark = memmem(text.start, piece_length(text), SIDE_RECORD_MARK, strlen(SIDE_RECORD_MARK));
    if (mark)
        return draft->started ? LINE_IS_AFTER_SAMPLE : read_side_record(reader, mark, record);
    /* llvm-profgen's aggregated form: how often the next sample occurred. */
    uint64_t repeats;
    if (piece_is_decimal(line, &repeats) && repeats) {
        if (draft->started || draft->repeats)
            return LINE_IS_AFTER_SAMPLE;
        *draft = (struct script_draft){.repeats = repeats, .lines = 1};
        return LINE_USED;
    }
    return read_first_line(reader, text, branches);
}

/* Even an empty call chain is followed by a blank line, so a first line alone at the end has lost its frames. */
static enum step read_end(struct script_reader *reader)
{
    struct script_draft *draft = &reader->draft;
    if (reader->saw_chains && draft->convincing && !draft->has_ip && reader->chain.count == 0) {
        draft->convincing = false;
        draft->looks_cut = true;
    }
    return LINE_IS_AFTER_SAMPLE;
}

static void warn_of_offsets(struct script_reader *reader)
{
    if (reader->warned_of_offsets)
        return;
    reader->warned_of_offsets = true;
    struct error *warning = error_new("call chains in %s hold file offsets that cannot be turned into addresses",
                                      input_name(reader->input));
    error_detail(warning, "Samples may be dropped, or counted at the wrong place.");
    warnings_add(
        reader->warnings,
        error_detail(warning, "Give the perf.data itself, or run perf script with --show-mmap-events and dso."));
}

static void attach_chain(struct script_reader *reader, struct sample *sample)
{
    struct frame_name *names = reader->chain_names.items;
    for (size_t i = reader->chain.count; i-- > 0;) {
        /* An inlined frame lies in the file of its caller. */
        if (names[i].path && strcmp(names[i].path, "inlined") == 0)
            names[i].path = i + 1 < reader->chain.count ? names[i + 1].path : NULL;
        uint64_t *address = &reader->chain.items[i];
        uint64_t near = i == 0 && sample->branch_count ? sample->branches[0].to : 0;
        bool is_named = reader->goes_by_names && (names[i].symbol || names[i].path);
        if (*address && !is_kernel(*address, names[i].path) &&
            !script_processes_locate(&reader->processes, sample->pid, names[i].path, near, address) && !is_named)
            warn_of_offsets(reader);
    }
    reader->saw_chains = true;
    sample->chain = reader->chain.items;
    sample->chain_names = names;
    sample->chain_count = reader->chain.count;
    sample->ip = sample->chain[0];
    sample->in_kernel = is_kernel(sample->ip, names[0].path);
}

/* Completes the draft and sets repeats_left, or drops it. */
static struct error *finish_draft(struct script_reader *reader)
{
    struct script_draft *draft = &reader->draft;
    if (!draft->convincing) {
        reader->info->losses.skipped_lines += draft->lines;
        reader->info->losses.cut_short |= draft->looks_cut;
        clear_draft(reader);
        return NULL;
    }
    struct sample *sample = &draft->record.sample;
    sample->branches = reader->branches.items;
    sample->branch_count = reader->branches.count;
    reader->saw_branches |= sample->branch_count > 0;
    if (reader->chain.count) {
        attach_chain(reader, sample);
    } else if (!draft->has_ip && sample->branch_count) {
        sample->ip = sample->branches[0].to;
        sample->in_kernel = is_kernel(sample->ip, NULL);
    }
    sample->event = script_events_note(reader->events, draft->event_name ? draft->event_name : "", sample);
    if (sample->event->index >= MOST_EVENTS)
        return error_detail(
            error_new("%s names more than %s events", input_name(reader->input), text_of_count(MOST_EVENTS).text),
            "Give the perf.data itself, or run perf script with -F pid,ip,brstack.");
    /* Only the bare form has repeat counts. Before other samples, a number is a stray line. */
    if (draft->repeats && (!sample->branch_count || draft->event_name || sample->tid != PID_UNKNOWN)) {
        reader->info->losses.skipped_lines++;
        draft->repeats = 0;
    }
    if (draft->repeats > MOST_REPEATS)
        return error_detail(error_new("%s repeats a sample %s times, and the limit is %s", input_name(reader->input),
                                      text_of_count(draft->repeats).text, text_of_count(MOST_REPEATS).text),
                            "Divide all repeat counts by one factor.");
    reader->repeated_entries += draft->repeats > 1 ? (draft->repeats - 1) * sample->branch_count : 0;
    if (reader->repeated_entries > MOST_REPEATED_ENTRIES)
        return error_detail(error_new("the repeat counts of %s pass the limit of %s branch entries",
                                      input_name(reader->input), text_of_count(MOST_REPEATED_ENTRIES).text),
                            "Divide all repeat counts by one factor.");
    reader->repeats_left = MAX_OF(draft->repeats, 1);
    return NULL;
}

struct error *script_reader_next(struct script_reader *reader, struct record *record)
{
    if (reader->repeats_left == 0)
        clear_draft(reader);
    while (reader->repeats_left == 0) {
        if (!reader->line) {
            TRY(input_line(reader->input, &reader->line, &reader->line_length));
            if (reader->line)
                prefixes_rewrite(&reader->prefixes, &reader->line, &reader->line_length);
        }
        if (!reader->line && reader->draft.lines == 0) {
            reader->info->losses.cut_short |= input_was_cut(reader->input);
            *record = (struct record){.kind = RECORD_END};
            return NULL;
        }
        enum step step = reader->line ? read_line(reader, record) : read_end(reader);
        if (reader->chain.count > MOST_DEPTH || reader->branches.count > MOST_DEPTH)
            return error_detail(error_new("%s has a stack deeper than %s entries", input_name(reader->input),
                                          text_of_count(MOST_DEPTH).text),
                                "No recorder writes one. Check that the line ends and blank lines are still there.");
        reader->info->losses.skipped_lines += step == LINE_SKIPPED;
        if (step != LINE_IS_AFTER_SAMPLE)
            reader->line = NULL;
        if (step == LINE_IS_RECORD) {
            reader->info->losses.skipped_lines += reader->draft.lines;
            return NULL;
        }
        if (step == LINE_ENDS_SAMPLE || step == LINE_IS_AFTER_SAMPLE)
            TRY(finish_draft(reader));
    }
    if (prefixes_next_mapping(&reader->prefixes, record))
        return NULL;
    reader->repeats_left--;
    *record = reader->draft.record;
    return NULL;
}

void script_reader_deinit(struct script_reader *reader)
{
    VECTOR_DEINIT(&reader->branches);
    VECTOR_DEINIT(&reader->chain);
    VECTOR_DEINIT(&reader->chain_names);
    interner_deinit(&reader->strings);
    prefixes_deinit(&reader->prefixes);
    script_processes_deinit(&reader->processes);
}
