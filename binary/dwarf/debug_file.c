#include "binary/dwarf/debug_file.h"

#include "binary/debuginfod.h"
#include "binary/dwarf/debug_formats.h"
#include "binary/dwarf/debug_search.h"
#include "binary/elf_file.h"

struct error *error_from_libdw(const char *what)
{
    return error_new("cannot read %s: %s", what, dwarf_errmsg(-1));
}

static bool open_if_supplement(struct debug_file *file, const char *path, const struct build_id *wanted)
{
    struct error *error = section_file_open_path(&file->supplement, path);
    struct debug_link own = {.name = ""};
    if (!error && !debug_link_parse_sup(section_file_find(&file->supplement, "sup"), &own))
        own.id = binary_read_build_id(path);
    error_destroy(error);
    /* Other binaries that share the supplement carry the same checksum, but also its name. */
    if (!*own.name && build_id_matches(&own.id, wanted)) {
        file->supplement_path = string_copy(path);
        return true;
    }
    section_file_deinit(&file->supplement);
    return false;
}

/* Without it, most functions would have no name. libdw would take any file of that name, or go on without one. */
static struct error *open_supplement(struct debug_file *file, const struct binary *holder)
{
    const struct section *section = binary_section(holder, ".gnu_debugaltlink");
    struct debug_link link;
    if (!(section && debug_link_parse_alt(binary_section_bytes(holder, section), &link)) &&
        !(debug_link_parse_sup(section_file_find(&file->main, "sup"), &link) && *link.name))
        return NULL;
    CLEANUP(string_vector_deinit) string_vector paths = debug_search_supplement(file->binary, &link);
    VECTOR_EACH(path, &paths)
        if (open_if_supplement(file, *path, &link.id))
            return NULL;
    AUTO_FREE char *fetched = NULL;
    struct error *refusal =
        file->binary->options.debuginfod ? debuginfod_fetch(DEBUGINFOD_DEBUG_FILE, &link.id, &fetched) : NULL;
    if (fetched && open_if_supplement(file, fetched, &link.id))
        return NULL;
    struct error *error = error_new("part of its debug info is in %s, which is %s", link.name,
                                    paths.count ? "damaged or from another build" : "missing");
    if (refusal)
        error_detail(error, "%s", refusal->message);
    error_destroy(refusal);
    return error_detail(error, "dwz made that file, with ID %s. Put it back, or name its directory with --debug-dir.",
                        build_id_format(&link.id).text);
}

static void open_packages(struct debug_file *file)
{
    CLEANUP(string_vector_deinit) string_vector paths = debug_search_packages(file->binary);
    VECTOR_EACH(path, &paths) {
        struct debug_package package = {.path = string_copy(*path)};
        package.damage = section_file_open_path(&package.file, *path);
        VECTOR_PUSH(&file->packages, package);
    }
}

struct error *debug_file_open(struct debug_file *file, const struct binary *binary)
{
    const struct binary *holder = binary->debug ? binary->debug : binary;
    *file = (struct debug_file){.binary = binary};
    struct error *error = section_file_open(&file->main, holder->descriptor);
    TRY(binary->debug ? error_context(error, "%s", holder->path) : error);
    file->lines = section_file_lines(&file->main);
    TRY(open_supplement(file, holder));
    open_packages(file);
    return debug_file_reserve_handles(file, 1);
}

static struct error *attach_supplement(struct debug_file *file, Dwarf *handle)
{
    /* libdw refuses a file of strings alone, which dwz can write, but takes one with an empty frame table. */
    static const uint8_t no_frames[4];
    const struct debug_section sections[] = {{"info", section_file_find(&file->supplement, "info")},
                                             {"abbrev", section_file_find(&file->supplement, "abbrev")},
                                             {"str", section_file_find(&file->supplement, "str")},
                                             {"line", section_file_find(&file->supplement, "line")},
                                             {"frame", {no_frames, sizeof no_frames}}};
    VECTOR_PUSH(&file->supplement_views, (struct section_view){0});
    TRY(section_view_open(VECTOR_LAST(&file->supplement_views), sections, COUNT_OF(sections)));
    dwarf_setalt(handle, VECTOR_LAST(&file->supplement_views)->handle);
    return NULL;
}

struct error *debug_file_reserve_handles(struct debug_file *file, size_t count)
{
    while (file->handles.count < count) {
        Dwarf *handle = dwarf_begin_elf(file->main.elf, DWARF_C_READ, NULL);
        if (!handle)
            return error_from_libdw("the debug sections");
        VECTOR_PUSH(&file->handles, handle);
        if (file->supplement.elf)
            TRY(attach_supplement(file, handle));
    }
    return NULL;
}

void debug_file_deinit(struct debug_file *file)
{
    VECTOR_EACH(handle, &file->handles)
        dwarf_end(*handle);
    VECTOR_DEINIT(&file->handles);
    VECTOR_EACH(view, &file->supplement_views)
        section_view_deinit(view);
    VECTOR_DEINIT(&file->supplement_views);
    VECTOR_EACH(package, &file->packages) {
        free(package->path);
        section_file_deinit(&package->file);
        error_destroy(package->damage);
    }
    VECTOR_DEINIT(&file->packages);
    section_file_deinit(&file->supplement);
    free(file->supplement_path);
    section_file_deinit(&file->main);
    *file = (struct debug_file){0};
}
