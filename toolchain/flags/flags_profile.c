#include "toolchain/flags/flags_profile.h"

#include "base/text.h"
#include "emit/profile/profile_file.h"
#include "toolchain/look_up.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_BASE_DISCRIMINATOR = 0xfff,
};

/* hotfeed's readers undo compression and UTF-16, which a compiler does not. */
static struct error *check_stored_plainly(const char *path, struct input *input)
{
    uint8_t stored[4];
    struct byte_span decoded;
    TRY(input_peek(input, sizeof stored, &decoded));
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0 && read(descriptor, stored, sizeof stored) == sizeof stored && decoded.size >= sizeof stored &&
        memcmp(stored, decoded.bytes, sizeof stored) == 0)
        return NULL;
    return error_detail(error_new("%s is compressed or re-encoded, so the compiler cannot read it", path),
                        "Unpack it, or save it as UTF-8 without a byte order mark.");
}

static struct error *check_family(const char *path, enum consumer consumer, const struct compiler *compiler)
{
    if (compiler->family != COMPILER_GCC)
        return consumer_is_gcc(consumer)
                   ? error_detail(error_new("%s is a profile for GCC, which '%s' cannot read", path, compiler->command),
                                  "Profile this compiler's own build, without --format gcc.")
                   : NULL;
    if (!consumer_is_gcc(consumer))
        return error_detail(error_new("%s is a profile for LLVM, which '%s' cannot read", path, compiler->command),
                            "Make one for GCC: hotfeed profile --format gcc -o app.afdo -- PROGRAM [ARGUMENT...]");
    enum consumer wanted = consumer_of_gcc(compiler->version);
    if (consumer != wanted)
        return error_detail(error_new("%s has version %u of GCC's format, but GCC %u reads only version %u", path,
                                      consumer, compiler->version, wanted),
                            "Convert the recording again with --format gcc --gcov-version %u.", wanted);
    return NULL;
}

/* Only the flow-sensitive passes make discriminators this large. */
static bool has_flow_sensitive_bits(const struct function_profile *function)
{
    for (size_t i = 0; i < function->lines.count; i++)
        if (function->lines.items[i].at.discriminator > LARGEST_BASE_DISCRIMINATOR)
            return true;
    for (size_t i = 0; i < function->inlined.count; i++)
        if (has_flow_sensitive_bits(function->inlined.items[i].callee))
            return true;
    return false;
}

static bool has_unique_names(const struct profile *profile)
{
    VECTOR_EACH(name, &profile->names.entries)
        if (strstr(name->bytes, ".__uniq."))
            return true;
    return profile->has_uniq_names;
}

static struct error *read_traits(const char *path, struct input *input, const struct compiler *compiler,
                                 struct profile *profile, struct profile_traits *traits)
{
    enum profile_format format = FORMAT_EXTBINARY;
    TRY(profile_file_read(input, profile, &format));
    TRY(check_family(path, profile->consumer, compiler));
    if (profile->needs_rewriting)
        return error_detail(error_new("%s has an old version of GCC's format, which GCC no longer reads", path),
                            "Write it again with: hotfeed merge -o NEW.afdo OLD.afdo");
    *traits = (struct profile_traits){.kind = profile->kind,
                                      .is_text = format == FORMAT_TEXT,
                                      .is_partial = profile->is_partial,
                                      .has_coroutines = look_up_sees_coroutines(profile),
                                      .has_unique_names = has_unique_names(profile)};
    for (size_t i = 0; traits->is_text && traits->kind == PROFILE_LINES && i < profile->functions.count; i++)
        if (has_flow_sensitive_bits(profile->functions.items[i]))
            traits->kind = PROFILE_FLOW_SENSITIVE;
    return NULL;
}

static struct error *read_content(const char *path, struct input *input, const struct compiler *compiler,
                                  struct profile *profile, struct profile_traits *traits)
{
    bool is_profile = false;
    TRY(profile_file_detect(input, &is_profile));
    if (!is_profile) {
        CLEANUP(buffer_deinit) struct buffer word = {0};
        text_append_shell_word(&word, path);
        return error_detail(error_new("%s is not a sample profile", path),
                            "If it is a recording, make a profile of it: hotfeed convert %s %s",
                            compiler->family == COMPILER_GCC ? "--format gcc -o app.afdo" : "-o app.prof",
                            buffer_as_string(&word));
    }
    TRY(check_stored_plainly(path, input));
    return read_traits(path, input, compiler, profile, traits);
}

struct error *profile_traits_read(const char *path, const struct compiler *compiler, struct profile *profile,
                                  struct profile_traits *traits)
{
    *traits = (struct profile_traits){0};
    struct stat status;
    if (stat(path, &status) != 0)
        return error_detail(error_from_errno(errno, "cannot read the profile %s", path),
                            "Make one with: hotfeed profile -o PROFILE -- PROGRAM [ARGUMENT...]");
    if (!S_ISREG(status.st_mode) || strcmp(path, "-") == 0)
        return error_detail(error_new("the profile %s is not a regular file", path),
                            "The compiler opens it once for each source file, so pass a file to --use.");
    struct input *input = NULL;
    TRY(error_detail(input_open(path, &input), "Pass a readable profile, as 'hotfeed profile' writes it."));
    struct error *error = read_content(path, input, compiler, profile, traits);
    input_destroy(input);
    return error;
}
