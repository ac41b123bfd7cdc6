#include "collect/lookahead/tracer/thread_status.h"

#include "collect/live/processes.h"

#include <signal.h>
#include <string.h>

static uint64_t field(const char *status, const char *label, int base)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

/*
 * LeakSanitizer attaches to its own threads at exit, and fails the program if one has a tracer. Its runtime is often
 * linked in, so it is told by its heap, which lies at one of two fixed addresses within terabytes of reserved space.
 */
static bool has_leak_sanitizer(pid_t tid, const char *status)
{
    const uint64_t terabyte_in_kib = 1 << 30;
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    if (field(status, "\nVmSize:", 10) < terabyte_in_kib / 4 || !process_read(tid, "maps", &maps))
        return false;
    static const char *const signs[] = {"\n600000000000-", "\n500000000000-", "7fff7000-", "/libasan.", "/liblsan."};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        const char *found = strstr(buffer_as_string(&maps), signs[i]);
        /* AddressSanitizer's shadow memory must be the whole address, not the end of a longer one. */
        if (found && (signs[i][0] != '7' || found == (const char *)maps.items || found[-1] == '\n'))
            return true;
    }
    return false;
}

bool thread_status_read(pid_t tid, struct thread_status *status)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    const char *text = process_read(tid, "status", &content) ? buffer_as_string(&content) : "";
    const char *line = strstr(text, "\nState:\t");
    const char *state = line ? line + strlen("\nState:\t") : "X";
    if (*state == 'Z' || *state == 'X')
        return false;
    uint64_t blocked = field(text, "\nSigBlk:", 16);
    uint64_t in_use = blocked | field(text, "\nSigCgt:", 16);
    *status = (struct thread_status){
        .is_running = *state == 'R',
        .is_stopped = *state == 'T',
        .has_signal = ((field(text, "\nSigPnd:", 16) | field(text, "\nShdPnd:", 16)) & ~blocked) != 0,
        .checks_leaks = has_leak_sanitizer(tid, text),
        .tracer = (pid_t)field(text, "\nTracerPid:", 10),
        .tick_signal = !(in_use >> (SIGURG - 1) & 1)     ? SIGURG
                       : !(in_use >> (SIGWINCH - 1) & 1) ? SIGWINCH
                                                         : 0,
    };
    return true;
}
