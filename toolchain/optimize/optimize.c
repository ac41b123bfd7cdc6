#include "toolchain/optimize/optimize.h"

#include "base/file.h"
#include "load/load.h"
#include "toolchain/optimize/applied.h"
#include "toolchain/optimize/build.h"
#include "toolchain/optimize/copies.h"
#include "toolchain/optimize/post_link.h"
#include "toolchain/optimize/train.h"

#include <errno.h>
#include <unistd.h>

static struct error *build_for_release(struct workspace *work, const char *profile, const string_vector *binaries,
                                       struct optimize_result *result)
{
    CLEANUP(build_sources_deinit) struct build_sources sources = {0};
    TRY(build_program(work, BUILD_RELEASE, profile, &sources));
    TRY(applied_measure(work, profile, binaries, &sources, &result->applied));
    bool is_enough = result->applied >= work->request->least_applied_percent / 100;
    result->verdict = is_enough ? VERDICT_BUILT : VERDICT_NOT_APPLIED;
    return NULL;
}

static struct error *repeat_release_build(struct workspace *work, const char *bolt, struct optimize_result *result)
{
    const struct optimize_request *request = work->request;
    CLEANUP(profile_deinit) struct profile readable = {0};
    TRY(load_profile(request->use, &readable));
    AUTO_FREE char *layout = string_format("%s" POST_LINK_SUFFIX, request->use);
    if (bolt && access(layout, R_OK) != 0)
        return error_from_errno(errno, "cannot read BOLT's profile %s", layout);
    CLEANUP(string_vector_deinit) string_vector binaries = {0};
    VECTOR_PUSH(&binaries, string_copy(request->program));
    VECTOR_EACH(library, &request->libraries)
        VECTOR_PUSH(&binaries, string_copy(*library));
    TRY(build_for_release(work, request->use, &binaries, result));
    return bolt && result->verdict == VERDICT_BUILT ? post_link_rewrite(work, bolt, layout) : NULL;
}

static struct error *add_post_link(struct workspace *work, const char *bolt, struct training *layout)
{
    AUTO_FREE char *path = workspace_path(work, "candidate" POST_LINK_SUFFIX);
    TRY(train_program(work, true, layout));
    TRY(file_write_atomically(path, layout->profile.items, layout->profile.count));
    return post_link_rewrite(work, bolt, path);
}

/* Unless the optimized build has proved itself, the plain one is left in place. */
static struct error *compare_builds(struct workspace *work, const string_vector *binaries,
                                    struct optimize_result *result)
{
    TRY(copies_keep(work, binaries, SIDE_OPTIMIZED));
    struct error *error = measure_builds(work, binaries, &result->speedup);
    result->verdict = result->speedup.high < 1  ? VERDICT_SLOWER
                      : result->speedup.low > 1 ? VERDICT_FASTER
                                                : VERDICT_NOISE;
    struct error *placing =
        copies_put_in_place(work, binaries, error || result->verdict == VERDICT_SLOWER ? SIDE_PLAIN : SIDE_OPTIMIZED);
    if (error)
        error_destroy(placing);
    return error ? error : placing;
}

static struct error *write_profiles(const char *path, const struct training *training, const struct training *layout)
{
    AUTO_FREE char *layout_path = string_format("%s" POST_LINK_SUFFIX, path);
    if (layout->profile.count)
        TRY(file_write_atomically(layout_path, layout->profile.items, layout->profile.count));
    return file_write_atomically(path, training->profile.items, training->profile.count);
}

static struct error *train_and_build_plain(struct workspace *work, const struct build_sources *for_training,
                                           struct training *training)
{
    struct timespec built;
    clock_gettime(CLOCK_REALTIME, &built);
    TRY(train_program(work, false, training));
    TRY(copies_check_trained(work, built));
    /* GCC's code for training is its plain code. */
    if (training->is_from_gcc)
        return NULL;
    CLEANUP(build_sources_deinit) struct build_sources sources = {0};
    TRY(build_program(work, BUILD_PLAIN, NULL, &sources));
    return applied_check_rebuilt(&training->binaries, for_training, &sources);
}

static struct error *train_and_build(struct workspace *work, const char *bolt, struct optimize_result *result)
{
    CLEANUP(build_sources_deinit) struct build_sources sources = {0};
    CLEANUP(training_deinit) struct training training = {0}, layout = {0};
    /* It outlasts the job, since the build's dependency files may name it. */
    AUTO_FREE char *candidate = workspace_path(work, "candidate.prof");

    TRY(build_program(work, BUILD_TRAINING, NULL, &sources));
    struct error *error = train_and_build_plain(work, &sources, &training);
    if (error) {
        /* A build system takes those objects for up to date. */
        warnings_add(work->warnings, error_detail(error_new("%s is left as built for training, which can be slower",
                                                            work->request->program),
                                                  "Clean everything before you build it for use."));
        return error;
    }
    result->training_runs = training.runs;
    result->has_enough_samples = training.is_enough;
    for (size_t i = 1; i < training.binaries.count; i++)
        VECTOR_PUSH(&result->libraries, string_copy(training.binaries.items[i]));
    TRY(copies_keep(work, &training.binaries, SIDE_PLAIN));
    TRY(file_write_atomically(candidate, training.profile.items, training.profile.count));

    TRY(build_for_release(work, candidate, &training.binaries, result));
    if (result->verdict == VERDICT_NOT_APPLIED)
        return NULL;
    TRY(bolt ? add_post_link(work, bolt, &layout) : NULL);
    TRY(compare_builds(work, &training.binaries, result));
    return result->verdict == VERDICT_SLOWER ? NULL : write_profiles(work->request->output, &training, &layout);
}

static struct error *run_steps(struct workspace *work, struct optimize_result *result)
{
    const struct optimize_request *request = work->request;
    AUTO_FREE char *bolt = NULL;
    TRY(request->post_link ? post_link_find_bolt(work, &bolt) : NULL);
    if (request->use)
        return repeat_release_build(work, bolt, result);
    TRY(file_check_writable(request->output));
    return train_and_build(work, bolt, result);
}

struct error *optimize_run(const struct optimize_request *request, struct optimize_result *result,
                           struct warnings *warnings)
{
    CLEANUP(workspace_close) struct workspace work = {0};
    TRY(workspace_open(&work, request, warnings));
    struct error *error = run_steps(&work, result);
    result->stop_signal = work.supervisor.stop_signal;
    return error;
}

void optimize_result_deinit(struct optimize_result *result)
{
    string_vector_deinit(&result->libraries);
}
