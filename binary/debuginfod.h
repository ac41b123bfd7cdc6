/* Files by build ID from the servers in DEBUGINFOD_URLS. The client library, which reads that variable, is loaded on
 * first use. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

enum debuginfod_kind {
    DEBUGINFOD_DEBUG_FILE,
    DEBUGINFOD_EXECUTABLE,
};

/* Gives the path of the copy in the client's cache, to be freed; NULL after a failure. */
MUST_USE struct error *debuginfod_fetch(enum debuginfod_kind kind, const struct build_id *id, char **path);
