/* Whole files. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * Replaces the file at once, or leaves it as it was. A symbolic link is followed and the old file's mode is kept.
 * "-" is standard output; it, devices and pipes are written in place.
 */
MUST_USE struct error *file_write_atomically(const char *path, const void *bytes, size_t size);
/* Says now, before long work, whether file_write_atomically() could create the file. */
MUST_USE struct error *file_check_writable(const char *path);
/* Waits for no pipe's writer, and takes no terminal. Returns the descriptor, or -1 and sets errno. */
int file_open_to_read(const char *path);
/*
 * Names who is asked for a file that this process may not read, by the function above, file_read() and
 * file_is_regular(). It returns a descriptor of a regular file, or -1. Set it while there is one thread.
 */
void file_set_deputy(int (*open_file)(const char *path));
/* Appends the file's bytes as they are. Works in /proc and /sys. */
MUST_USE struct error *file_read(const char *path, struct buffer *content);
/* The same, where the reason for a failure does not matter. */
bool file_try_read(const char *path, struct buffer *content);
/* The names in a folder, in no order and without . and ..; none if it cannot be read. */
string_vector folder_list(const char *path);
/* Returns 0 or an errno. */
int file_write_all(int descriptor, const void *bytes, size_t size);
/* Follows symbolic links. */
bool file_is_regular(const char *path);
/* Whether both paths exist and lead to one file. */
bool file_is_same(const char *a, const char *b);
/* The same for paths that need not exist yet. */
bool paths_name_one_file(const char *a, const char *b);
/* The part after the last slash. */
const char *path_base_name(const char *path);
struct stat;
/* Since 1970. A source can be edited in the very second in which its binary was built. */
int64_t file_modified_ns(const struct stat *status);
