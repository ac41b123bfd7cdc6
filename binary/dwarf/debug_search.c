#include "binary/dwarf/debug_search.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf_file.h"

static const char DEFAULT_DIRECTORY[] = "/usr/lib/debug";

/* Takes the path over. */
static void offer(string_vector *paths, char *path)
{
    bool wanted = file_is_regular(path);
    VECTOR_EACH(earlier, paths)
        wanted = wanted && !file_is_same(*earlier, path);
    if (wanted)
        VECTOR_PUSH(paths, path);
    else
        free(path);
}

/* For a path of the machine that built or ran the binary. */
static void offer_foreign(string_vector *paths, const struct binary_options *options, const char *path)
{
    if (options->stays_in_file)
        return;
    if (options->symfs)
        offer(paths, string_format("%s/%s", options->symfs, path));
    offer(paths, string_copy(path));
}

static string_vector debug_directories(const struct binary_options *options)
{
    string_vector directories = {0};
    VECTOR_EACH(directory, &options->debug_directories)
        VECTOR_PUSH(&directories, string_copy(*directory));
    if (directories.count || options->stays_in_file)
        return directories;
    if (options->symfs)
        VECTOR_PUSH(&directories, string_format("%s%s", options->symfs, DEFAULT_DIRECTORY));
    VECTOR_PUSH(&directories, string_copy(DEFAULT_DIRECTORY));
    return directories;
}

/* A file as it was named, and with symbolic links resolved. */
static void add_names(string_vector *names, const struct binary *binary)
{
    if (!binary)
        return;
    VECTOR_PUSH(names, string_format("%s%s", strchr(binary->path, '/') ? "" : "./", binary->path));
    char *real = realpath(binary->path, NULL);
    if (real)
        VECTOR_PUSH(names, real);
}

static string_vector names_of(const struct binary *binary)
{
    string_vector names = {0};
    if (binary->options.stays_in_file)
        return names;
    add_names(&names, binary);
    add_names(&names, binary->debug);
    return names;
}

/* The directories of the binary and of its debug file. The root is "". */
static string_vector homes_of(const struct binary *binary)
{
    string_vector homes = names_of(binary);
    VECTOR_EACH(home, &homes)
        (*home)[path_base_name(*home) - *home - 1] = 0;
    return homes;
}

static void offer_in_each(string_vector *paths, const string_vector *directories, const char *name)
{
    VECTOR_EACH(directory, directories)
        offer(paths, string_format("%s/%s", *directory, name));
}

string_vector debug_search_build_id(const struct binary_options *options, const struct build_id *id, const char *suffix)
{
    string_vector paths = {0};
    if (id->size < 2)
        return paths;
    CLEANUP(string_vector_deinit) string_vector directories = debug_directories(options);
    struct build_id_text hex = build_id_format(id);
    AUTO_FREE char *name = string_format(".build-id/%.2s/%s%s", hex.text, hex.text + 2, suffix);
    offer_in_each(&paths, &directories, name);
    return paths;
}

/* The directory as the recorded machine knew it. */
static const char *without_symfs(const struct binary_options *options, const char *directory)
{
    /* A process's root in /proc is a link that only the kernel can follow. */
    if (options->symfs && text_starts_with(directory, options->symfs))
        return directory + strlen(options->symfs);
    AUTO_FREE char *root = options->symfs ? realpath(options->symfs, NULL) : NULL;
    return root && text_starts_with(directory, root) ? directory + strlen(root) : directory;
}

string_vector debug_search_link(const struct binary *binary, const char *name)
{
    string_vector paths = {0};
    CLEANUP(string_vector_deinit) string_vector homes = homes_of(binary);
    CLEANUP(string_vector_deinit) string_vector directories = debug_directories(&binary->options);
    VECTOR_EACH(home, &homes) {
        offer(&paths, string_format("%s/%s", *home, name));
        offer(&paths, string_format("%s/.debug/%s", *home, name));
        AUTO_FREE char *mirrored = string_format("%s/%s", without_symfs(&binary->options, *home), name);
        offer_in_each(&paths, &directories, mirrored + (*mirrored == '/'));
    }
    offer_in_each(&paths, &directories, name);
    return paths;
}

string_vector debug_search_supplement(const struct binary *binary, const struct debug_link *link)
{
    string_vector paths = debug_search_build_id(&binary->options, &link->id, ".debug");
    CLEANUP(string_vector_deinit) string_vector homes = homes_of(binary);
    CLEANUP(string_vector_deinit) string_vector directories = debug_directories(&binary->options);
    VECTOR_EACH(part, &binary->offered_parts)
        if (!text_ends_with(*part, ".dwo"))
            offer(&paths, string_copy(*part));
    if (*link->name == '/')
        offer_foreign(&paths, &binary->options, link->name);
    else
        offer_in_each(&paths, &homes, link->name);
    /* A debug package that was unpacked somewhere else. */
    if (text_starts_with(link->name, DEFAULT_DIRECTORY))
        offer_in_each(&paths, &directories, link->name + strlen(DEFAULT_DIRECTORY));
    offer_in_each(&paths, &homes, path_base_name(link->name));
    offer_in_each(&paths, &directories, path_base_name(link->name));
    return paths;
}

string_vector debug_search_packages(const struct binary *binary)
{
    string_vector paths = {0};
    CLEANUP(string_vector_deinit) string_vector names = names_of(binary);
    CLEANUP(string_vector_deinit) string_vector homes = homes_of(binary);
    CLEANUP(string_vector_deinit) string_vector directories = debug_directories(&binary->options);
    VECTOR_EACH(package, &binary->offered_packages)
        offer(&paths, string_copy(*package));
    VECTOR_EACH(name, &names) {
        AUTO_FREE char *package = string_format("%s.dwp", path_base_name(*name));
        offer_in_each(&paths, &homes, package);
        offer_in_each(&paths, &directories, package);
    }
    return paths;
}

string_vector debug_search_split(const struct binary *binary, const char *directory, const char *name)
{
    string_vector paths = {0};
    CLEANUP(string_vector_deinit) string_vector homes = homes_of(binary);
    CLEANUP(string_vector_deinit) string_vector directories = debug_directories(&binary->options);
    AUTO_FREE char *built = *name == '/' || !directory ? string_copy(name) : string_format("%s/%s", directory, name);
    VECTOR_EACH(part, &binary->offered_parts)
        if (strcmp(path_base_name(*part), path_base_name(name)) == 0)
            offer(&paths, string_copy(*part));
    offer_foreign(&paths, &binary->options, built);
    /* A build tree that was moved keeps some tail of the path. */
    for (const char *tail = built; tail; tail = strchr(tail, '/')) {
        tail += *tail == '/';
        offer_in_each(&paths, &homes, tail);
        offer_in_each(&paths, &directories, tail);
    }
    return paths;
}
