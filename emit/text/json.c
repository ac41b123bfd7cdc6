#include "emit/text/json.h"

#include "base/memory.h"
#include "base/text.h"

#include <json-c/json.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static struct json_object *allocated(struct json_object *value)
{
    if (!value)
        memory_exhausted();
    return value;
}

static struct json_object *set(struct json_object *object, const char *key, struct json_object *value)
{
    if (json_object_object_add(object, key, value) != 0)
        memory_exhausted();
    return value;
}

static struct json_object *append(struct json_object *array, struct json_object *value)
{
    if (json_object_array_add(array, value) != 0)
        memory_exhausted();
    return value;
}

struct json_object *json_new_object(void)
{
    return allocated(json_object_new_object());
}

struct json_object *json_set_object(struct json_object *object, const char *key)
{
    return set(object, key, json_new_object());
}

struct json_object *json_set_array(struct json_object *object, const char *key)
{
    return set(object, key, allocated(json_object_new_array()));
}

struct json_object *json_append_object(struct json_object *array)
{
    return append(array, json_new_object());
}

static struct json_object *new_text(const char *text)
{
    CLEANUP(buffer_deinit) struct buffer valid = {0};
    while (*text) {
        size_t length = text_character_length(text);
        if (length)
            buffer_append(&valid, text, length);
        else
            buffer_text(&valid, "\xef\xbf\xbd");
        text += length ? length : 1;
    }
    return allocated(json_object_new_string(buffer_as_string(&valid)));
}

void json_append_text(struct json_object *array, const char *text)
{
    append(array, new_text(text));
}

void json_set_text(struct json_object *object, const char *key, const char *text)
{
    set(object, key, text ? new_text(text) : NULL);
}

void json_set_count(struct json_object *object, const char *key, uint64_t count)
{
    set(object, key, allocated(json_object_new_uint64(count)));
}

void json_set_number(struct json_object *object, const char *key, double number)
{
    /* json-c's own 17 digits would show 0.1 as 0.10000000000000001. */
    char text[32];
    snprintf(text, sizeof text, "%.15g", number);
    set(object, key, isfinite(number) ? allocated(json_object_new_double_s(number, text)) : NULL);
}

void json_set_flag(struct json_object *object, const char *key, bool flag)
{
    set(object, key, allocated(json_object_new_boolean(flag)));
}

void json_finish(struct json_object *root, struct buffer *text)
{
    const char *document = json_object_to_json_string_ext(root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                                    JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!document)
        memory_exhausted();
    buffer_text(text, document);
    buffer_u8(text, '\n');
    json_object_put(root);
}

void json_finish_for_page(struct json_object *root, struct buffer *text)
{
    const char *document = json_object_to_json_string_ext(root, JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!document)
        memory_exhausted();
    for (const char *bracket; (bracket = strchr(document, '<')); document = bracket + 1) {
        buffer_append(text, document, (size_t)(bracket - document));
        buffer_text(text, "\\u003c");
    }
    buffer_text(text, document);
    buffer_u8(text, '\n');
    json_object_put(root);
}
