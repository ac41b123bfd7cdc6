#include "views/stacks/name_hints.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/names/debug_package.h"

#include <fnmatch.h>
#include <string.h>

static const double LEAST_SHARE = 0.1;

static const struct runtime {
    const char *language;
    const char *files[4];    /* patterns for its programs and libraries */
    const char *interpreter; /* how the names of its interpreter's functions start; NULL if that is generated too */
    const char *advice[2];
} RUNTIMES[] = {
    {"Python",
     {"python", "python[23]*", "libpython[23]*"},
     "",
     {"Run Python 3.12 or later with -X perf, and record with -g.",
      "For any version, 'py-spy record --format raw' writes folded text, which report, flame and diff read."}},
    {"Ruby",
     {"ruby", "ruby[0-9]*", "libruby[-.]*"},
     "",
     {"'rbspy record --format collapsed' and 'stackprof --stackcollapse' write folded text, which report, flame and "
      "diff read.",
      "From Ruby 3.3 on, --yjit --yjit-perf names compiled code."}},
    {"JavaScript",
     {"node", "nodejs", "libnode.so*"},
     "Builtins_",
     {"Run node with --perf-basic-prof --interpreted-frames-native-stack, and record with -g.",
      "Keep the /tmp/perf-PID.map that it writes."}},
    {"Java",
     {"java", "libjvm.so"},
     NULL,
     {"Run Java 17 or later with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit. Stacks also need "
      "-XX:+PreserveFramePointer, unless 'hotfeed record -g' takes them on x86-64.",
      "For one that still runs, 'jcmd PID Compiler.perfmap' writes the names to /tmp/perf-PID.map."}},
};

struct process {
    uint64_t pid, unused_key;
    const struct runtime *runtime;
    bool has_names; /* from its map of JIT code */
};

/* For a string of the table. */
struct file_facts {
    uint64_t path, unused_key;
    const struct runtime *runtime;
    double nameless;
};

struct survey {
    const struct stack_table *table;
    MAP(struct process) processes;
    MAP(struct file_facts) files;
    double total, nameless[COUNT_OF(RUNTIMES)];
};

static const struct runtime *runtime_named(const char *file)
{
    for (size_t i = 0; i < COUNT_OF(RUNTIMES); i++)
        for (const char *const *pattern = RUNTIMES[i].files; *pattern; pattern++)
            if (fnmatch(*pattern, file, 0) == 0)
                return &RUNTIMES[i];
    return NULL;
}

static struct file_facts *facts_of(struct survey *survey, const char *path)
{
    struct file_facts *facts = MAP_FIND(&survey->files, (uintptr_t)path, 0);
    if (!facts) {
        facts = MAP_PUT(&survey->files, (uintptr_t)path, 0);
        facts->runtime = runtime_named(path_base_name(path));
    }
    return facts;
}

static void learn_process(struct survey *survey, const struct named_stack *stack)
{
    struct process *process = MAP_PUT(&survey->processes, (uint64_t)stack->pid, (uintptr_t)stack->process_name);
    if (!process->runtime)
        process->runtime = facts_of(survey, stack->process_name)->runtime;
    const char *previous = NULL;
    for (size_t level = 0; level < stack->depth; level++) {
        const char *binary = stack_table_frame(survey->table, stack, level)->binary;
        if (binary == previous)
            continue;
        previous = binary;
        process->has_names |= strcmp(binary, JIT_BINARY_NAME) == 0;
        if (!process->runtime)
            process->runtime = facts_of(survey, binary)->runtime;
    }
}

static bool is_nameless(const struct named_frame *frame)
{
    return !*frame->symbol && *frame->function == '[';
}

static bool is_generated(const struct named_frame *frame)
{
    const char *path = frame->binary;
    return !*path || text_starts_with(path, "//anon") || text_starts_with(path, "[anon") ||
           text_starts_with(path, "/tmp/perf-") || text_starts_with(path, "/memfd:");
}

/* Whether a function of the language was running, or had called what was, and has no name. */
static bool hides_function(struct survey *survey, const struct named_stack *stack, const struct process *process)
{
    const char *interpreter = process->has_names ? NULL : process->runtime->interpreter;
    for (size_t level = stack->depth; level-- > 0;) {
        const struct named_frame *frame = stack_table_frame(survey->table, stack, level);
        if (strcmp(frame->binary, JIT_BINARY_NAME) == 0)
            return false;
        if (!frame->in_kernel && is_nameless(frame) && is_generated(frame))
            return true;
        if (interpreter && facts_of(survey, frame->binary)->runtime && text_starts_with(frame->function, interpreter))
            return true;
    }
    return false;
}

static void weigh_stack(struct survey *survey, const struct named_stack *stack)
{
    const struct process *process = MAP_PUT(&survey->processes, (uint64_t)stack->pid, (uintptr_t)stack->process_name);
    if (process->runtime && hides_function(survey, stack, process))
        survey->nameless[process->runtime - RUNTIMES] += (double)stack->weight;
    const struct named_frame *leaf = stack_table_frame(survey->table, stack, stack->depth - 1);
    if (is_nameless(leaf))
        facts_of(survey, leaf->binary)->nameless += (double)stack->weight;
}

static void note_stripped(const struct module_files *files, const char *path, double share)
{
    VECTOR_EACH(file, &files->found) {
        if (!file->binary || strcmp(((const struct module *)file->module)->path, path) != 0 ||
            binary_has_symbol_table(file->binary))
            continue;
        AUTO_FREE char *advice = debug_package_advice(file->binary);
        struct error *note = error_new("%s is in code of %s that has no names, since the file is stripped",
                                       text_of_share(share).text, path);
        warnings_note(
            files->conversion->warnings,
            error_detail(
                note, "To get them, %s.",
                advice
                    ? advice
                    : "pass the unstripped build with --binary, or name its debug file's directory with --debug-dir"));
        return;
    }
}

void name_hints_add(const struct stack_table *table, const struct module_files *files)
{
    struct survey survey = {.table = table};
    VECTOR_EACH(stack, &table->stacks) {
        survey.total += (double)stack->weight;
        if (stack->series)
            learn_process(&survey, stack);
    }
    VECTOR_EACH(stack, &table->stacks)
        if (stack->series && stack->depth)
            weigh_stack(&survey, stack);
    for (size_t i = 0; i < COUNT_OF(RUNTIMES); i++) {
        if (survey.nameless[i] <= LEAST_SHARE * survey.total)
            continue;
        struct error *note = error_new("%s is in %s code whose functions have no names",
                                       text_of_share(survey.nameless[i] / survey.total).text, RUNTIMES[i].language);
        for (size_t line = 0; line < COUNT_OF(RUNTIMES[i].advice); line++)
            error_detail(note, "%s", RUNTIMES[i].advice[line]);
        warnings_note(files->conversion->warnings, note);
    }
    VECTOR_EACH(file, &survey.files)
        if (file->nameless > LEAST_SHARE * survey.total)
            note_stripped(files, (const char *)file->path, file->nameless / survey.total);
    MAP_DEINIT(&survey.processes);
    MAP_DEINIT(&survey.files);
}
