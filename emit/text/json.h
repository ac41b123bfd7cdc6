/* Builds JSON with json-c. Setters hand the value over to its parent; only the root needs json_finish(). */
#pragma once

#include "base/buffer.h"

struct json_object;

struct json_object *json_new_object(void);
/* These three return the new child. */
struct json_object *json_set_object(struct json_object *object, const char *key);
struct json_object *json_set_array(struct json_object *object, const char *key);
struct json_object *json_append_object(struct json_object *array);
void json_append_text(struct json_object *array, const char *text);

/* NULL becomes null, and each byte that is not UTF-8 becomes U+FFFD. */
void json_set_text(struct json_object *object, const char *key, const char *text);
void json_set_count(struct json_object *object, const char *key, uint64_t count);
/* Infinities and NaN, which JSON lacks, become null. */
void json_set_number(struct json_object *object, const char *key, double number);
void json_set_flag(struct json_object *object, const char *key, bool flag);

/* Appends the document and a line break, and destroys it. */
void json_finish(struct json_object *root, struct buffer *text);
/* Likewise, but on one line and free of '<', so that it can stand in a page's script element. */
void json_finish_for_page(struct json_object *root, struct buffer *text);
