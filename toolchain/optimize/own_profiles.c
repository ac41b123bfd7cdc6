#include "toolchain/optimize/own_profiles.h"

#include "base/file.h"
#include "base/md5.h"
#include "base/text.h"
#include "load/load.h"
#include "profile/homes.h"
#include "toolchain/optimize/build_notes.h"
#include "toolchain/optimize/invocation.h"
#include "toolchain/optimize/wrapper.h"

#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_source(const string_vector *command, size_t index)
{
    static const char *const takers[] = {"-o", "-include", "-imacros", "-MF", "-MT", "-MQ"};
    for (size_t i = 0; i < COUNT_OF(takers); i++)
        if (strcmp(command->items[index - 1], takers[i]) == 0)
            return false;
    return *command->items[index] != '-' && name_is_c_family_source(command->items[index]);
}

static size_t count_sources(const string_vector *command)
{
    size_t count = 0;
    for (size_t i = 1; i < command->count; i++)
        count += is_source(command, i);
    return count;
}

/* Ours is the last. 0 if there is none. */
static size_t find_profile_flag(const string_vector *command)
{
    size_t index = command->count - 1;
    while (index && !text_starts_with(command->items[index], "-fprofile-sample-use=") &&
           !text_starts_with(command->items[index], "-fauto-profile="))
        index--;
    return index;
}

static struct error *write_copy(const char *original, const char *source, const char *path)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(load_profile(original, &profile));
    home_move_in(&profile, source);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    struct profile_file_options options = profile_file_own_options(&profile);
    TRY(profile_file_write(&profile, &options, &bytes));
    return file_write_atomically(path, bytes.items, bytes.count);
}

/* The flag that names the file's own profile, to be freed, or NULL. */
static char *make_flag(const char *shared_flag, const char *source, const char *build)
{
    const char *original = strchr(shared_flag, '=') + 1;
    AUTO_FREE char *link = string_format("%s/" WRAPPER_COPIES, build), *folder = realpath(link, NULL);
    if (!folder)
        return NULL;
    AUTO_FREE char *path = string_format("%s/%016" PRIx64 ".prof", folder, md5_low_64(source, strlen(source)));
    struct error *error = write_copy(original, source, path);
    char *flag = error ? NULL : string_format("%.*s%s", (int)(original - shared_flag), shared_flag, path);
    error_destroy(error);
    return flag;
}

/* These options name other files after the output, or give an object's place to a language. */
static bool can_be_split(const string_vector *command, bool links)
{
    static const char *const starts[] = {"-x", "-M", "-Wp,-M", "-gsplit-dwarf", "--coverage", "-save-temps"};
    VECTOR_EACH(word, command) {
        if (**word == '@')
            return false;
        for (size_t i = 0; links && i < COUNT_OF(starts); i++)
            if (text_starts_with(*word, starts[i]))
                return false;
    }
    return true;
}

/* Without `object`, the output has its usual name. */
static bool compile_alone(const string_vector *command, size_t source, const char *flag, const char *object)
{
    AUTO_VECTOR string_list words = {0};
    size_t shared_flag = find_profile_flag(command);
    for (size_t i = 0; i < command->count; i++) {
        const char *word = command->items[i];
        if (i && text_starts_with(word, "-o") && !text_starts_with(command->items[i - 1], "-X"))
            i += !word[2];
        else if (!i || i == source || !is_source(command, i))
            VECTOR_PUSH(&words, i == shared_flag ? flag : word);
    }
    const char *rest[] = {"-Wno-unused-command-line-argument", "-c", "-o", object};
    for (size_t i = 0; object && i < COUNT_OF(rest); i++)
        VECTOR_PUSH(&words, rest[i]);
    VECTOR_PUSH(&words, NULL);
    pid_t child;
    int status;
    return posix_spawn(&child, words.items[0], NULL, NULL, (char *const *)words.items, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

static void replace_word(string_vector *command, size_t index, const char *word)
{
    free(command->items[index]);
    if (word) {
        command->items[index] = string_copy(word);
        return;
    }
    command->count--;
    memmove((void *)&command->items[index], (void *)&command->items[index + 1],
            (command->count - index) * sizeof(char *));
}

static bool serve(string_vector *command, size_t index, const char *source, bool links, const char *build)
{
    size_t shared_flag = find_profile_flag(command);
    AUTO_FREE char *flag = shared_flag ? make_flag(command->items[shared_flag], source, build) : NULL;
    if (!flag)
        return false;
    if (count_sources(command) == 1) {
        replace_word(command, shared_flag, flag);
        return true;
    }
    AUTO_FREE char *object = links ? string_format("%s/%d-%zu.o", build, getpid(), index) : NULL;
    /* After a failure, the whole command says what is wrong. */
    if (!can_be_split(command, links) || !compile_alone(command, index, flag, object))
        return false;
    replace_word(command, index, object);
    return true;
}

void own_profiles_apply(string_vector *command, bool links, const char *build)
{
    CLEANUP(string_vector_deinit) string_vector homes = build_notes_read(build, WRAPPER_HOMES);
    /* From the end, since a source may be taken out. */
    for (size_t i = command->count - 1; homes.count && i; i--) {
        AUTO_FREE char *source = is_source(command, i) ? realpath(command->items[i], NULL) : NULL;
        bool is_home = false;
        VECTOR_EACH(home, &homes)
            is_home |= source && home_is_end_of(*home, source);
        if (is_home && serve(command, i, source, links, build))
            build_notes_add(build, WRAPPER_SERVED, source);
    }
}
