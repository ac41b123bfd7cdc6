/*
 * Single-steps a command and writes its exact branch stacks as perf.data. This is the oracle for the product's
 * collectors and converters, so it shares no code with them.
 *
 *     step_tracer -o FILE [-d DEPTH] [-s STRIDE] [-g] COMMAND...
 *
 * A stack of DEPTH entries (32) is written after every STRIDE taken branches. The default stride, DEPTH - 1, makes
 * neighbouring stacks share one entry, so that every range is in exactly one. -g adds the frame-pointer call chain.
 * Tracing starts at the entry point and covers the first thread only. The exit status is the command's, or 125.
 */
#include "base/file.h"
#include "base/map.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <elfutils/libdwelf.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FAILED = 125
};

#ifdef __x86_64__

enum {
    MOST_DEPTH = 2048,
    MOST_FRAMES = 127,
    FILE_HEADER_SIZE = 104,
    FEATURE_BUILD_ID = 2,
    MISC_BUILD_ID_SIZE = 1 << 15,
    BUILD_ID_BYTES = 20,
    INTEL_TAKEN_BRANCHES = 0x20c4,
};

enum step_kind {
    STEP_PLAIN,
    STEP_CONDITIONAL,
    STEP_ALWAYS_TAKEN,
    STEP_SYSTEM_CALL
};

struct step {
    uint64_t address, unused;
    uint8_t length;
    enum step_kind kind;
};

struct pair {
    uint64_t first, second;
};

struct tracer {
    const char *output;
    size_t depth, stride;
    bool call_chains;

    pid_t pid;
    int memory;
    struct user_regs_struct registers;
    MAP(struct step) steps;
    MAP(struct pair) mappings;    /* start and inode of those already written */
    VECTOR(struct pair) branches; /* oldest first */
    size_t unwritten;             /* branches since the last stack */

    uint64_t time;
    struct buffer records, build_ids;
};

static size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
    size_t start = out->count;
    buffer_u32(out, type);
    buffer_u32(out, misc); /* and a size of 0 */
    return start;
}

static void record_end(struct buffer *out, size_t start)
{
    uint16_t size = (uint16_t)(out->count - start);
    memcpy(out->items + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

static void put_padded_string(struct buffer *out, const char *text)
{
    buffer_text(out, text);
    buffer_zeros(out, 8 - strlen(text) % 8);
}

static void put_thread(struct tracer *tracer)
{
    buffer_u32(&tracer->records, (uint32_t)tracer->pid);
    buffer_u32(&tracer->records, (uint32_t)tracer->pid);
}

/* Time is made up: a microsecond passes with each record. */
static void put_thread_and_time(struct tracer *tracer)
{
    put_thread(tracer);
    tracer->time += 1000;
    buffer_u64(&tracer->records, tracer->time);
}

static void write_command_name(struct tracer *tracer, const char *path)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%s", path_base_name(path));
    size_t start = record_begin(&tracer->records, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
    put_thread(tracer);
    put_padded_string(&tracer->records, name);
    put_thread_and_time(tracer);
    record_end(&tracer->records, start);
}

static void write_build_id(struct buffer *out, const char *path)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    Elf *elf = file < 0 ? NULL : elf_begin(file, ELF_C_READ_MMAP, NULL);
    const void *id = NULL;
    ssize_t length = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
    if (length > 0) {
        size_t size = MIN_OF((size_t)length, BUILD_ID_BYTES);
        size_t start = record_begin(out, 0, PERF_RECORD_MISC_USER | MISC_BUILD_ID_SIZE);
        buffer_u32(out, UINT32_MAX); /* the host */
        buffer_append(out, id, size);
        buffer_zeros(out, BUILD_ID_BYTES - size);
        buffer_u32(out, (uint32_t)size);
        put_padded_string(out, path);
        record_end(out, start);
    }
    elf_end(elf);
}

/* Takes a line of /proc/PID/maps: "start-end permissions offset major:minor inode path". */
static void write_mapping_if_new(struct tracer *tracer, char *line)
{
    uint64_t first = strtoull(line, &line, 16);
    uint64_t end = strtoull(line + 1, &line, 16);
    bool executable = line[3] == 'x';
    uint64_t offset = strtoull(line + 5, &line, 16);
    uint32_t major = (uint32_t)strtoul(line, &line, 16);
    uint32_t minor = (uint32_t)strtoul(line + 1, &line, 16);
    uint64_t inode = strtoull(line, &line, 10);
    const char *path = line + strspn(line, " ");
    if (!executable || MAP_FIND(&tracer->mappings, first, inode))
        return;
    MAP_PUT(&tracer->mappings, first, inode);
    MAP_DEINIT(&tracer->steps); /* other code may have been here */

    struct buffer *out = &tracer->records;
    size_t start = record_begin(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
    put_thread(tracer);
    buffer_u64(out, first);
    buffer_u64(out, end - first);
    buffer_u64(out, offset);
    buffer_u32(out, major);
    buffer_u32(out, minor);
    buffer_u64(out, inode);
    buffer_u64(out, 0);
    buffer_u32(out, PROT_READ | PROT_EXEC);
    buffer_u32(out, MAP_PRIVATE);
    put_padded_string(out, *path ? path : "//anon");
    put_thread_and_time(tracer);
    record_end(out, start);
    if (*path == '/')
        write_build_id(&tracer->build_ids, path);
}

static struct buffer read_process_file(const struct tracer *tracer, const char *name)
{
    AUTO_FREE char *path = string_format("/proc/%d/%s", tracer->pid, name);
    struct buffer content = {0};
    struct error *error = file_read(path, &content);
    if (error)
        errx(FAILED, "%s", error->message);
    return content;
}

static void write_new_mappings(struct tracer *tracer)
{
    CLEANUP(buffer_deinit) struct buffer maps = read_process_file(tracer, "maps");
    buffer_u8(&maps, 0);
    char *rest = NULL;
    for (char *line = strtok_r((char *)maps.items, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        write_mapping_if_new(tracer, line);
}

/* Walks as the kernel does, so it too misses the caller inside a prologue or an epilogue. */
static void put_call_chain(struct tracer *tracer, uint64_t ip)
{
    uint64_t chain[MOST_FRAMES + 1] = {(uint64_t)PERF_CONTEXT_USER, ip};
    size_t count = 2;
    struct pair frame = {.first = tracer->registers.rbp};
    while (count < COUNT_OF(chain) && frame.first >= tracer->registers.rsp &&
           pread(tracer->memory, &frame, sizeof frame, (off_t)frame.first) == sizeof frame)
        chain[count++] = frame.second;
    buffer_u64(&tracer->records, count);
    buffer_append(&tracer->records, chain, count * sizeof *chain);
}

static void write_stack(struct tracer *tracer)
{
    if (!tracer->unwritten)
        return;
    struct buffer *out = &tracer->records;
    size_t start = record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    buffer_u64(out, tracer->registers.rip);
    put_thread_and_time(tracer);
    buffer_u64(out, tracer->unwritten);
    if (tracer->call_chains)
        put_call_chain(tracer, tracer->registers.rip);

    /* A last, early stack overlaps the one before it no more than the others do. */
    size_t overlap = tracer->depth - MIN_OF(tracer->stride, tracer->depth);
    size_t count = MIN_OF(MIN_OF(tracer->depth, tracer->unwritten + overlap), tracer->branches.count);
    buffer_u64(out, count);
    for (size_t i = 1; i <= count; i++) {
        const struct pair *branch = &tracer->branches.items[tracer->branches.count - i];
        struct perf_branch_entry entry = {.from = branch->first, .to = branch->second, .predicted = 1};
        buffer_append(out, &entry, sizeof entry);
    }
    record_end(out, start);
    tracer->unwritten = 0;
}

static void write_file(const struct tracer *tracer)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_RAW,
        .size = sizeof attr,
        .config = INTEL_TAKEN_BRANCHES, /* perf takes the generic branch event with period 1 for BTS */
        .sample_period = tracer->stride,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_BRANCH_STACK | (tracer->call_chains ? PERF_SAMPLE_CALLCHAIN : 0),
        .branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .sample_id_all = 1,
    };
    const uint64_t section_size = sizeof(struct pair);
    const uint64_t attrs_size = sizeof attr + section_size, data_at = FILE_HEADER_SIZE + attrs_size;
    const uint64_t header[] = {
        FILE_HEADER_SIZE,
        attrs_size,
        FILE_HEADER_SIZE,
        attrs_size,
        data_at,
        tracer->records.count,
        0,
        0,
        1 << FEATURE_BUILD_ID,
        0,
        0,
        0,
    };
    CLEANUP(buffer_deinit) struct buffer file = {0};
    buffer_text(&file, "PERFILE2");
    buffer_append(&file, header, sizeof header);
    buffer_append(&file, &attr, sizeof attr);
    buffer_zeros(&file, section_size); /* a lone event needs no IDs */
    buffer_append(&file, tracer->records.items, tracer->records.count);
    buffer_u64(&file, file.count + section_size);
    buffer_u64(&file, tracer->build_ids.count);
    buffer_append(&file, tracer->build_ids.items, tracer->build_ids.count);
    struct error *error = file_write_atomically(tracer->output, file.items, file.count);
    if (error)
        errx(FAILED, "%s", error->message);
}

static enum step_kind kind_of(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return STEP_CONDITIONAL;
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_RET:
        return STEP_ALWAYS_TAKEN;
    case ZYDIS_CATEGORY_SYSCALL:
        return STEP_SYSTEM_CALL;
    default:
        return STEP_PLAIN;
    }
}

static struct step next_step(struct tracer *tracer)
{
    struct step *step = MAP_PUT(&tracer->steps, tracer->registers.rip, 0);
    if (step->length)
        return *step;
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ssize_t size = pread(tracer->memory, code, sizeof code, (off_t)step->address);
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (size <= 0 || !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, (size_t)size, &instruction)))
        errx(FAILED, "cannot decode the instruction at %#llx", tracer->registers.rip);
    step->length = instruction.length;
    step->kind = kind_of(&instruction);
    return *step;
}

/* Returns the wait status. The registers are fresh if that is a stop. */
static int wait_for_command(struct tracer *tracer)
{
    int status = 0;
    if (waitpid(tracer->pid, &status, 0) < 0)
        err(FAILED, "waitpid");
    if (WIFSTOPPED(status) && ptrace(PTRACE_GETREGS, tracer->pid, NULL, &tracer->registers))
        err(FAILED, "cannot read the registers");
    return status;
}

static int resume(struct tracer *tracer, int request)
{
    if (ptrace(request, tracer->pid, NULL, NULL))
        err(FAILED, "cannot resume the command");
    int status = wait_for_command(tracer);
    if (WIFSTOPPED(status) && status >> 8 != SIGTRAP)
        errx(FAILED, "the command got a signal or called exec, and neither is traced");
    return status;
}

static void launch(struct tracer *tracer, char **command)
{
    /* Steps are much faster when they wake no other CPU. */
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    (void)sched_setaffinity(0, sizeof here, &here);

    tracer->pid = fork();
    if (tracer->pid == 0) {
        (void)setenv("LD_BIND_NOW", "1", 1); /* lazy binding would cost a thousand steps a symbol */
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execvp(command[0], command);
        warn("%s", command[0]);
        _exit(FAILED);
    }
    if (tracer->pid < 0 || !WIFSTOPPED(wait_for_command(tracer)))
        errx(FAILED, "cannot start %s", command[0]);
    AUTO_FREE char *path = string_format("/proc/%d/mem", tracer->pid);
    tracer->memory = open(path, O_RDWR | O_CLOEXEC);
    if (tracer->memory < 0 ||
        ptrace(PTRACE_SETOPTIONS, tracer->pid, NULL, (long)(PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC)))
        err(FAILED, "cannot trace %s", command[0]);
}

static uint64_t entry_point(const struct tracer *tracer)
{
    CLEANUP(buffer_deinit) struct buffer vector = read_process_file(tracer, "auxv");
    for (size_t at = 0; at + sizeof(struct pair) <= vector.count; at += sizeof(struct pair)) {
        struct pair item;
        memcpy(&item, vector.items + at, sizeof item);
        if (item.first == AT_ENTRY)
            return item.second;
    }
    errx(FAILED, "the command has no entry point");
}

/* The loader takes longer than most test programs, so it runs at full speed up to a breakpoint. */
static void run_to_entry_point(struct tracer *tracer)
{
    uint64_t entry = entry_point(tracer);
    uint8_t original = 0;
    if (pread(tracer->memory, &original, 1, (off_t)entry) != 1 || pwrite(tracer->memory, "\xcc", 1, (off_t)entry) != 1)
        err(FAILED, "cannot set a breakpoint");
    if (!WIFSTOPPED(resume(tracer, PTRACE_CONT)))
        errx(FAILED, "the command ended before its entry point");
    tracer->registers.rip = entry;
    if (pwrite(tracer->memory, &original, 1, (off_t)entry) != 1 ||
        ptrace(PTRACE_SETREGS, tracer->pid, NULL, &tracer->registers))
        err(FAILED, "cannot remove the breakpoint");
}

static int step_to_the_end(struct tracer *tracer)
{
    for (;;) {
        struct step step = next_step(tracer);
        int status = resume(tracer, PTRACE_SINGLESTEP);
        if (!WIFSTOPPED(status)) {
            write_stack(tracer);
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        }
        bool jumped = tracer->registers.rip != step.address + step.length;
        if (step.kind == STEP_ALWAYS_TAKEN || (step.kind == STEP_CONDITIONAL && jumped)) {
            VECTOR_PUSH(&tracer->branches, (struct pair){step.address, tracer->registers.rip});
            if (++tracer->unwritten == tracer->stride)
                write_stack(tracer);
        } else if (step.kind == STEP_SYSTEM_CALL) {
            write_new_mappings(tracer);
        }
    }
}

static void parse_options(struct tracer *tracer, int argc, char **argv)
{
    for (int option; (option = getopt(argc, argv, "+o:d:s:g")) != -1;) {
        if (option == 'o')
            tracer->output = optarg;
        else if (option == 'd')
            tracer->depth = strtoul(optarg, NULL, 10);
        else if (option == 's')
            tracer->stride = strtoul(optarg, NULL, 10);
        else if (option == 'g')
            tracer->call_chains = true;
        else
            exit(FAILED);
    }
    if (!tracer->output || optind == argc || tracer->depth < 2 || tracer->depth > MOST_DEPTH)
        errx(FAILED, "usage: step_tracer -o FILE [-d DEPTH] [-s STRIDE] [-g] COMMAND...");
    if (!tracer->stride)
        tracer->stride = tracer->depth - 1;
}

int main(int argc, char **argv)
{
    static struct tracer tracer = {.depth = 32, .time = 1000000000};
    parse_options(&tracer, argc, argv);
    elf_version(EV_CURRENT);
    launch(&tracer, argv + optind);
    run_to_entry_point(&tracer);
    write_command_name(&tracer, argv[optind]);
    write_new_mappings(&tracer);
    int status = step_to_the_end(&tracer);
    write_file(&tracer);
    return status;
}

#else

int main(void)
{
    errx(FAILED, "only x86-64 can be traced");
}

#endif
