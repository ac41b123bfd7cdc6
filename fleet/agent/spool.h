/*
 * Windows and binaries on their way to the store, as files in one directory. It has no other state, and sending a file
 * twice is harmless, so threads and agents can share it without a lock.
 */
#pragma once

#include "fleet/agent/window.h"
#include "fleet/store/companions.h"

struct spool {
    const char *directory;
    uint64_t most_bytes;
};

/* Its name says all of this. */
struct spooled_file {
    char name[160];
    bool is_binary;
    bool is_note;          /* it holds only the path of a binary, and counts as one of no size */
    struct binary_key key; /* of those two; an earlier release left no ID */
    uint64_t bytes, size;  /* the latter in whole disk blocks */
    uint64_t samples;
    struct clock_mark clock; /* of a window */
};

typedef VECTOR(struct spooled_file) spooled_files;

struct spool_losses {
    uint64_t windows, samples;
};

/* Makes the directory, and checks that it can be written. */
MUST_USE struct error *spool_prepare(const struct spool *spool);
/* Replaces the list: the oldest first. */
void spool_list(const struct spool *spool, spooled_files *files);
/* Drops the oldest windows to make room, and adds them to `dropped`. It does not wait for the disk. */
MUST_USE struct error *spool_add_window(const struct spool *spool, const struct window_object *object,
                                        struct spool_losses *dropped);
/*
 * Copies the file, unless binaries would then take more than half of the spool. With `dropped`, the oldest windows make
 * room for it. True if it is in the spool, which it never is once it has been overwritten.
 */
bool spool_add_binary(const struct spool *spool, const struct companion *source, struct spool_losses *dropped);
/* Returns the note, whose name is empty if it could not be written. It does not wait for the disk. */
struct spooled_file spool_add_note(const struct spool *spool, const struct build_id *id, const char *path);
/* The path, which the caller frees. NULL if the note has gone. */
char *spool_read_note(const struct spool *spool, const struct spooled_file *note);
/* The error's system_code is ENOENT if the file has gone, and EBADMSG if it is damaged. */
MUST_USE struct error *spool_read_window(const struct spool *spool, const struct spooled_file *file,
                                         struct window_object *object);
/* Gives the window its settled mark, and so a new name. If another agent was first, the file has gone. */
void spool_mark_window(const struct spool *spool, struct spooled_file *file, struct clock_mark mark);
/* Returns -1 on failure. */
int spool_open(const struct spool *spool, const struct spooled_file *file);
/* False if it was not there. */
bool spool_remove(const struct spool *spool, const struct spooled_file *file);
/* Replaces a file at once, like file_write_atomically(), but does not wait for the disk. */
MUST_USE struct error *file_replace_quickly(const char *path, const struct buffer *content);
/* Prepares the folder `name` below `own`, which may be NULL, or else in /var/tmp. Its path is kept in `strings`. */
MUST_USE struct error *spool_find_place(struct spool *spool, const char *own, const char *name,
                                        struct interner *strings);
