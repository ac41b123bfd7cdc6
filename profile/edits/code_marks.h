/* Finds the functions of a file's code marks in today's text, with no word of the old one. */
#pragma once

#include "profile/edits/token_alignment.h"

/* One for each mark; the caller frees them and their places. NULL if nothing shows that the file was edited. */
struct placement *code_marks_place(const struct marked_file *file, const struct source_text *text, bool is_for_gcc);
