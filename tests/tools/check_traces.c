/*
 * Checks whole traces against the CPU. At random moments it stops a running thread of a command, computes a trace,
 * single-steps the same stretch, and compares the path, and the known registers and memory at its end.
 *
 *     check_traces [-n INSTRUCTIONS] [-b BRANCHES] [-i MICROSECONDS] [-c] [-e] [-s] COMMAND...
 *
 * -n  end the command once this many instructions are checked; otherwise it runs to its end
 * -b  the depth of a trace (256)
 * -i  the mean time for which the command runs between traces (2000)
 * -c  check every instruction of the first thread instead, from the loader's first one
 * -e  only count how traces end, without single-stepping
 * -s  start each trace as from a perf sample: with only the general registers and the FS base
 *
 * It prints JSON, and discards the command's standard output. The exit status is 1 if anything was wrong.
 * Threads that change each other's data during a trace make it differ, so give it none that do.
 */
#include <err.h>

enum {
    FAILED = 125
};

#ifdef __x86_64__

#include "base/memory.h"
#include "collect/lookahead/emulator.h"
#include "tests/support/cpu_difference.h"
#include "tests/support/native_cpu.h"
#include "tests/support/testing.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

struct checker {
    uint64_t most_instructions, interval, seed;
    struct trace_limits limits;
    bool continuous, only_ends, as_sampled;

    pid_t process, thread;
    bool alone, exited;
    int status;         /* of the command, once it has exited */
    int pending_signal; /* the thread's own, which it gets when it is let go */
    struct emulator *emulator;
    ZydisDecoder decoder;

    uint64_t traces, complete, instructions, wrong_paths, wrong_values;
    uint64_t ends[TRACE_END_COUNT][ZYDIS_MNEMONIC_MAX_VALUE + 1];
    uint64_t unknown_sources[ZYDIS_MNEMONIC_MAX_VALUE + 1];
};

/* False unless the thread is now in a stop that we asked for. */
static bool wait_for_stop(struct checker *checker)
{
    int status = 0;
    if (waitpid(checker->thread, &status, __WALL) < 0)
        return false;
    if (!WIFSTOPPED(status) && checker->thread == checker->process) {
        checker->exited = true;
        checker->status = status;
    }
    if (WIFSTOPPED(status) && WSTOPSIG(status) != SIGTRAP)
        checker->pending_signal = WSTOPSIG(status);
    return WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP;
}

static uint64_t read_register(const struct checker *checker, size_t offset)
{
    return (uint64_t)ptrace(PTRACE_PEEKUSER, checker->thread, (void *)offset, NULL);
}

static bool single_step(struct checker *checker)
{
    long signal = checker->pending_signal;
    checker->pending_signal = 0;
    return ptrace(PTRACE_SINGLESTEP, checker->thread, NULL, (void *)signal) == 0 && wait_for_stop(checker);
}

static ZydisDecodedInstruction decode_at(struct checker *checker, uint64_t address)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = sizeof bytes;
    while (size && memory_view_load(&checker->emulator->memory, address, bytes, size) > VIEW_UNKNOWN)
        size--;
    ZydisDecodedInstruction decoded = {0};
    ZydisDecoderDecodeInstruction(&checker->decoder, NULL, bytes, size, &decoded);
    return decoded;
}

enum outcome {
    SAME_PATH,
    WRONG_PATH,
    INTERRUPTED
};

static enum outcome follow_path(struct checker *checker, uint64_t address)
{
    const struct emulator *emulator = checker->emulator;
    size_t taken = 0;
    for (; taken < emulator->branch_count || address != emulator->cpu.rip; checker->instructions++) {
        ZydisDecodedInstruction decoded = decode_at(checker, address);
        uint64_t next;
        do {
            if (!single_step(checker))
                return INTERRUPTED;
            next = read_register(checker, offsetof(struct user_regs_struct, rip));
        } while (next == address && decoded.meta.category == ZYDIS_CATEGORY_STRINGOP);
        const struct branch *branch = &emulator->branches[taken];
        if (taken < emulator->branch_count && branch->from == address && branch->to == next) {
            taken++;
        } else if (next != address + decoded.length) {
            warnx("wrong path: %s at %#" PRIx64 " went to %#" PRIx64, ZydisMnemonicGetString(decoded.mnemonic), address,
                  next);
            return WRONG_PATH;
        }
        address = next;
    }
    return SAME_PATH;
}

static char *memory_difference(struct checker *checker)
{
    const struct memory_view *view = &checker->emulator->memory;
    for (const struct view_page *page = view->pages; page < view->pages + view->page_count; page++) {
        uint8_t real[VIEW_PAGE_SIZE];
        uint64_t start = page->number * VIEW_PAGE_SIZE;
        if (process_memory_read_once(checker->thread, start, real, sizeof real) != sizeof real ||
            memcmp(real, page->bytes, sizeof real) == 0)
            continue;
        for (size_t i = 0; i < sizeof real; i++)
            if (real[i] != page->bytes[i] && !(page->has_unknown && page->unknown[i / 8] >> i % 8 & 1))
                return string_format("the byte at %#" PRIx64 " is %#x, but the CPU has %#x", start + i, page->bytes[i],
                                     real[i]);
    }
    return NULL;
}

static void compare_values(struct checker *checker)
{
    const struct emulator *emulator = checker->emulator;
    struct cpu_state real;
    /* An instruction that ends a trace in these ways may have done part of its work. */
    bool is_whole =
        emulator->end == TRACE_FULL || emulator->end == TRACE_SYSTEM_CALL || emulator->end == TRACE_UNKNOWN_BRANCH;
    if (!is_whole || !cpu_state_read(&real, checker->thread))
        return;
    AUTO_FREE char *difference = cpu_difference(&emulator->cpu, &real, native_vector_size());
    if (!difference && checker->alone)
        difference = memory_difference(checker);
    if (difference)
        warnx("wrong value at %#" PRIx64 ": %s", real.rip, difference);
    checker->wrong_values += difference != NULL;
}

static void check_one_trace(struct checker *checker)
{
    struct emulator *emulator = checker->emulator;
    if (!cpu_state_read(&emulator->cpu, checker->thread))
        return;
    if (checker->as_sampled) {
        cpu_state_forget_unsampled(&emulator->cpu);
        emulator->cpu.unknown_gprs &= ~(1u << GPR_FS_BASE);
    }
    uint64_t start = emulator->cpu.rip;
    emulator_begin(emulator, NULL, &checker->thread);
    emulator_run(emulator, &checker->limits);
    bool complete = emulator->end == TRACE_FULL || emulator->end == TRACE_SYSTEM_CALL;
    checker->traces++;
    checker->complete += complete;
    checker->ends[emulator->end][complete ? 0 : emulator->last_mnemonic]++;
    checker->unknown_sources[emulator->unknown_source] +=
        emulator->end == TRACE_UNKNOWN_BRANCH || emulator->end == TRACE_UNKNOWN_STORE;
    enum outcome outcome = checker->only_ends ? SAME_PATH : follow_path(checker, start);
    checker->instructions += checker->only_ends ? emulator->instructions : 0;
    checker->wrong_paths += outcome == WRONG_PATH;
    if (outcome == SAME_PATH && !checker->only_ends)
        compare_values(checker);
}

static bool is_running(const char *stat_path)
{
    char text[128] = "";
    int file = open(stat_path, O_RDONLY | O_CLOEXEC);
    const char *name_end = read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(file);
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

static bool choose_thread(struct checker *checker)
{
    AUTO_FREE char *pattern = string_format("/proc/%d/task/*/stat", checker->process);
    glob_t found = {0};
    size_t running = 0;
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (is_running(found.gl_pathv[i]) && random_next(&checker->seed) % ++running == 0)
            checker->thread = (pid_t)strtol(found.gl_pathv[i] + strcspn(pattern, "*"), NULL, 10);
    checker->alone = found.gl_pathc == 1;
    globfree(&found);
    return running > 0;
}

static void check_at_a_random_moment(struct checker *checker)
{
    usleep((useconds_t)(random_next(&checker->seed) % (2 * checker->interval + 1)));
    checker->exited = waitpid(checker->process, &checker->status, WNOHANG) != 0;
    if (checker->exited || !choose_thread(checker) || ptrace(PTRACE_SEIZE, checker->thread, NULL, NULL) != 0)
        return;
    ptrace(PTRACE_INTERRUPT, checker->thread, NULL, NULL);
    /* In a system call, the registers are not yet those with which the thread goes on. */
    if (wait_for_stop(checker) && (int64_t)read_register(checker, offsetof(struct user_regs_struct, orig_rax)) < 0)
        check_one_trace(checker);
    ptrace(PTRACE_DETACH, checker->thread, NULL, (void *)(long)checker->pending_signal);
    checker->pending_signal = 0;
}

static void check_what_comes_next(struct checker *checker)
{
    check_one_trace(checker);
    if (checker->emulator->end != TRACE_FULL || checker->pending_signal)
        single_step(checker);
}

static void launch(struct checker *checker, char **command)
{
    /* Steps are much faster when they wake no other CPU. */
    native_cpu_stay();

    checker->process = checker->thread = fork();
    if (checker->process == 0) {
        int discard = open("/dev/null", O_WRONLY | O_CLOEXEC);
        if (discard >= 0 && dup2(discard, STDOUT_FILENO) >= 0 && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execvp(command[0], command);
        warn("%s", command[0]);
        _exit(FAILED);
    }
    if (checker->process < 0 || !wait_for_stop(checker))
        errx(FAILED, "cannot start %s", command[0]);
    checker->alone = true;
    if (!checker->continuous)
        ptrace(PTRACE_DETACH, checker->thread, NULL, NULL);
}

static void print_counts(const char *name, const uint64_t *counts)
{
    const char *separator = "";
    printf("\"%s\": {", name);
    for (ZydisMnemonic mnemonic = 0; mnemonic <= ZYDIS_MNEMONIC_MAX_VALUE; mnemonic++) {
        if (counts[mnemonic]) {
            printf("%s\"%s\": %" PRIu64, separator, mnemonic ? ZydisMnemonicGetString(mnemonic) : "any",
                   counts[mnemonic]);
            separator = ", ";
        }
    }
    printf("}");
}

static void print_report(const struct checker *checker)
{
    static const char *const reasons[TRACE_END_COUNT] = {
        [TRACE_FULL] = "full",
        [TRACE_SYSTEM_CALL] = "system_call",
        [TRACE_OUT_OF_TIME] = "out_of_time",
        [TRACE_UNKNOWN_BRANCH] = "unknown_branch",
        [TRACE_UNKNOWN_STORE] = "unknown_store",
        [TRACE_UNSUPPORTED] = "unsupported",
        [TRACE_FAULT] = "fault",
        [TRACE_TOO_MANY_PAGES] = "too_many_pages",
        [TRACE_CODE_CHANGED] = "code_changed",
        [TRACE_WAITING] = "waiting",
    };
    printf("{\"instructions\": %" PRIu64 ", \"wrong_paths\": %" PRIu64 ", \"wrong_values\": %" PRIu64
           ", \"traces\": %" PRIu64 ", \"complete\": %" PRIu64 ",\n \"ends\": {",
           checker->instructions, checker->wrong_paths, checker->wrong_values, checker->traces, checker->complete);
    for (size_t reason = TRACE_FULL; reason < TRACE_END_COUNT; reason++) {
        print_counts(reasons[reason] ? reasons[reason] : "other", checker->ends[reason]);
        printf(reason + 1 < TRACE_END_COUNT ? ", " : "},\n ");
    }
    print_counts("unknown_sources", checker->unknown_sources);
    printf("}\n");
}

static void parse_options(struct checker *checker, int argc, char **argv)
{
    checker->most_instructions = UINT64_MAX;
    checker->interval = 2000;
    checker->limits.branches = 256;
    for (int option; (option = getopt(argc, argv, "+n:b:i:ces")) != -1;) {
        if (option == 'n')
            checker->most_instructions = strtoull(optarg, NULL, 10);
        else if (option == 'b')
            checker->limits.branches = strtoul(optarg, NULL, 10);
        else if (option == 'i')
            checker->interval = strtoul(optarg, NULL, 10);
        else if (option == 'c')
            checker->continuous = true;
        else if (option == 'e')
            checker->only_ends = true;
        else if (option == 's')
            checker->as_sampled = true;
        else
            exit(FAILED);
    }
    if (optind == argc || (checker->continuous && checker->only_ends))
        errx(FAILED, "usage: check_traces [-n INSTRUCTIONS] [-b BRANCHES] [-i MICROSECONDS] [-c | -e] [-s] COMMAND...");
}

int main(int argc, char **argv)
{
    static struct checker checker;
    parse_options(&checker, argc, argv);
    ZydisDecoderInit(&checker.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    launch(&checker, argv + optind);
    checker.emulator = emulator_create();
    checker.emulator->world.is_withheld = !checker.only_ends;
    while (!checker.exited && checker.instructions < checker.most_instructions)
        (checker.continuous ? check_what_comes_next : check_at_a_random_moment)(&checker);
    if (!checker.exited) {
        kill(checker.process, SIGKILL);
        while (waitpid(-1, NULL, __WALL) > 0)
            continue;
    }
    print_report(&checker);
    emulator_destroy(checker.emulator);
    if (checker.exited && checker.status)
        errx(FAILED, "the command failed, with wait status %#x", (unsigned)checker.status);
    return checker.wrong_paths || checker.wrong_values;
}

#else

int main(void)
{
    errx(FAILED, "only x86-64 can be traced");
}

#endif
