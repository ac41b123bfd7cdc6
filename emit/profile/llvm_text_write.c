#include "base/text.h"
#include "emit/profile/llvm_order.h"
#include "emit/profile/llvm_text.h"

#include <string.h>

struct text_writer {
    const struct profile *profile;
    struct buffer *bytes;
    target_list targets;
};

/* Much faster than printf, and numbers are most of the file. */
static void put_number(struct buffer *bytes, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do
        digits[--first] = (char)('0' + value % 10);
    while (value /= 10);
    buffer_append(bytes, digits + first, sizeof digits - first);
}

/* Whether a reader would take a number and a blank at the start of this text for a count. */
static bool starts_like_count(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits && text[digits] == ' ';
}

static bool reads_back(const char *name)
{
    if (!*name || strchr(" \t#[", *name) || strpbrk(name, "\r\n") || starts_like_count(name))
        return false;
    for (const char *colon = name; (colon = strchr(colon, ':')); colon++)
        if (starts_like_count(colon + 1))
            return false;
    return true;
}

static struct error *refuse_name(const char *name)
{
    return error_detail(error_new("a text profile cannot hold the function name '%s'", name),
                        "Use the extbinary format.");
}

static void put_offset(struct buffer *bytes, struct location at)
{
    put_number(bytes, at.offset);
    if (at.discriminator) {
        buffer_u8(bytes, '.');
        put_number(bytes, at.discriminator);
    }
}

void llvm_text_context(const struct function_profile *function, struct buffer *bytes)
{
    for (size_t i = 0; i < function->caller_count; i++) {
        buffer_text(bytes, function->callers[i].name);
        buffer_u8(bytes, ':');
        put_offset(bytes, function->callers[i].at);
        buffer_text(bytes, " @ ");
    }
    buffer_text(bytes, function->name);
}

static struct error *put_context_and_total(struct buffer *bytes, const struct function_profile *function)
{
    for (size_t i = 0; i <= function->caller_count; i++) {
        const char *name = i < function->caller_count ? function->callers[i].name : function->name;
        /* In a context, LLVM ends a name at its first colon. */
        if (!reads_back(name) || strchr(name, ':') || strstr(name, " @") || text_starts_with(name, "@ "))
            return refuse_name(name);
    }
    buffer_u8(bytes, '[');
    llvm_text_context(function, bytes);
    buffer_text(bytes, "]:");
    put_number(bytes, function->total);
    return NULL;
}

static void put_metadata(struct buffer *bytes, size_t depth, const char *label, uint64_t value)
{
    for (size_t i = 0; i < depth; i++)
        buffer_u8(bytes, ' ');
    buffer_text(bytes, label);
    put_number(bytes, value);
    buffer_u8(bytes, '\n');
}

static struct error *put_name_and_count(struct buffer *bytes, const char *name, uint64_t count)
{
    if (!reads_back(name))
        return refuse_name(name);
    buffer_text(bytes, name);
    buffer_u8(bytes, ':');
    put_number(bytes, count);
    return NULL;
}

static struct error *put_location(struct buffer *bytes, size_t depth, struct location at)
{
    if (at.offset > LLVM_MOST_LINE_OFFSET)
        return error_new("a text profile cannot hold the line offset %u", at.offset);
    for (size_t i = 0; i < depth; i++)
        buffer_u8(bytes, ' ');
    put_offset(bytes, at);
    buffer_append(bytes, ": ", 2);
    return NULL;
}

static struct error *put_line(struct text_writer *writer, const struct profile_line *line, size_t depth)
{
    TRY(put_location(writer->bytes, depth, line->at));
    put_number(writer->bytes, line->count);
    llvm_order_targets(line, &writer->targets);
    VECTOR_EACH(target, &writer->targets) {
        buffer_u8(writer->bytes, ' ');
        TRY(put_name_and_count(writer->bytes, target->name, target->count));
    }
    buffer_u8(writer->bytes, '\n');
    return NULL;
}

static struct error *put_function(struct text_writer *writer, const struct function_profile *function, size_t depth)
{
    if (!depth && writer->profile->contexts == CONTEXTS_FLAT)
        TRY(put_context_and_total(writer->bytes, function));
    else
        TRY(put_name_and_count(writer->bytes, function->name, function->total));
    if (!depth) {
        buffer_u8(writer->bytes, ':');
        put_number(writer->bytes, function->head);
    }
    buffer_u8(writer->bytes, '\n');
    VECTOR_EACH(line, &function->lines)
        TRY(put_line(writer, line, depth + 1));
    VECTOR_EACH(call, &function->inlined) {
        TRY(put_location(writer->bytes, depth + 1, call->at));
        TRY(put_function(writer, call->callee, depth + 1));
    }
    if (writer->profile->kind == PROFILE_PROBES)
        put_metadata(writer->bytes, depth + 1, "!CFGChecksum: ", function->checksum);
    if (function->attributes)
        put_metadata(writer->bytes, depth + 1, "!Attributes: ", function->attributes);
    return NULL;
}

struct error *llvm_text_write(const struct profile *profile, struct buffer *bytes)
{
    struct text_writer writer = {.profile = profile, .bytes = bytes};
    AUTO_VECTOR function_list functions = {0};
    llvm_order_functions(profile, &functions);
    struct error *error = NULL;
    for (size_t i = 0; i < functions.count && !error; i++)
        error = put_function(&writer, functions.items[i], 0);
    VECTOR_DEINIT(&writer.targets);
    return error;
}
