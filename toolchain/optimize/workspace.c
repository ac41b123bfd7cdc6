#include "toolchain/optimize/workspace.h"

#include "base/file.h"
#include "base/text.h"
#include "toolchain/optimize/server.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SHOWN_LINES = 8,
    SHOWN_BYTES = 4096,
    OPEN_FOLDERS = 8,
};

/* Without it a folder is somebody else's, and nothing in it is removed. */
static const char lock_name[] = "hotfeed-optimize.lock";

const char *workspace_variable(const struct workspace *work, const char *name)
{
    for (const char *const *entry = work->request->environment; *entry; entry++)
        if (text_starts_with(*entry, name) && (*entry)[strlen(name)] == '=')
            return *entry + strlen(name) + 1;
    return NULL;
}

char *workspace_path(const struct workspace *work, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *name = string_format_list(format, arguments);
    va_end(arguments);
    return string_format("%s/%s", work->folder, name);
}

struct error *workspace_make_parents(const char *path)
{
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = string_copy_length(path, (size_t)(slash - path));
        if (mkdir(folder, 0777) != 0 && errno != EEXIST)
            return error_from_errno(errno, "cannot create %s", folder);
    }
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_folder(const struct workspace *work, const char *name)
{
    AUTO_FREE char *path = workspace_path(work, "%s", name);
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

bool workspace_can_be_at(const char *path)
{
    return !strpbrk(path, ": \t\n");
}

static struct error *take_folder(struct workspace *work)
{
    const char *given = work->request->work_folder;
    AUTO_FREE char *lock = string_format("%s/%s", given, lock_name);
    TRY(workspace_make_parents(lock));
    CLEANUP(string_vector_deinit) string_vector names = folder_list(given);
    if (names.count && access(lock, F_OK) != 0)
        return error_new("%s holds other files", given);
    work->lock = open(lock, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (work->lock < 0)
        return error_from_errno(errno, "cannot create %s", lock);
    if (flock(work->lock, LOCK_EX | LOCK_NB) != 0)
        return error_new("another 'hotfeed optimize' is working in %s", given);
    AUTO_FREE char *folder = realpath(given, NULL);
    if (!folder || !workspace_can_be_at(folder))
        return error_new("the path of %s has a space or a colon, so it cannot stand in PATH and LD_PRELOAD", given);
    work->folder = string_copy(folder);
    return NULL;
}

struct error *workspace_open(struct workspace *work, const struct optimize_request *request, struct warnings *warnings)
{
    *work = (struct workspace){.request = request, .warnings = warnings, .lock = -1};
    TRY(signal_watch_init(&work->supervisor.signals, false));
    work->self = realpath("/proc/self/exe", NULL);
    if (!work->self)
        return error_from_errno(errno, "cannot find hotfeed's own path");
    TRY(error_detail(take_folder(work), "Name another folder with --work-dir."));
    static const char *const fresh[] = {"logs/", "scratch/"};
    for (size_t i = 0; i < COUNT_OF(fresh); i++) {
        remove_folder(work, fresh[i]);
        AUTO_FREE char *path = workspace_path(work, "%s", fresh[i]);
        TRY(workspace_make_parents(path));
    }
    return NULL;
}

void workspace_close(struct workspace *work)
{
    if (!work->request)
        return;
    if (work->folder)
        remove_folder(work, "scratch");
    close_descriptor_at(&work->lock);
    signal_watch_deinit(&work->supervisor.signals);
    free(work->self);
    free(work->folder);
    free(work->log);
    free(work->trained_path);
}

void workspace_begin_step(struct workspace *work, const char *log_name, const char *text)
{
    free(work->log);
    work->log = workspace_path(work, "logs/%u-%s.log", ++work->steps, log_name);
    work->request->listener->step(text);
}

static void write_to_log(const struct workspace *work, const char *prefix, const char *text)
{
    AUTO_FREE char *line = string_format("%s%s\n", prefix, text);
    AUTO_CLOSE int log = open(work->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    (void)file_write_all(log, line, strlen(line));
}

void workspace_tell(const struct workspace *work, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_format_list(format, arguments);
    va_end(arguments);
    write_to_log(work, "# ", text);
    work->request->listener->result(text);
}

static void add_end_of_log(struct error *error, const char *path)
{
    char text[SHOWN_BYTES + 1] = {0};
    AUTO_CLOSE int log = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = log < 0 ? 0 : lseek(log, 0, SEEK_END);
    if (size <= 0 || pread(log, text, SHOWN_BYTES, MAX_OF(size - SHOWN_BYTES, 0)) <= 0)
        return;
    AUTO_VECTOR string_list lines = {0};
    /* The recorder's summary would push out what the command has said. */
    bool is_summary = false;
    for (char *rest = text; rest && *rest;) {
        const char *line = strsep(&rest, "\n");
        is_summary = text_starts_with(line, "hotfeed: recorded ") || (is_summary && text_starts_with(line, "  "));
        if (!is_summary)
            VECTOR_PUSH(&lines, line);
    }
    for (size_t i = lines.count - MIN_OF(lines.count, SHOWN_LINES); i < lines.count; i++)
        error_detail(error, "| %s", lines.items[i]);
}

struct error *workspace_explain(const struct workspace *work, struct error *error, const char *command)
{
    if (!error)
        return NULL;
    error_detail(error, "command: %s", command);
    error_detail(error, "log:     %s", work->log);
    add_end_of_log(error, work->log);
    return error;
}

static struct error *judge(const struct workspace *work, const char *role, const char *text, int status)
{
    return status ? workspace_explain(work, error_new("%s failed with status %d", role, status), text) : NULL;
}

static struct error *serve(struct workspace *work, const struct work_command *command, struct task *server)
{
    struct error *error = server_wait_until_ready(server->keeper.pid, server, &work->supervisor);
    TRY(work->supervisor.stop_signal ? error : workspace_explain(work, error, command->text));
    if (task_has_ended(server))
        return workspace_explain(work, server_ended_early(server->result.status), command->text);
    struct task_result load = {0};
    write_to_log(work, "$ ", command->load);
    TRY(task_run(&(struct task_request){SHELL_COMMAND(command->load), NULL, work->log}, &work->supervisor, &load));
    /* A load may shut its server down, but a crash is the cause of whatever the load then says. */
    TRY(task_wait(server, &work->supervisor, 0));
    if (task_has_ended(server) && server->result.status)
        return workspace_explain(work, server_ended_early(server->result.status), command->text);
    task_end(server);
    return judge(work, "the load", command->load, load.status);
}

struct error *workspace_run(struct workspace *work, const struct work_command *command, double *cpu_seconds)
{
    struct task_request request = {command->arguments ? command->arguments : SHELL_COMMAND(command->text),
                                   command->environment, work->log};
    CLEANUP(task_end) struct task task = {0};
    TRY(supervisor_check(&work->supervisor));
    write_to_log(work, "$ ", command->text);
    TRY(task_start(&task, &request, &work->supervisor));
    TRY(command->load ? serve(work, command, &task) : task_wait(&task, &work->supervisor, -1));
    if (cpu_seconds)
        *cpu_seconds = task.result.cpu_seconds;
    return command->load ? NULL : judge(work, command->role, command->text, task.result.status);
}
