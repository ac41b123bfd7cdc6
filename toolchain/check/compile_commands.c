#include "toolchain/check/compile_commands.h"

#include "base/file.h"
#include "base/text.h"
#include "toolchain/look_up.h"

#include <json-c/json.h>
#include <string.h>

/* A pattern that ends in * is a prefix. The list ends with NULL. */
static bool is_among(const char *word, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        size_t length = strlen(*patterns);
        if ((*patterns)[length - 1] == '*' ? strncmp(word, *patterns, length - 1) == 0 : strcmp(word, *patterns) == 0)
            return true;
    }
    return false;
}

/* Flags that use a profile, choose the output, or write other files. Returns how many words to drop. */
static size_t words_to_drop(const char *word)
{
    static const char *const with_value[] = {
        "-o",     "--output", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics", "-serialize-diagnostics",
        "-mllvm", NULL};
    static const char *const alone[] = {"-o*",
                                        "--output=*",
                                        "-M*",
                                        "-Wp,-M*",
                                        "--write-dependencies",
                                        "--write-user-dependencies",
                                        "-S",
                                        "-E",
                                        "-fsyntax-only",
                                        "-fprofile-sample-use*",
                                        "-fauto-profile*",
                                        "-fprofile-use*",
                                        "-fprofile-instr-*",
                                        "-fprofile-generate*",
                                        "-fcs-profile-generate*",
                                        "-fprofile-remapping-file=*",
                                        "-fcoverage-mapping",
                                        "-fprofile-arcs",
                                        "-ftest-coverage",
                                        "--coverage",
                                        "-save-temps*",
                                        "--save-temps*",
                                        "-save-stats*",
                                        "-ftime-trace*",
                                        "-fstack-usage",
                                        "-fsave-optimization-record*",
                                        "-foptimization-record-*",
                                        "-gsplit-dwarf*",
                                        "-fbasic-block-sections=list=*",
                                        "-fmodule-output*",
                                        NULL};
    return is_among(word, with_value) ? 2 : is_among(word, alone);
}

/* With variables in the debug info, clang makes two functions of each OpenMP body, and so numbers them otherwise. */
static bool needs_full_debug_info(const string_vector *command)
{
    static const char *const full[] = {"-g", "-g2", "-g3", "-ggdb*", "-gdwarf*", NULL};
    bool has_openmp = false, has_lines = false;
    VECTOR_EACH(word, command) {
        has_openmp |= text_starts_with(*word, "-fopenmp");
        has_lines = is_among(*word, full) || (has_lines && strcmp(*word, "-g0") != 0);
    }
    return has_openmp && has_lines;
}

static void rewrite(const string_vector *words, string_vector *command)
{
    static const char *const launchers[] = {"ccache", "sccache", "distcc", "icecc", "buildcache", NULL};
    static const char *const passes_next_on[] = {"-Xclang", "-Xpreprocessor", "-Xassembler", "-Xlinker", "-I",
                                                 "-D",      "-include",       "-isystem",    NULL};
    static const char *const added[] = {"-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-w", "-o", "-"};
    size_t i = 0;
    while (i + 1 < words->count && is_among(path_base_name(words->items[i]), launchers))
        i++;
    while (i < words->count && strcmp(words->items[i], "--") != 0) {
        size_t dropped = command->count ? words_to_drop(words->items[i]) : 0;
        size_t kept = dropped ? 0 : 1 + is_among(words->items[i], passes_next_on);
        for (i += dropped; kept && i < words->count; kept--)
            VECTOR_PUSH(command, string_copy(words->items[i++]));
    }
    /* Given a profile, clang tracks lines even without -g. */
    if (!needs_full_debug_info(command))
        VECTOR_PUSH(command, string_copy("-gline-tables-only"));
    for (size_t j = 0; j < COUNT_OF(added); j++)
        VECTOR_PUSH(command, string_copy(added[j]));
    for (; i < words->count; i++)
        VECTOR_PUSH(command, string_copy(words->items[i]));
}

static const char *text_in(struct json_object *entry, const char *key)
{
    struct json_object *value = json_object_object_get(entry, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

static struct error *read_words(struct json_object *entry, string_vector *words)
{
    struct json_object *arguments = json_object_object_get(entry, "arguments");
    const char *command = text_in(entry, "command");
    if (json_object_is_type(arguments, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(arguments); i++) {
            struct json_object *word = json_object_array_get_idx(arguments, i);
            if (!json_object_is_type(word, json_type_string))
                return error_new("one of its arguments is not a string");
            VECTOR_PUSH(words, string_copy(json_object_get_string(word)));
        }
    } else if (command && !text_split_words(command, words)) {
        return error_new("its command has an unclosed quote");
    }
    return words->count && strcmp(words->items[0], "--") != 0
               ? NULL
               : error_new("it has neither \"arguments\" nor \"command\"");
}

static bool makes_ir(const char *file)
{
    static const char *const others[] = {".s",  ".S", ".sx", ".asm", ".nasm", ".h",  ".hh", ".hpp", ".hxx",
                                         ".cu", ".f", ".F",  ".f90", ".F90",  ".rs", ".rc", NULL};
    const char *extension = strrchr(file, '.');
    bool is_precompiled_header = text_starts_with(path_base_name(file), "cmake_pch.");
    return !is_precompiled_header && !(extension && is_among(extension, others));
}

static struct error *add_entry(struct json_object *entry, const char *folder, ir_sources *sources)
{
    const char *file = text_in(entry, "file"), *directory = text_in(entry, "directory");
    if (!file || !directory)
        return error_new("it lacks \"file\" or \"directory\"");
    CLEANUP(string_vector_deinit) string_vector words = {0};
    TRY(read_words(entry, &words));
    if (!makes_ir(file))
        return NULL;
    struct ir_source source = {.file = string_copy(file),
                               .directory = *directory == '/' ? string_copy(directory)
                                                              : string_format("%s/%s", folder, directory)};
    VECTOR_EACH(word, &words)
        source.skips_none |= text_ends_with(*word, LOOK_UP_SKIP_NONE);
    rewrite(&words, &source.command);
    VECTOR_PUSH(sources, source);
    return NULL;
}

struct error *compile_commands_parse(const char *json, const char *folder, ir_sources *sources)
{
    struct json_object *entries = json_tokener_parse(json);
    struct error *error =
        json_object_is_type(entries, json_type_array) ? NULL : error_new("it is not a JSON list of compile commands");
    for (size_t i = 0; !error && i < json_object_array_length(entries); i++)
        error = error_context(add_entry(json_object_array_get_idx(entries, i), folder, sources), "entry %zu", i + 1);
    json_object_put(entries);
    return error || sources->count ? error : error_new("it compiles no C or C++ file");
}
