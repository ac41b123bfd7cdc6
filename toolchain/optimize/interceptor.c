/*
 * A library of its own, which every process of a build preloads. A compiler that was started by its path has passed no
 * wrapper, so it hands itself to the launcher before it does anything. It cannot loop: wrappers unset the variable.
 */
#include "toolchain/optimize/tool_names.h"
#include "toolchain/optimize/wrapper.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

/* By the file's own name, since a link to a compiler may have any. */
static bool runs_wrapped_tool(void)
{
    char path[PATH_MAX] = {0};
    const char *slash = readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    return slash && tool_is_wrapped(slash + 1);
}

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void hand_over(int count, char **arguments)
{
    const char *build = getenv(WRAPPER_VARIABLE), *started_as = (const char *)getauxval(AT_EXECFN);
    if (!build || !started_as || !runs_wrapped_tool() || count < 1)
        return;
    char launcher[PATH_MAX], tool[PATH_MAX];
    char **command = (char **)calloc((size_t)count + 2, sizeof *command);
    if (!command)
        return;
    snprintf(launcher, sizeof launcher, "%s/" WRAPPER_LAUNCHER, build);
    snprintf(tool, sizeof tool, "%s%s", strchr(started_as, '/') ? "" : "./", started_as);
    command[0] = launcher;
    command[1] = tool;
    for (int i = 1; i < count; i++)
        command[i + 1] = arguments[i];
    execv(launcher, command);
    free((void *)command);
}
