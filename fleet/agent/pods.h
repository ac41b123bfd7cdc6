/* The file of --pods: on each line the UID of a pod to record, then labels for it. */
#pragma once

#include "base/buffer.h"
#include "fleet/agent/labels.h"

struct listed_pod {
    const char *id;
    label_list labels;
};

/* All zeros is empty. */
struct pod_list {
    VECTOR(struct listed_pod) pods;
    struct buffer text;
    struct interner strings;
};

/* Reads the file again. A bad line is left out with a warning. After an error the list is as it was. */
MUST_USE struct error *pod_list_read(struct pod_list *list, const char *path, bool *has_changed,
                                     struct warnings *warnings);
/* NULL unless it is listed. */
const struct listed_pod *pod_list_find(const struct pod_list *list, const char *id);
void pod_list_deinit(struct pod_list *list);
