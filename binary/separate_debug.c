/* Joins a stripped binary with its separate debug file. */
#include "base/file.h"
#include "binary/bolt_map.h"
#include "binary/debuginfod.h"
#include "binary/dwarf/debug_search.h"
#include "binary/elf_file.h"

#include <zlib.h>

static bool holds_debug_info(const struct binary *binary)
{
    const struct section *section = binary_section(binary, ".debug_info");
    if (!section)
        section = binary_section(binary, ".zdebug_info");
    return section && binary_section_bytes(binary, section).size > 0;
}

bool binary_has_debug_info(const struct binary *binary)
{
    return holds_debug_info(binary->debug ? binary->debug : binary);
}

bool binary_is_debug_file(const struct binary *binary)
{
    return binary->code.count == 0 && binary_has_section(binary, ".text");
}

static bool read_link(const struct binary *binary, struct debug_link *link)
{
    const struct section *section = binary_section(binary, ".gnu_debuglink");
    return section && debug_link_parse(binary_section_bytes(binary, section), link);
}

/* The build ID comes first: it costs nothing, and still holds after dwz or compression has rewritten the file. */
static struct error *check_pair(const struct binary *binary, const struct binary *debug)
{
    struct debug_link link;
    /* BOLT keeps the debug link, and so its checksum. */
    if (binary_is_from_bolt(binary) && !binary_is_from_bolt(debug))
        return error_new("%s describes the code as it was before BOLT moved it", debug->path);
    if (binary->build_id.size && debug->build_id.size) {
        if (build_id_matches(&binary->build_id, &debug->build_id))
            return NULL;
        return error_new("%s is from another build: its build ID is %s, not %s", debug->path,
                         build_id_format(&debug->build_id).text, build_id_format(&binary->build_id).text);
    }
    if (!read_link(binary, &link))
        return error_new("neither a build ID nor a debug link ties %s to %s", debug->path, binary->path);
    if (crc32_z(0, debug->image.bytes, debug->image.size) != link.crc)
        return error_new("%s is from another build: its checksum is not the one in the debug link", debug->path);
    return NULL;
}

struct error *binary_use_debug_file(struct binary *binary, const char *path)
{
    struct binary *debug = NULL;
    TRY(binary_open_alone(-1, path, &debug));
    struct error *error = check_pair(binary, debug);
    if (error) {
        binary_destroy(debug);
        return error;
    }
    symbol_table_destroy(binary->symbols);
    binary_destroy(binary->debug);
    binary->debug = debug;
    bool stripped = !binary_has_section(binary, ".symtab") && binary_has_section(debug, ".symtab");
    binary->symbols = symbol_table_create(stripped ? debug : binary);
    return NULL;
}

void binary_try_debug_file(struct binary *binary, const char *path)
{
    struct binary *debug = NULL;
    error_destroy(binary_open_alone(-1, path, &debug));
    if (debug && holds_debug_info(debug))
        error_destroy(binary_use_debug_file(binary, path));
    binary_destroy(debug);
}

const char *binary_debug_path(const struct binary *binary)
{
    return binary->debug ? binary->debug->path : NULL;
}

void binary_offer_package(struct binary *binary, const char *path)
{
    VECTOR_PUSH(&binary->offered_packages, string_copy(path));
}

void binary_offer_part(struct binary *binary, const char *path)
{
    VECTOR_PUSH(&binary->offered_parts, string_copy(path));
}

static void try_paths(struct binary *binary, string_vector paths, struct warnings *problems)
{
    VECTOR_EACH(path, &paths) {
        if (binary_has_debug_info(binary) || file_is_same(*path, binary->path))
            continue;
        struct error *error =
            error_context(binary_use_debug_file(binary, *path), "ignored a debug file of %s", binary->path);
        warnings_add(
            problems,
            error_detail(error, "Replace it with this build's, or name that one's directory with --debug-dir."));
    }
    string_vector_deinit(&paths);
}

static void try_debuginfod(struct binary *binary, struct warnings *problems)
{
    AUTO_FREE char *path = NULL;
    struct error *error = debuginfod_fetch(DEBUGINFOD_DEBUG_FILE, &binary->build_id, &path);
    warnings_add(problems, error_context(error ? error : binary_use_debug_file(binary, path), "%s", binary->path));
}

void binary_find_debug_file(struct binary *binary)
{
    if (binary_has_debug_info(binary))
        return;
    CLEANUP(warnings_deinit) struct warnings problems = {0};
    try_paths(binary, debug_search_build_id(&binary->options, &binary->build_id, ".debug"), &problems);
    struct debug_link link;
    if (read_link(binary, &link))
        try_paths(binary, debug_search_link(binary, link.name), &problems);
    if (!binary_has_debug_info(binary) && binary->options.debuginfod && binary->build_id.size)
        try_debuginfod(binary, &problems);
    if (binary_has_debug_info(binary))
        return;
    VECTOR_EACH(problem, &problems.list)
        warnings_add(binary->options.warnings, *problem);
    problems.list.count = 0;
}

const char *binary_debug_link(const struct binary *binary)
{
    struct debug_link link;
    return read_link(binary, &link) ? link.name : NULL;
}

char *binary_find_by_build_id(const struct build_id *id, const struct binary_options *options)
{
    CLEANUP(string_vector_deinit) string_vector paths = debug_search_build_id(options, id, "");
    VECTOR_EACH(path, &paths) {
        struct build_id found = binary_read_build_id(*path);
        if (build_id_matches(&found, id))
            return string_copy(*path);
    }
    char *path = NULL;
    if (options->debuginfod && id->size)
        warnings_add(options->warnings, debuginfod_fetch(DEBUGINFOD_EXECUTABLE, id, &path));
    return path;
}
