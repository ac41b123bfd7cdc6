/* Binaries kept open since they ran, which outlive their names and their mount namespaces. */
#pragma once

#include "base/build_id.h"
#include "base/vector.h"
#include "binary/binary.h"

#include <time.h>

struct held_file {
    int descriptor;
    struct build_id build_id;
    struct inode inode;
    struct timespec modified;
    int debug_descriptor; /* of its separate debug file, or -1 */
    int supplement;       /* of the file that dwz shares between binaries, or -1 */
    VECTOR(int) packages; /* of its .dwp files */
};

/* All zeros is empty. */
struct held_files {
    VECTOR(struct held_file) list;
};

/* Takes the descriptor over. */
void held_files_add(struct held_files *files, int descriptor);
/* Takes both over. The ID may be one that stands in for a missing build ID. */
void held_files_add_as(struct held_files *files, int descriptor, int debug_descriptor, const struct build_id *id);
/* By the build ID if there is one, else by the inode. NULL if the file is not held, or if `files` is NULL. */
const struct held_file *held_files_find(const struct held_files *files, const struct build_id *id, struct inode inode);
/* Opens it with the debug files that are held. The path is only its name. */
MUST_USE struct error *held_file_open(const struct held_file *file, const char *path,
                                      const struct binary_options *options, struct binary **binary);
/* Whether it has been written to since, as by cp. */
bool held_file_has_changed(const struct held_file *file);
void held_files_deinit(struct held_files *files);
