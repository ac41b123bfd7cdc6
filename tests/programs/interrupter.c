/* Stops and resumes the threads of a process as a debugger would, many times. Usage: interrupter PID */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static void interrupt(pid_t thread)
{
    if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0)
        return;
    int status = 0;
    ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    waitpid(thread, &status, __WALL);
    long signal_to_pass = status >> 16 ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_DETACH, thread, 0, signal_to_pass);
}

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/task", arguments[1]);
    DIR *threads = opendir(path);
    if (!threads)
        return 1;
    for (int round = 0; round < 200; round++) {
        rewinddir(threads);
        for (struct dirent *entry; (entry = readdir(threads));)
            interrupt((pid_t)strtol(entry->d_name, NULL, 10));
        usleep(1000);
    }
    return closedir(threads);
}
