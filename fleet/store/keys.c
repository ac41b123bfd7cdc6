#include "fleet/store/keys.h"

#include "base/build_id.h"
#include "base/md5.h"
#include "base/text.h"

#include <inttypes.h>
#include <sha2.h>
#include <string.h>
#include <time.h>

bool label_is_plain(const char *text)
{
    for (const char *c = text; *c; c += text_character_length(c))
        if (!text_character_length(c) || (unsigned char)*c < ' ' || *c == 0x7f)
            return false;
    return true;
}

struct error *service_check_name(const char *service)
{
    if (!*service)
        return error_new("the name of a service cannot be empty");
    if (strlen(service) > SERVICE_MOST_BYTES)
        return error_new("the name of a service can have %d bytes at most, and '%s' has %zu", SERVICE_MOST_BYTES,
                         service, strlen(service));
    if (!label_is_plain(service))
        return error_new("the name of a service must be UTF-8 without control characters, unlike '%s'", service);
    return NULL;
}

struct window_id window_id_of(struct byte_span object)
{
    SHA2_CTX context;
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256Init(&context);
    SHA256Update(&context, object.bytes, object.size);
    SHA256Final(digest, &context);
    struct window_id id;
    memcpy(id.bytes, digest, sizeof id.bytes);
    return id;
}

bool window_ids_hold(const window_ids *ids, const struct window_id *id)
{
    return ids->count && bsearch(id, ids->items, ids->count, sizeof *id, window_id_order);
}

const char *key_label(const label_list *labels, const char *name)
{
    VECTOR_EACH(label, labels)
        if (strcmp(label->name, name) == 0)
            return label->value;
    return "";
}

static unsigned lane_of_host(const char *host)
{
    return (unsigned)(md5_low_64(host, strlen(host)) & 15);
}

char *key_of_service(const char *prefix, const char *service)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.";
    CLEANUP(buffer_deinit) struct buffer name = {0};
    for (const char *c = service; *c; c++) {
        if (strchr(plain, *c) && !(*c == '.' && c == service))
            buffer_u8(&name, (uint8_t)*c);
        else
            buffer_format(&name, "%%%02X", (unsigned char)*c);
    }
    return string_format("%s%s/", prefix, buffer_as_string(&name));
}

static struct tm calendar_of(uint64_t time)
{
    struct tm calendar = {0};
    gmtime_r(&(time_t){(time_t)(time / SECOND_NS)}, &calendar);
    return calendar;
}

char *key_of_partition(const char *prefix, const char *service, uint64_t hour, unsigned lane)
{
    struct tm at = calendar_of(hour);
    AUTO_FREE char *folder = key_of_service(prefix, service);
    return string_format("%s%04d-%02d-%02d/%02d/%x/", folder, at.tm_year + 1900, at.tm_mon + 1, at.tm_mday, at.tm_hour,
                         lane);
}

char *key_format(const struct key_parts *parts)
{
    CLEANUP(buffer_deinit) struct buffer key = {0};
    AUTO_FREE char *folder =
        key_of_partition(parts->is_pack ? PACKS_PREFIX : WINDOWS_PREFIX, parts->service, parts->hour, parts->lane);
    struct tm at = calendar_of(parts->start);
    if (parts->is_pack)
        buffer_format(&key, "%010" PRIu64, parts->windows);
    else
        buffer_format(&key, "%08" PRIx32 "-%02d%02d%02d", parts->writer, at.tm_hour, at.tm_min, at.tm_sec);
    struct build_id id = build_id_from(parts->id.bytes, sizeof parts->id.bytes);
    return string_format("%s%s-%s.counts", folder, buffer_as_string(&key), build_id_format(&id).text);
}

char *key_of_window(const label_list *labels, uint64_t start, struct byte_span object)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    VECTOR_EACH(label, labels) {
        buffer_string(&text, label->name);
        buffer_string(&text, label->value);
    }
    struct key_parts parts = {.hour = start - start % HOUR_NS,
                              .lane = lane_of_host(key_label(labels, "host")),
                              .writer = (uint32_t)md5_low_64(text.items, text.count),
                              .start = start,
                              .id = window_id_of(object)};
    const char *service = key_label(labels, "service");
    memcpy(parts.service, service, strnlen(service, SERVICE_MOST_BYTES));
    return key_format(&parts);
}

/* The readers are lenient, and stop at the end of the text. What they read is written again and compared. */
static uint64_t take_digits(const char **text, size_t count, unsigned base)
{
    uint64_t value = 0;
    for (; count && **text; count--, ++*text)
        value = value * base + (uint64_t)((**text & 15) + (**text > '9' ? 9 : 0));
    return value;
}

static uint64_t take_field(const char **text, size_t count, unsigned base)
{
    uint64_t value = take_digits(text, count, base);
    *text += **text != 0;
    return value;
}

static bool take_service(const char **text, char service[SERVICE_MOST_BYTES + 1])
{
    size_t length = 0;
    while (**text && **text != '/' && length < SERVICE_MOST_BYTES) {
        char next = *(*text)++;
        service[length++] = next;
        if (next == '%')
            service[length - 1] = (char)take_digits(text, 2, 16);
    }
    service[length] = 0;
    *text += **text != 0;
    struct error *error = service_check_name(service);
    bool is_valid = !error;
    error_destroy(error);
    return is_valid;
}

static uint64_t take_day(const char **text)
{
    struct tm at = {.tm_year = (int)take_field(text, 4, 10) - 1900};
    at.tm_mon = (int)take_field(text, 2, 10) - 1;
    at.tm_mday = (int)take_field(text, 2, 10);
    return (uint64_t)timegm(&at) * SECOND_NS;
}

bool key_parse_service(const char *folder, char service[SERVICE_MOST_BYTES + 1])
{
    const char *rest = folder;
    if (!take_service(&rest, service))
        return false;
    AUTO_FREE char *again = key_of_service("", service);
    again[strlen(again) - 1] = 0;
    return strcmp(again, folder) == 0;
}

bool key_parse_day(const char *folder, uint64_t *start)
{
    const char *rest = folder;
    *start = take_day(&rest);
    struct tm at = calendar_of(*start);
    char again[32];
    return strftime(again, sizeof again, "%Y-%m-%d", &at) && strcmp(again, folder) == 0;
}

bool key_parse(const char *key, struct key_parts *parts)
{
    *parts = (struct key_parts){.is_pack = text_starts_with(key, PACKS_PREFIX)};
    if (!parts->is_pack && !text_starts_with(key, WINDOWS_PREFIX))
        return false;
    const char *rest = key + strlen(parts->is_pack ? PACKS_PREFIX : WINDOWS_PREFIX);
    if (!take_service(&rest, parts->service))
        return false;
    parts->hour = take_day(&rest);
    parts->hour += take_field(&rest, 2, 10) * HOUR_NS;
    parts->lane = (unsigned)take_field(&rest, 1, 16);
    if (parts->is_pack) {
        parts->windows = take_field(&rest, 10, 10);
    } else {
        parts->writer = (uint32_t)take_field(&rest, 8, 16);
        take_digits(&rest, 2, 10);
        parts->start = parts->hour + take_digits(&rest, 2, 10) % 60 * 60 * SECOND_NS;
        parts->start += take_field(&rest, 2, 10) % 60 * SECOND_NS;
    }
    for (size_t i = 0; i < sizeof parts->id.bytes; i++)
        parts->id.bytes[i] = (uint8_t)take_digits(&rest, 2, 16);
    AUTO_FREE char *again = key_format(parts);
    return strcmp(again, key) == 0;
}
