#include "toolchain/check/check_ir.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/parallel.h"
#include "toolchain/check/check_module.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The first byte of what a child hands back. */
enum {
    ANSWER_FACTS = 1, /* two flags, then facts */
    ANSWER_ERROR = 2, /* the message and its details, as strings */
    MOST_QUOTED_LINES = 8,
};

/* Files are in memory, so that an interrupted check leaves nothing behind. */
struct child {
    pid_t id;
    size_t source;
    int answer, log;
};

struct trait_tally {
    size_t count, first;
};

struct pool {
    struct check_facts *facts;
    const ir_sources *sources;
    const struct check_ir_options *options;
    VECTOR(struct child) running;
    struct trait_tally optimized, without_debug_info;
};

static struct error *read_back(int descriptor, struct buffer *content)
{
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", descriptor);
    return file_read(path, content);
}

static struct error *quote_log(struct error *error, int log)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    error_destroy(read_back(log, &text));
    const char *line = buffer_as_string(&text);
    for (int i = 0; *line && i < MOST_QUOTED_LINES; i++) {
        size_t length = strcspn(line, "\n");
        error_detail(error, "%.*s", (int)length, line);
        line += length + (line[length] != 0);
    }
    return error;
}

static struct error *compile(const struct ir_source *source, struct buffer *ir)
{
    AUTO_CLOSE int output = memfd_create("ir", MFD_CLOEXEC);
    if (output < 0)
        return error_from_errno(errno, "cannot make room for its IR");
    AUTO_FREE char **words = (char **)memory_zeroed(source->command.count + 1, sizeof *words);
    memcpy((void *)words, (const void *)source->command.items, source->command.count * sizeof *words);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addchdir_np(&actions, source->directory);
    pid_t compiler = 0;
    int status = 0, code = posix_spawnp(&compiler, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (code)
        return error_from_errno(code, "cannot run %s in %s", words[0], source->directory);
    if (waitpid(compiler, &status, 0) < 0 || status != 0)
        return error_detail(quote_log(error_new("%s could not compile it", words[0]), STDERR_FILENO),
                            "Build the project once, so that generated files exist, or check with --binary.");
    return read_back(output, ir);
}

static struct error *examine(struct pool *pool, size_t index, struct module_traits *traits)
{
    const struct ir_source *source = &pool->sources->items[index];
    CLEANUP(buffer_deinit) struct buffer ir = {0};
    TRY(source->command.count ? compile(source, &ir) : file_read(source->file, &ir));
    MAP_DEINIT(&pool->facts->known);
    pool->facts->skips_none = source->skips_none;
    return check_module(pool->facts, &ir, pool->options->library, index == 0 ? pool->options->profile_path : NULL,
                        traits);
}

static _Noreturn void run_child(struct pool *pool, const struct child *child)
{
    dup2(child->log, STDOUT_FILENO);
    dup2(child->log, STDERR_FILENO);
    struct module_traits traits = {0};
    struct error *error = examine(pool, child->source, &traits);
    struct buffer answer = {0};
    buffer_u8(&answer, error ? ANSWER_ERROR : ANSWER_FACTS);
    if (error) {
        buffer_string(&answer, error->message);
        VECTOR_EACH(detail, &error->details)
            buffer_string(&answer, *detail);
    } else {
        buffer_u8(&answer, traits.is_optimized);
        buffer_u8(&answer, traits.lacks_debug_info);
        VECTOR_EACH(fact, &pool->facts->known) {
            buffer_u64(&answer, fact->function);
            buffer_u64(&answer, fact->statement);
        }
    }
    _exit(file_write_all(child->answer, answer.items, answer.count) != 0);
}

static struct error *start_child(struct pool *pool, size_t source)
{
    struct child child = {-1, source, memfd_create("answer", MFD_CLOEXEC), memfd_create("log", MFD_CLOEXEC)};
    if (child.answer >= 0 && child.log >= 0)
        child.id = fork();
    if (child.id == 0)
        run_child(pool, &child);
    if (child.id < 0) {
        struct error *error = error_from_errno(errno, "cannot start a process for LLVM");
        close_descriptor_at(&child.answer);
        close_descriptor_at(&child.log);
        return error;
    }
    VECTOR_PUSH(&pool->running, child);
    return NULL;
}

static void tally_add(struct trait_tally *tally, bool applies, size_t source)
{
    if (applies && (tally->count++ == 0 || source < tally->first))
        tally->first = source;
}

static struct error *take_answer(struct pool *pool, const struct child *child, int status)
{
    CLEANUP(buffer_deinit) struct buffer answer = {0};
    TRY(read_back(child->answer, &answer));
    if (status != 0 || !answer.count) {
        struct error *error =
            error_new("LLVM stopped on it (%s)", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave up");
        return error_detail(quote_log(error, child->log), "Make the IR again, or check with --binary.");
    }
    struct cursor cursor = cursor_over(answer.items, answer.count);
    if (cursor_u8(&cursor) == ANSWER_ERROR) {
        struct error *error = error_new("%s", cursor_string(&cursor));
        while (cursor_left(&cursor))
            error_detail(error, "%s", cursor_string(&cursor));
        return error;
    }
    tally_add(&pool->optimized, cursor_u8(&cursor), child->source);
    tally_add(&pool->without_debug_info, cursor_u8(&cursor), child->source);
    while (cursor_left(&cursor)) {
        uint64_t function = cursor_u64(&cursor), statement = cursor_u64(&cursor);
        MAP_PUT(&pool->facts->known, function, statement);
    }
    return NULL;
}

static struct error *finish_a_child(struct pool *pool)
{
    int status = 0;
    pid_t ended = waitpid(-1, &status, 0);
    if (ended < 0 && errno != EINTR) {
        pool->running.count = 0;
        return error_from_errno(errno, "cannot wait for LLVM");
    }
    VECTOR_EACH(child, &pool->running) {
        if (child->id != ended)
            continue;
        struct error *error =
            error_context(take_answer(pool, child, status), "%s", pool->sources->items[child->source].file);
        close(child->answer);
        close(child->log);
        *child = pool->running.items[--pool->running.count];
        return error;
    }
    return NULL;
}

static void warn_of(const struct pool *pool, struct trait_tally tally, const char *trait, const char *advice)
{
    if (!tally.count)
        return;
    const char *file = pool->sources->items[tally.first].file;
    struct error *warning = tally.count == 1 ? error_new("%s %s", file, trait)
                                             : error_new("%s %s, like %zu more", file, trait, tally.count - 1);
    warnings_add(pool->options->warnings, error_detail(warning, "%s", advice));
}

struct error *check_ir(struct check_facts *facts, const ir_sources *sources, const struct check_ir_options *options)
{
    /* If it came to us ignored, no child could be waited for. */
    signal(SIGCHLD, SIG_DFL);
    struct pool pool = {.facts = facts, .sources = sources, .options = options};
    size_t workers = parallel_workers(options->jobs), next = 0;
    struct error *first = NULL;
    while (pool.running.count || (!first && next < sources->count)) {
        bool starts = !first && next < sources->count && pool.running.count < workers;
        struct error *error = starts ? start_child(&pool, next++) : finish_a_child(&pool);
        if (first)
            error_destroy(error);
        else
            first = error;
    }
    VECTOR_DEINIT(&pool.running);
    warn_of(&pool, pool.optimized, "is already optimized",
            "A profile applies before optimization, so this is an estimate. Add -Xclang -disable-llvm-passes when "
            "making the IR.");
    warn_of(&pool, pool.without_debug_info, "has no debug info",
            "Samples are matched by line. Add -g or -gline-tables-only when making the IR.");
    return first;
}

void ir_sources_deinit(ir_sources *sources)
{
    VECTOR_EACH(source, sources) {
        free(source->file);
        free(source->directory);
        string_vector_deinit(&source->command);
    }
    VECTOR_DEINIT(sources);
}
