/*
 * The counts of several builds can be added only if they go by the same lines. So each function of a sum has an anchor:
 * the first outline of it that was seen. The counts of every later build are moved onto that.
 */
#pragma once

#include "profile/edits/line_alignment.h"
#include "profile/edits/outline.h"

struct anchor {
    const char *origin; /* names its build */
    bool has_counts;    /* in the sum; the caller sets this */
    string_list names;  /* under which the sum has it */
};

/* All zeros is empty. */
struct anchors {
    struct outlines outlines;
    VECTOR(struct anchor) states; /* numbered as the outlines */
    number_map file_numbers;
    VECTOR(struct marked_file *) files;
    struct arena arena;
};

enum move_verdict {
    MOVE_UNKNOWN, /* until it is asked for */
    MOVE_ALIGNED,
    MOVE_LOST,     /* its counts do not fit the anchor */
    MOVE_REPLACED, /* nor do these, but the anchor had none, and so has given way */
};

struct function_move {
    enum move_verdict verdict;
    size_t anchor;
    const char *new_name;   /* NULL unless it was renamed */
    struct line_move lines; /* it has no places if none has moved */
};

/* Of one build onto the anchors. All zeros moves nothing. */
struct moves {
    struct anchors *anchors;
    const struct outlines *outlines;
    const char *origin;
    struct function_move *list; /* numbered as the outlines */
    size_t earlier;             /* how many anchors other builds have given */
    struct arena arena;
};

/* Takes over the outlines of the functions that have no anchor yet. */
void anchors_offer(struct anchors *anchors, const struct outlines *outlines, const char *origin);
/* Notes that the sum has counts of the anchor under this name, which must outlive the anchors. */
void anchors_name(struct anchors *anchors, size_t anchor, const char *name);
/* Appends the marks of all anchors that have names: of their text if that is known, and else of their code. */
void anchors_put_marks(const struct anchors *anchors, struct buffer *bytes);
void anchors_deinit(struct anchors *anchors);

void moves_init(struct moves *moves, struct anchors *anchors, const struct outlines *outlines, const char *origin);
/* For a function that is only called. NULL if its name is known to stay. */
const struct function_move *moves_find_rename(struct moves *moves, const char *name);
/* NULL if the function has no outline. One without an anchor becomes it. `file` is as for outlines_find(). */
const struct function_move *moves_find(struct moves *moves, const char *name, const char *file);
void moves_deinit(struct moves *moves);
