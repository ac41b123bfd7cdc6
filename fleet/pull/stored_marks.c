#include "fleet/pull/stored_marks.h"

#include "fleet/store/marks.h"

#include <errno.h>

struct error *stored_marks_read(void *stored_marks, const struct build_id *id, struct profile *marked,
                                struct warnings *warnings)
{
    const struct stored_marks *marks = stored_marks;
    struct build_id_text text = build_id_format(id);
    const struct stored_binary *pinned = marks->pinned ? stored_binary_find(marks->pinned, text.text) : NULL;
    if (!marks->store || !id->size || (marks->pinned && (!pinned || !pinned->has_marks)))
        return NULL;
    struct error *error = marks_get(marks->store, id, marked);
    if (error && (error->system_code == EACCES || (error->system_code == EBADMSG && !marks->strict))) {
        warnings_add(warnings, error_context(error, "build %.12s is aligned without its marks", text.text));
        return NULL;
    }
    struct stored_binary *used = stored_binary_find(marks->used, text.text);
    if (used)
        used->has_marks = marked->source_marks.count;
    return error;
}
