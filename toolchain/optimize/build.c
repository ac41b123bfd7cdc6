#include "toolchain/optimize/build.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "load/load.h"
#include "profile/homes.h"
#include "toolchain/optimize/build_notes.h"
#include "toolchain/optimize/interceptor_image.h"
#include "toolchain/optimize/wrapper.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *make_link(const char *target, const char *folder, const char *name)
{
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    TRY(workspace_make_parents(path));
    unlink(path);
    return symlink(target, path) == 0 ? NULL : error_from_errno(errno, "cannot create %s", path);
}

/* Only for compilers that exist, since builds choose among those that they find. */
static struct error *make_wrappers(const struct workspace *work, const char *bin)
{
    CLEANUP(string_vector_deinit) string_vector old = folder_list(bin);
    VECTOR_EACH(name, &old) {
        AUTO_FREE char *path = string_format("%s/%s", bin, *name);
        unlink(path);
    }
    TRY(make_link(work->self, bin, WRAPPER_LAUNCHER));
    const char *search_path = workspace_variable(work, "PATH");
    AUTO_FREE char *folders = string_copy(text_or_empty(search_path));
    for (char *rest = folders; rest;) {
        CLEANUP(string_vector_deinit) string_vector names = folder_list(strsep(&rest, ":"));
        VECTOR_EACH(name, &names) {
            AUTO_FREE char *real = wrapper_takes_name(*name) ? wrapper_find_program(*name, search_path) : NULL;
            TRY(real ? make_link(work->self, bin, *name) : NULL);
        }
    }
    return NULL;
}

/* A later entry would not replace an earlier one. */
static void set_variable(string_vector *environment, const char *name, const char *value)
{
    AUTO_FREE char *start = string_format("%s=", name);
    char *entry = string_format("%s%s", start, value);
    VECTOR_EACH(old, environment) {
        if (text_starts_with(*old, start)) {
            free(*old);
            *old = entry;
            return;
        }
    }
    VECTOR_PUSH(environment, entry);
}

/* Puts an item at the head of a variable's list. */
static void extend_variable(const struct workspace *work, string_vector *environment, const char *name,
                            const char *item)
{
    const char *old = text_or_empty(workspace_variable(work, name));
    AUTO_FREE char *list = string_format("%s%s%s", item, *old ? ":" : "", old);
    set_variable(environment, name, list);
}

/* PATH does not reach a compiler that the build names by its path. */
static struct error *add_interceptor(const struct workspace *work, string_vector *environment)
{
    AUTO_FREE char *path = workspace_path(work, "interceptor.so");
    TRY(file_write_atomically(path, interceptor_image, interceptor_image_size));
    /* On a file system that runs no code, every process would complain of it. */
    if (chmod(path, 0755) != 0 || access(path, X_OK) != 0) {
        warnings_add(work->warnings,
                     error_detail(error_from_errno(errno, "cannot use %s", path),
                                  "To reach compilers named by path, name another folder with --work-dir."));
        return NULL;
    }
    extend_variable(work, environment, "LD_PRELOAD", path);
    /* Or a sanitized tool of the build would refuse to start. */
    extend_variable(work, environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return NULL;
}

static struct error *make_environment(const struct workspace *work, const char *bin, const char *launcher,
                                      const char *state, string_vector *environment)
{
    for (const char *const *entry = work->request->environment; *entry; entry++)
        VECTOR_PUSH(environment, string_copy(*entry));
    const char *old_path = workspace_variable(work, "PATH");
    AUTO_FREE char *path = string_format("%s:%s", bin, old_path ? old_path : "/usr/bin:/bin");
    set_variable(environment, "PATH", path);
    set_variable(environment, WRAPPER_VARIABLE, state);
    set_variable(environment, "RUSTC_WRAPPER", launcher);
    /* A cache in front of a wrapper cannot see the flags, and would give both builds the same objects. */
    set_variable(environment, "CCACHE_DISABLE", "1");
    /* rustc's options for sample profiles are unstable. */
    if (!workspace_variable(work, "RUSTC_BOOTSTRAP"))
        set_variable(environment, "RUSTC_BOOTSTRAP", "1");
    TRY(add_interceptor(work, environment));
    VECTOR_PUSH(environment, NULL);
    return NULL;
}

/* The copies outlast the job, since the build's dependency files may name them. */
static struct error *write_homes(const struct workspace *work, const char *state, const char *path)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(load_profile(path, &profile));
    VECTOR_EACH(function, &profile.functions)
        if (home_of((*function)->name))
            build_notes_add(state, WRAPPER_HOMES, home_of((*function)->name));
    AUTO_FREE char *copies = workspace_path(work, "own-profiles/");
    TRY(workspace_make_parents(copies));
    return make_link(copies, state, WRAPPER_COPIES);
}

static struct error *write_state(const struct workspace *work, const char *state, const char *profile)
{
    AUTO_FREE char *top = realpath(".", NULL), *whole = profile ? realpath(profile, NULL) : NULL;
    if (!top || (profile && !whole))
        return error_from_errno(errno, "cannot find %s", top ? profile : "the current directory");
    TRY(make_link(top, state, WRAPPER_TOP));
    TRY(make_link(work->self, state, WRAPPER_LAUNCHER));
    TRY(whole ? make_link(whole, state, WRAPPER_PROFILE) : NULL);
    TRY(whole ? write_homes(work, state, whole) : NULL);
    return whole && work->request->post_link ? make_link(".", state, WRAPPER_BOLT) : NULL;
}

/* What a build system compiles to learn about the compiler is no part of the program. */
static bool is_trial(const char *source)
{
    return text_starts_with(path_base_name(source), "conftest.") || strstr(source, "/CMakeFiles/CMakeScratch/") ||
           strstr(source, "/CMakeFiles/CMakeTmp/") || strstr(source, "/meson-private/") ||
           fnmatch("CMakeC*Compiler*", path_base_name(source), 0) == 0;
}

static string_vector read_sources(const char *state, const char *name)
{
    CLEANUP(string_vector_deinit) string_vector lines = build_notes_read(state, name);
    string_vector sources = {0};
    VECTOR_EACH(line, &lines)
        if (!is_trial(*line))
            VECTOR_PUSH(&sources, string_copy(*line));
    return sources;
}

/* It is no error, since a script that stands for the compiler may add the option. */
static void warn_if_unoptimized(const struct workspace *work, const char *state)
{
    CLEANUP(string_vector_deinit) string_vector optimized = read_sources(state, WRAPPER_OPTIMIZED);
    if (!optimized.count)
        warnings_add(
            work->warnings,
            error_detail(
                error_new("the build does not optimize, and a profile then does nothing"),
                "Build as for a release: with -O2, CMAKE_BUILD_TYPE=Release, --buildtype=release or --release."));
}

struct error *build_advise(struct error *error)
{
    error_detail(error, "If the build was up to date, have --build clean first, as in 'make clean all'.");
    return error_detail(error, "No flag reaches a compiler in a container, on another machine, or behind a tool that "
                               "clears the environment, as sudo, SCons and Bazel do.");
}

static bool is_unchanged(const struct stat *before, const struct stat *after)
{
    return before->st_ino == after->st_ino && before->st_ctim.tv_sec == after->st_ctim.tv_sec &&
           before->st_ctim.tv_nsec == after->st_ctim.tv_nsec;
}

static struct error *check_outcome(const struct workspace *work, const struct stat *before, size_t compiled)
{
    const char *program = work->request->program;
    struct stat after;
    if (!compiled)
        return build_advise(error_new("the build compiled nothing with hotfeed's flags"));
    if (stat(program, &after) != 0)
        return error_detail(error_from_errno(errno, "the build did not make %s", program),
                            "Give --program the path of what it makes, from the current directory.");
    return is_unchanged(before, &after) ? build_advise(error_new("the build left %s as it was", program)) : NULL;
}

struct error *build_program(struct workspace *work, enum build_purpose purpose, const char *profile,
                            struct build_sources *sources)
{
    static const char *const titles[] = {[BUILD_TRAINING] = "building for profiling",
                                         [BUILD_PLAIN] = "building without a profile, to compare with",
                                         [BUILD_RELEASE] = "building with the profile"};
    workspace_begin_step(work, "build", titles[purpose]);
    AUTO_FREE char *bin = workspace_path(work, "bin"), *launcher = workspace_path(work, "bin/" WRAPPER_LAUNCHER);
    AUTO_FREE char *state = workspace_path(work, "scratch/build-%u", work->steps);
    CLEANUP(string_vector_deinit) string_vector environment = {0};
    TRY(make_wrappers(work, bin));
    TRY(write_state(work, state, profile));
    TRY(purpose == BUILD_TRAINING ? make_link(".", state, WRAPPER_TRAINING) : NULL);
    TRY(make_environment(work, bin, launcher, state, &environment));

    struct stat before = {0};
    stat(work->request->program, &before);
    double start = seconds_now();
    struct work_command command = {
        .role = "the build", .text = work->request->build, .environment = (const char *const *)environment.items};
    struct error *error = workspace_run(work, &command, NULL);
    CLEANUP(string_vector_deinit) string_vector problems = build_notes_read(state, WRAPPER_PROBLEMS);
    VECTOR_EACH(problem, &problems)
        warnings_add(work->warnings, error_new("%s", *problem));
    TRY(error);
    sources->compiled = read_sources(state, WRAPPER_COMPILED);
    sources->own_profiles = build_notes_read(state, WRAPPER_SERVED);
    if (problems.count && !sources->compiled.count)
        return error_new("the build's compiler could not be given hotfeed's flags");
    TRY(workspace_explain(work, check_outcome(work, &before, sources->compiled.count), work->request->build));
    warn_if_unoptimized(work, state);
    workspace_tell(work, "compiled %s file%s in %.1f s", COUNTED(sources->compiled.count), seconds_now() - start);
    return NULL;
}

void build_sources_deinit(struct build_sources *sources)
{
    string_vector_deinit(&sources->compiled);
    string_vector_deinit(&sources->own_profiles);
}
