#include "toolchain/edits.h"

#include "base/file.h"
#include "base/text.h"
#include "emit/profile/profile_file.h"

#include <string.h>
#include <sys/stat.h>

struct error *source_maps_check(string_list maps)
{
    VECTOR_EACH(map, &maps)
        if (**map == '=' || !strchr(*map, '='))
            return error_new("--source-map takes OLD=NEW, not '%s'", *map);
    return NULL;
}

static void warn(struct warnings *warnings, struct error *error, const char *path, const char *remedy)
{
    warnings_add(warnings, error_detail(error_context(error, "%s cannot follow edits to the source", path),
                                        "It is used as it is. %s", remedy));
}

static struct error *explain_misnamed(const char *path)
{
    struct error *warning = error_new("%s names static functions after the paths of another checkout", path);
    error_detail(warning,
                 "Their counts apply only if the compiler sees those paths, as with -fmacro-prefix-map=NEW=OLD.");
    return error_detail(warning,
                        "Profile a build that has the flags of 'hotfeed flags' without --use or --unique-names.");
}

struct source_edits edits_follow(const char *path, const struct profile *profile, string_list maps,
                                 struct profile *moved, struct warnings *warnings)
{
    struct source_edits edits;
    struct error *error =
        source_edits_follow(profile, &(struct source_search){.maps = maps, .profile_path = path}, moved, &edits);
    if (error)
        warn(warnings, error, path, "Profile again to mend that.");
    if (edits.misnamed)
        warnings_add(warnings, explain_misnamed(path));
    return edits;
}

/* A makefile may ask once for each source file, and may watch the date. */
static struct error *write_if_different(const struct profile *profile, const char *path)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0}, present = {0};
    struct profile_file_options options = profile_file_own_options(profile);
    TRY(profile_file_write(profile, &options, &bytes));
    struct stat status;
    if (stat(path, &status) == 0 && (size_t)status.st_size == bytes.count)
        file_try_read(path, &present);
    if (present.count && present.count == bytes.count && memcmp(present.items, bytes.items, bytes.count) == 0)
        return NULL;
    return file_write_atomically(path, bytes.items, bytes.count);
}

char *edits_write_profile(const char *path, const struct profile *profile, string_list maps, struct warnings *warnings)
{
    AUTO_FREE char *moved_path = string_format("%s.edited", path);
    CLEANUP(profile_deinit) struct profile moved = {0};
    struct source_edits edits = edits_follow(path, profile, maps, &moved, warnings);
    struct error *error = edits.followed ? write_if_different(&moved, moved_path) : NULL;
    if (error) {
        warn(warnings, error, path, "Copy it to a folder that you can write.");
        return NULL;
    }
    if (edits.followed)
        warnings_note(warnings, error_new("%s function%s changed since %s was made; %s follows the edits",
                                          COUNTED(edits.followed), path, moved_path));
    if (edits.lost)
        warnings_note(
            warnings,
            error_detail(
                error_new("%s function%s of %s changed too much to follow, or went", COUNTED(edits.lost), path),
                "'hotfeed check --follow-edits' tells how much still applies. Profile again if that is little."));
    if (edits.unfound && 2 * edits.unfound > source_marks_count(profile))
        warnings_note(warnings,
                      error_detail(error_new("most source of %s was not found, so its edits are not followed", path),
                                   "Run this in the checkout, or pass --source-map OLD=NEW."));
    return edits.followed ? string_copy(moved_path) : NULL;
}
