#include "emit/overview/profile_overview.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

static bool read_bytes(const uint8_t *bytes, size_t size, struct profile *profile)
{
    struct input *input = NULL;
    bool was_read = fuzz_succeeded(input_open_memory("input", bytes, size, &input)) &&
                    fuzz_succeeded(profile_file_read(input, profile, NULL));
    input_destroy(input);
    return was_read;
}

static bool write_bytes(const struct profile *profile, enum profile_format format, struct buffer *bytes)
{
    return fuzz_succeeded(profile_file_write(profile, &(struct profile_file_options){.format = format}, bytes));
}

static void require_same_line(const struct profile_line *line, const struct profile_line *copy)
{
    REQUIRE(memcmp(&line->at, &copy->at, sizeof line->at) == 0);
    REQUIRE(line->count == copy->count && line->targets.count == copy->targets.count);
    VECTOR_EACH(target, &line->targets) {
        bool found = false;
        VECTOR_EACH(other, &copy->targets)
            found |= target->count == other->count && strcmp(target->name, other->name) == 0;
        REQUIRE(found);
    }
}

static void require_same_function(const struct function_profile *function, const struct function_profile *copy)
{
    REQUIRE(function->checksum == copy->checksum);
    REQUIRE(strcmp(function->name, copy->name) == 0);
    REQUIRE(function->total == copy->total && function->head == copy->head);
    REQUIRE(function->lines.count == copy->lines.count && function->inlined.count == copy->inlined.count);
    for (size_t i = 0; i < function->lines.count; i++)
        require_same_line(&function->lines.items[i], &copy->lines.items[i]);
    for (size_t i = 0; i < function->inlined.count; i++) {
        const struct inlined_call *call = &function->inlined.items[i], *other = &copy->inlined.items[i];
        REQUIRE(memcmp(&call->at, &other->at, sizeof call->at) == 0);
        require_same_function(call->callee, other->callee);
    }
}

static void require_round_trip(const struct profile *profile, enum profile_format format)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0}, again = {0};
    if (!write_bytes(profile, format, &bytes)) {
        REQUIRE(format == FORMAT_TEXT); /* it cannot hold every name */
        return;
    }
    CLEANUP(profile_deinit) struct profile copy = {0};
    REQUIRE(read_bytes(bytes.items, bytes.count, &copy));
    VECTOR_EACH(function, &profile->functions)
        require_same_function(
            *function, profile_context(&copy, (*function)->callers, (*function)->caller_count, (*function)->name));
    REQUIRE(profile->functions.count == copy.functions.count);
    REQUIRE(format == FORMAT_TEXT || profile->kind == copy.kind);
    REQUIRE(write_bytes(&copy, format, &again));
    REQUIRE(again.count == bytes.count && memcmp(again.items, bytes.items, bytes.count) == 0);
}

void fuzz_profile(const uint8_t *bytes, size_t size)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    if (!read_bytes(bytes, size, &profile))
        return;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    profile_overview_write(&profile, FORMAT_TEXT, size % 2, &text);
    require_round_trip(&profile, FORMAT_EXTBINARY);
    /* Text without functions is an empty file, which no reader takes. */
    if (profile.functions.count)
        require_round_trip(&profile, FORMAT_TEXT);
}
