#include "toolchain/optimize/post_link.h"

#include "base/text.h"
#include "toolchain/optimize/copies.h"
#include "toolchain/optimize/wrapper.h"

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

struct error *post_link_rewrite(struct workspace *work, const char *bolt, const char *profile)
{
    workspace_begin_step(work, "bolt", "laying the program out with BOLT");
    AUTO_FREE char *rewritten = workspace_path(work, "scratch/rewritten");
    const char *words[] = {bolt, work->request->program, "-o", rewritten, "-data", profile};
    CLEANUP(buffer_deinit) struct buffer command = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        text_append_shell_word(&command, words[i]);
        buffer_text(&command, " ");
    }
    buffer_text(&command, "-reorder-blocks=ext-tsp -split-functions -split-all-cold -reorder-functions=cdsort");
    TRY(workspace_run(work, &(struct work_command){.role = "BOLT", .text = buffer_as_string(&command)}, NULL));
    return copy_file(rewritten, work->request->program);
}
