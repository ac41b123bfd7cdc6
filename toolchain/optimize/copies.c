#include "toolchain/optimize/copies.h"

#include "base/file.h"
#include "binary/binary.h"

#include <string.h>
#include <sys/stat.h>

static char *path_of_copy(const struct workspace *work, size_t index, enum build_side side)
{
    return workspace_path(work, "scratch/%s-%zu", side == SIDE_PLAIN ? "plain" : "optimized", index);
}

struct error *copy_file(const char *from, const char *to)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    TRY(file_read(from, &bytes));
    return file_write_atomically(to, bytes.items, bytes.count);
}

struct error *copies_keep(const struct workspace *work, const string_vector *binaries, enum build_side side)
{
    for (size_t i = 0; i < binaries->count; i++) {
        AUTO_FREE char *copy = path_of_copy(work, i, side);
        TRY(copy_file(binaries->items[i], copy));
    }
    return NULL;
}

static bool is_in_place(const char *copy, const char *path)
{
    struct build_id kept = binary_read_build_id(copy), found = binary_read_build_id(path);
    return build_id_matches(&kept, &found) || (!kept.size && !found.size);
}

struct error *copies_put_in_place(const struct workspace *work, const string_vector *binaries, enum build_side side)
{
    for (size_t i = 0; i < binaries->count; i++) {
        AUTO_FREE char *copy = path_of_copy(work, i, side);
        /* A library that the build does not make is never written. The program always is, so that both sides are. */
        if (i == 0 || !is_in_place(copy, binaries->items[i]))
            TRY(copy_file(copy, binaries->items[i]));
    }
    return NULL;
}

struct error *copies_check_in_place(const struct workspace *work, const string_vector *binaries, enum build_side side)
{
    for (size_t i = 0; i < binaries->count; i++) {
        AUTO_FREE char *copy = path_of_copy(work, i, side);
        if (!is_in_place(copy, binaries->items[i]))
            return error_detail(error_new("the measured command replaced %s", binaries->items[i]),
                                "Run the program itself, and not through its build system.");
    }
    return NULL;
}

void copies_note_trained(struct workspace *work, const char *path)
{
    free(work->trained_path);
    work->trained_path = string_copy(path);
}

struct error *copies_check_trained(const struct workspace *work, struct timespec since)
{
    const struct optimize_request *request = work->request;
    bool times_training = request->load || !request->measure;
    AUTO_FREE char *ran = work->trained_path ? realpath(work->trained_path, NULL) : NULL;
    AUTO_FREE char *program = realpath(request->program, NULL);
    struct stat status;
    if (!times_training || !ran || !program || strcmp(ran, program) == 0 || stat(ran, &status) != 0)
        return NULL;
    /* A training that makes its own copy does so for each build. */
    if (status.st_ctim.tv_sec != since.tv_sec ? status.st_ctim.tv_sec > since.tv_sec
                                              : status.st_ctim.tv_nsec > since.tv_nsec)
        return NULL;
    return error_detail(error_new("the training runs %s, which is a copy of %s", ran, request->program),
                        "Only --program is exchanged to time both builds, so give it the file that runs.");
}
