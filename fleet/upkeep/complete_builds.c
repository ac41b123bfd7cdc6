#include "fleet/upkeep/complete_builds.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/md5.h"
#include "base/text.h"
#include "base/version.h"
#include "fleet/store/store_backend.h"
#include "toolchain/optimize/workspace.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* Dates are in whole seconds, so a younger object could be replaced without getting another. */
    LEAST_AGE_SECONDS = 3
};

static bool is_in_use(const struct complete_builds *known)
{
    return known->folder && known->store->backend->guards_objects;
}

/* Another release may judge otherwise. */
static char *path_of(const struct complete_builds *known, const struct build_id *id)
{
    AUTO_FREE char *name = string_format("%s %s", hotfeed_version, store_url(known->store));
    return string_format("%s/%016" PRIx64 "/%s", known->folder, md5_low_64(name, strlen(name)),
                         build_id_format(id).text);
}

/* Appends the folder as a line, and then one for each of its objects. Returns the latest date, or UINT64_MAX. */
static uint64_t describe(const struct complete_builds *known, const char *folder, struct buffer *text)
{
    uint64_t latest = 0;
    text_append_line(text, "%s", folder);
    VECTOR_EACH(object, known->listed) {
        if (!text_starts_with(object->key, folder))
            continue;
        text_append_line(text, " %s %" PRIu64 " %" PRIu64, object->key, object->size, object->stored);
        latest = MAX_OF(latest, object->stored ? object->stored : UINT64_MAX);
    }
    return latest;
}

bool complete_builds_hold(const struct complete_builds *known, const struct build_id *id)
{
    AUTO_FREE char *path = is_in_use(known) ? path_of(known, id) : NULL;
    CLEANUP(buffer_deinit) struct buffer before = {0}, now = {0};
    if (!path || !file_try_read(path, &before))
        return false;
    AUTO_FREE char *lines = string_copy(buffer_as_string(&before));
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (text_starts_with(line, BINARIES_PREFIX))
            describe(known, line, &now);
    return now.count && strcmp(buffer_as_string(&before), buffer_as_string(&now)) == 0;
}

void complete_builds_add(const struct complete_builds *known, const struct build_id *id, const string_vector *keys)
{
    struct boot_dates dates;
    if (!is_in_use(known) || !clock_watch_read(&known->store->clock, &dates))
        return;
    /* Whole folders, since a further object may be chosen in place of one that was read. */
    CLEANUP(buffer_deinit) struct buffer text = {0};
    AUTO_FREE char *own = string_format(BINARIES_PREFIX "%s/", build_id_format(id).text);
    uint64_t latest = describe(known, own, &text);
    VECTOR_EACH(key, keys) {
        AUTO_FREE char *folder = string_copy_length(*key, (size_t)(path_base_name(*key) - *key));
        uint64_t date = strcmp(folder, own) != 0 ? describe(known, folder, &text) : 0;
        latest = MAX_OF(latest, date);
    }
    if (latest / SECOND_NS + LEAST_AGE_SECONDS > dates.by_store + known->listed_at)
        return;
    AUTO_FREE char *path = path_of(known, id);
    struct error *error = workspace_make_parents(path);
    error_destroy(error ? error : file_write_atomically(path, text.items, text.count));
}
