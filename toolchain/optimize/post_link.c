#include "toolchain/optimize/post_link.h"

#include "base/file.h"
#include "base/text.h"
#include "toolchain/optimize/copies.h"
#include "toolchain/optimize/wrapper.h"

#include <string.h>

enum {
    OLDEST_BOLT = 18, /* that has cdsort */
    NEWEST_SOUGHT = 40,
};

struct error *post_link_find_bolt(const struct workspace *work, char **bolt)
{
    const char *search_path = workspace_variable(work, "PATH");
    *bolt = wrapper_find_program("llvm-bolt", search_path);
    for (unsigned version = NEWEST_SOUGHT; !*bolt && version >= OLDEST_BOLT; version--) {
        AUTO_FREE char *name = string_format("llvm-bolt-%u", version);
        *bolt = wrapper_find_program(name, search_path);
    }
    return *bolt ? NULL
                 : error_detail(error_new("--post-link needs llvm-bolt, which is not on PATH"),
                                "Install BOLT %d or newer; on Debian, the package bolt-19.", OLDEST_BOLT);
}

static struct error *run_bolt(struct workspace *work, const char *bolt, const char *profile, const char *rewritten,
                              const char *skipped)
{
    const char *words[] = {bolt, work->request->program, "-o", rewritten, "-data", profile, skipped};
    CLEANUP(buffer_deinit) struct buffer command = {0};
    for (size_t i = 0; i < COUNT_OF(words) && *words[i]; i++) {
        text_append_shell_word(&command, words[i]);
        buffer_text(&command, " ");
    }
    buffer_text(&command, "-reorder-blocks=ext-tsp -split-functions -split-all-cold -reorder-functions=cdsort "
                          "-update-debug-sections -enable-bat");
    return workspace_run(work, &(struct work_command){.role = "BOLT", .text = buffer_as_string(&command)}, NULL);
}

/* BOLT gives up on some functions whose labels are in a table, as an interpreter's are, and names one in each run. */
static char *last_unmovable_function(const char *log)
{
    static const char lead[] = " in function ";
    CLEANUP(buffer_deinit) struct buffer text = {0};
    file_try_read(log, &text);
    const char *name = NULL;
    for (char *rest = (char *)buffer_as_string(&text); rest;) {
        const char *line = strsep(&rest, "\n"), *place = strstr(line, lead);
        if (place && text_starts_with(line, "BOLT-ERROR") && strstr(place, "--skip-funcs"))
            name = place + strlen(lead);
    }
    return name ? string_copy_length(name, strcspn(name, "/(.")) : NULL;
}

struct error *post_link_rewrite(struct workspace *work, const char *bolt, const char *profile)
{
    workspace_begin_step(work, "bolt", "laying the program out with BOLT");
    AUTO_FREE char *rewritten = workspace_path(work, "scratch/rewritten");
    CLEANUP(buffer_deinit) struct buffer skipped = {0};
    for (struct error *error; (error = run_bolt(work, bolt, profile, rewritten, buffer_as_string(&skipped)));) {
        AUTO_FREE char *name = last_unmovable_function(work->log);
        AUTO_FREE char *pattern = name ? string_format("(%s([/.].*)?)", name) : NULL;
        if (!pattern || strstr(buffer_as_string(&skipped), pattern) || work->supervisor.stop_signal)
            return error;
        error_destroy(error);
        workspace_tell(work, "BOLT cannot move %s, which stays as it is", name);
        buffer_text(&skipped, skipped.count ? "," : "-skip-funcs=");
        buffer_text(&skipped, pattern);
    }
    return copy_file(rewritten, work->request->program);
}
