/* Finds today's text of a marked file, in whichever checkout is being built. */
#pragma once

#include "profile/edits/source_marks.h"

struct source_search {
    string_list maps; /* both as for source_texts */
    const char *stand_in;
    const char *profile_path; /* or NULL */
};

struct source_finder {
    struct source_texts nearby, recorded; /* with and without the look below the current directory */
    char *nearby_map, *current_folder, *profile_folder;
};

/* `directory` is where the profile was made. */
void source_finder_init(struct source_finder *finder, const char *directory, const struct source_search *search);
/*
 * NULL if the file is missing; *is_replaced then tells whether some other file has its place. The text lasts until the
 * next call. Of an unchanged file, `hashes` gets only the lines, and for code marks nothing.
 */
const struct source_text *source_finder_find(struct source_finder *finder, const struct marked_file *file,
                                             struct file_hashes *hashes, bool *is_replaced);
void source_finder_deinit(struct source_finder *finder);
/* Whether the file still has most of the marked one's heads, which must have been read. */
bool marked_file_resembles(const struct marked_file *file, const struct file_hashes *hashes);
