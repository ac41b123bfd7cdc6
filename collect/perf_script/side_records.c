#include "collect/perf_script/side_records.h"

#include "collect/perf_script/scan.h"

/* Zero is printed without its 0x. */
static bool take_number(const char **text, uint64_t *value)
{
    take_text(text, "0x");
    return take_hex(text, value);
}

static bool take_pair(const char **text, const char *between, int32_t *pid, int32_t *tid)
{
    return take_id(text, pid) && take_text(text, between) && take_id(text, tid);
}

/* " <build ID>", " major:minor inode generation", or nothing. */
static bool take_file_identity(const char **text, struct mapping *mapping)
{
    if (take_text(text, " <")) {
        mapping->build_id = build_id_take(text);
        return take_text(text, ">");
    }
    if (!take_text(text, " "))
        return true;
    uint64_t device;
    if (!take_hex(text, &device) || !take_text(text, ":") || !take_hex(text, &device) || !take_text(text, " ") ||
        !take_decimal(text, &mapping->inode))
        return false;
    if (take_text(text, " "))
        take_decimal(text, &mapping->generation);
    *text += strspn(*text, " 0123456789");
    return true;
}

/* "12/12: [0x400000(0x1000) @ 0 fe:00 551 0]: r-xp /bin/app" */
static bool parse_mapping(const char *text, struct interner *strings, struct mapping *mapping)
{
    *mapping = (struct mapping){0};
    if (!take_pair(&text, "/", &mapping->pid, &mapping->tid) || !take_text(&text, ": [") ||
        !take_number(&text, &mapping->start) || !take_text(&text, "(") || !take_number(&text, &mapping->length) ||
        !take_text(&text, ") @ ") || !take_number(&text, &mapping->offset) || !take_file_identity(&text, mapping) ||
        !take_text(&text, "]: "))
        return false;
    size_t mode = strspn(text, "rwxps-");
    bool has_mode = (mode == 1 || mode == 4) && text[mode] == ' ';
    mapping->executable = !has_mode || memchr(text, 'x', mode);
    mapping->writable = has_mode && memchr(text, 'w', mode);
    mapping->path =
        piece_intern(strings, piece_trim((struct piece){has_mode ? text + mode : text, text + strlen(text)}));
    return true;
}

/* "name:12/12" */
static bool parse_command(const char *text, struct interner *strings, struct task_change *task)
{
    const char *colon = strrchr(text, ':'), *ids = colon;
    *task = (struct task_change){0};
    if (!colon || !take_text(&ids, ":") || !take_pair(&ids, "/", &task->pid, &task->tid))
        return false;
    task->command = piece_intern(strings, (struct piece){text, colon});
    return true;
}

/* "13:13):(12:12)" */
static bool parse_family(const char *text, struct task_change *task)
{
    *task = (struct task_change){0};
    return take_pair(&text, ":", &task->pid, &task->tid) && take_text(&text, "):(") &&
           take_pair(&text, ":", &task->parent_pid, &task->parent_tid) && take_text(&text, ")");
}

bool side_record_parse(const char *text, struct interner *strings, struct recording_losses *losses,
                       struct record *record)
{
    text += strlen(SIDE_RECORD_MARK);
    record->kind = RECORD_END;
    if (take_text(&text, "MMAP2") || take_text(&text, "MMAP")) {
        record->kind = RECORD_MAPPING;
        return parse_mapping(skip_blanks(text), strings, &record->mapping);
    }
    if (take_text(&text, "COMM")) {
        record->kind = take_text(&text, " exec") ? RECORD_EXEC : RECORD_RENAME;
        return take_text(&text, ": ") && parse_command(text, strings, &record->task);
    }
    bool is_fork = take_text(&text, "FORK");
    if (is_fork || take_text(&text, "EXIT")) {
        record->kind = is_fork ? RECORD_FORK : RECORD_EXIT;
        return take_text(&text, "(") && parse_family(text, &record->task);
    }
    uint64_t lost = 0;
    if (take_text(&text, "LOST lost ") && !take_decimal(&text, &lost))
        return false;
    add_to_count(&losses->lost_samples, lost);
    losses->throttles += take_text(&text, "THROTTLE");
    /* These are the samples of perf report -D, which has another layout. */
    return !take_text(&text, "SAMPLE");
}
