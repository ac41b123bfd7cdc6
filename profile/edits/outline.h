/*
 * Outlines: what is known of the lines of one build's functions, so that they can be found in another build. That is
 * their text, if the build has source marks, and what its debug info says of their code.
 */
#pragma once

#include "profile/edits/source_marks.h"

struct outline {
    uint64_t name_hash, file_hash;  /* the latter of the file's base name, or its path if that is taken */
    const char *name;               /* without a home or a suffix */
    const char *path, *identifier;  /* for a code mark; NULL unless it has code */
    uint32_t line;                  /* of the declaration */
    bool is_doubtful;               /* the file has several definitions of this name */
    bool is_apart;                  /* from namesakes in files of the same base name */
    bool has_counted_lines;         /* as its code, in place of the debug info's */
    size_t namesake;                /* the number + 1 of the next outline with this name, or 0 */
    code_lines code;                /* sorted */
    const struct source_mark *mark; /* these two may be NULL */
    const struct marked_file *file;
};

struct placed_mark {
    uint64_t path_hash, line;
    const struct marked_file *file;
    const struct source_mark *mark;
};

/* Source marks, read. It borrows their bytes. All zeros has none. */
struct mark_index {
    const char *directory;
    VECTOR(struct marked_file) files;
    MAP(struct placed_mark) by_place;
};

/* It borrows its marks. All zeros is empty. */
struct outlines {
    MAP(struct outline) list;
    number_map first_by_name;
    number_map bound;      /* by the hash of a name in the profile that is known to mean one of several namesakes */
    key_set symbols;       /* the stems of all that the build has code for, outlined or not */
    const char *directory; /* of the marks, or NULL */
    bool is_from_marks;    /* and so of a profile's functions only, under their full names */
    struct interner names;
};

/* After an error it has none. */
MUST_USE struct error *mark_index_read(struct mark_index *index, const struct profile *profile);
void mark_index_deinit(struct mark_index *index);

uint64_t outline_hash(const char *text);
/* The hash of a name without any suffix, which all copies and parts of a function share. */
uint64_t outline_stem(const char *name);
/* For the callees of a code_line. */
uint64_t outline_callee_bit(const char *name);
/* Finds or adds the one with the name and file of `like`, and gives a new one its line. Earlier outlines move. */
struct outline *outlines_add(struct outlines *outlines, const struct outline *like);
/* The same, and takes its mark from the index. */
struct outline *outlines_add_marked(struct outlines *outlines, struct outline like, const struct mark_index *index);
/* One for each name that the index has. */
void outlines_add_marks(struct outlines *outlines, const struct mark_index *index);
void outlines_bind(struct outlines *outlines, const char *name_in_profile, const struct outline *outline);
/* Copies the strings. */
void outlines_set_source(struct outlines *outlines, struct outline *outline, const char *path, const char *identifier);
/* The first with this name, or NULL. */
struct outline *outlines_named(const struct outlines *outlines, uint64_t name_hash);
/* Of those in files with this base name, the one whose path ends most alike, as in another checkout. Or NULL. */
const struct outline *outlines_nearest(const struct outlines *outlines, uint64_t name_hash, const char *path);
/* NULL if there is none. `file` may be NULL. *is_sure is false if it may be any of the name's outlines. */
const struct outline *outlines_find(const struct outlines *outlines, const char *name_in_profile, const char *file,
                                    bool *is_sure);
void outlines_deinit(struct outlines *outlines);
