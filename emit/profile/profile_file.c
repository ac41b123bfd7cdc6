#include "emit/profile/profile_file.h"

#include "collect/recording.h"
#include "emit/profile/gcc_afdo.h"
#include "emit/profile/llvm_extbinary.h"
#include "emit/profile/llvm_text.h"

#include <string.h>

const char *const profile_format_names[] = {
    [FORMAT_EXTBINARY] = "extbinary", [FORMAT_TEXT] = "text", [FORMAT_GCC] = "gcc", NULL};

enum {
    MAGIC_BYTES = 16,
    TEXT_START_BYTES = 1 << 18, /* room for comments and one very long name */
    READ_BYTES = 1 << 16,
};

static struct error *detect_format(struct input *input, bool *is_profile, enum profile_format *format)
{
    struct byte_span start;
    *is_profile = false;
    *format = FORMAT_EXTBINARY;
    TRY(input_peek(input, MAGIC_BYTES, &start));
    if (gcc_afdo_detect(start))
        *format = FORMAT_GCC;
    *is_profile = *format == FORMAT_GCC || llvm_extbinary_detect(start);
    if (*is_profile || recording_is_perf_data(start))
        return NULL;

    *format = FORMAT_TEXT;
    TRY(input_decode_text(input));
    TRY(input_peek(input, TEXT_START_BYTES, &start));
    if (start.size >= TEXT_START_BYTES) {
        const uint8_t *last_line_end = memrchr(start.bytes, '\n', TEXT_START_BYTES);
        start.size = last_line_end ? (size_t)(last_line_end - start.bytes) : 0;
    }
    *is_profile = llvm_text_detect(start);
    return NULL;
}

/* Text has no magic number, so its first name could pass for that of another format, or for a BOM. */
static bool is_taken_for_text(const uint8_t *bytes, size_t size)
{
    struct input *input = NULL;
    struct byte_span start = {0};
    bool is_profile = false;
    enum profile_format format = FORMAT_EXTBINARY;
    struct error *error = input_open_memory("", bytes, size, &input);
    if (!error)
        error = detect_format(input, &is_profile, &format);
    if (!error)
        error = input_peek(input, size, &start);
    bool taken =
        !error && is_profile && format == FORMAT_TEXT && start.size == size && !memcmp(start.bytes, bytes, size);
    error_destroy(error);
    input_destroy(input);
    return taken;
}

static struct error *write_text(const struct profile *profile, struct buffer *bytes)
{
    size_t start = bytes->count;
    TRY(llvm_text_write(profile, bytes));
    if (bytes->count == start ||
        is_taken_for_text(bytes->items + start, MIN_OF(bytes->count - start, TEXT_START_BYTES)))
        return NULL;
    return error_detail(error_new("a text profile cannot start with the name of this one's hottest function"),
                        "Use the extbinary format.");
}

struct error *profile_file_check_options(const struct profile_file_options *options)
{
    if (options->gcov_version && options->format != FORMAT_GCC)
        return error_new("--gcov-version needs --format gcc");
    if (options->format == FORMAT_EXTBINARY || !(options->compress || options->md5 || options->partial))
        return NULL;
    const char *other = options->md5 ? "--md5" : "--partial";
    return error_new("%s needs --format extbinary", options->compress ? "--compress" : other);
}

struct error *profile_file_write(const struct profile *profile, const struct profile_file_options *options,
                                 struct buffer *bytes)
{
    if (options->format == FORMAT_GCC)
        return gcc_afdo_write(profile, (uint32_t)options->gcov_version, bytes);
    if (options->format == FORMAT_TEXT)
        return write_text(profile, bytes);
    llvm_extbinary_write(profile, options, bytes);
    return NULL;
}

struct error *profile_file_detect(struct input *input, bool *is_profile)
{
    enum profile_format format;
    return detect_format(input, is_profile, &format);
}

static struct error *read_binary(struct input *input, enum profile_format format, struct profile *profile)
{
    CLEANUP(buffer_deinit) struct buffer file = {0};
    for (;;) {
        struct byte_span span;
        TRY(input_peek(input, READ_BYTES, &span));
        if (!span.size)
            break;
        buffer_append(&file, span.bytes, span.size);
        input_advance(input, span.size);
    }
    struct byte_span whole = {file.items, file.count};
    struct error *error = format == FORMAT_GCC ? gcc_afdo_read(whole, profile) : llvm_extbinary_read(whole, profile);
    return error_context(error, "%s", input_name(input));
}

struct error *profile_file_read(struct input *input, struct profile *profile, enum profile_format *format)
{
    bool is_profile = false;
    enum profile_format found;
    TRY(detect_format(input, &is_profile, &found));
    if (!is_profile)
        return error_detail(error_new("%s is not a sample profile", input_name(input)),
                            "'hotfeed profile' makes one from a program, and 'hotfeed convert' from a recording.");
    if (format)
        *format = found;
    return found == FORMAT_TEXT ? llvm_text_read(input, profile) : read_binary(input, found, profile);
}
