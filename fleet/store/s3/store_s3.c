/* A store whose keys lie below a prefix in an S3 bucket. Writing needs no right to read or list. */
#include "fleet/store/s3/s3_client.h"

#include "base/interner.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    PART_SIZE = 8 << 20, /* S3 takes no part under 5 MiB, except the last */
    MOST_PARTS = 10000,
    MOST_UPLOADS = 3,
};

struct s3_store {
    struct store store;
    struct s3_client *client;
};

static struct s3_client *client_of(const struct store *store)
{
    return ((const struct s3_store *)store)->client;
}

static struct error *failed_to(const char *verb, const struct store *store, const char *key, struct error *error)
{
    const struct s3_address *address = s3_client_address(client_of(store));
    return error_context(error, "cannot %s s3://%s/%s%s", verb, address->bucket, address->prefix, key);
}

static void append_xml_text(struct buffer *xml, const char *text)
{
    for (; *text; text++)
        if (strchr("&<>", *text))
            buffer_format(xml, "&#%d;", *text);
        else
            buffer_u8(xml, (uint8_t)*text);
}

/* `upload` is the query that names the upload. */
static struct error *send_parts(struct s3_client *client, const char *key, const struct payload *whole,
                                const char *upload)
{
    CLEANUP(buffer_deinit) struct buffer xml = {0};
    buffer_text(&xml, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    uint64_t part_size = MAX_OF(PART_SIZE, whole->size / MOST_PARTS + 1);
    for (uint64_t done = 0, number = 1; done < whole->size; done += part_size, number++) {
        struct payload part = {whole->bytes, whole->descriptor, whole->offset + done,
                               MIN_OF(part_size, whole->size - done)};
        AUTO_FREE char *query = string_format("partNumber=%" PRIu64 "&%s", number, upload);
        struct s3_request request = {
            .method = "PUT", .key = key, .query = query, .payload = &part, .expects_etag = true};
        CLEANUP(s3_result_deinit) struct s3_result result = {0};
        TRY(s3_client_send(client, &request, &result));
        buffer_format(&xml, "<Part><PartNumber>%" PRIu64 "</PartNumber><ETag>", number);
        append_xml_text(&xml, result.etag);
        buffer_text(&xml, "</ETag></Part>");
    }
    buffer_text(&xml, "</CompleteMultipartUpload>");
    struct s3_request completion = {.method = "POST",
                                    .key = key,
                                    .query = upload,
                                    .payload = &(struct payload){.bytes = xml.items, .size = xml.count},
                                    .expected_root = "CompleteMultipartUploadResult",
                                    .may_take_long = true};
    return s3_client_send(client, &completion, NULL);
}

static struct error *upload_in_parts(struct s3_client *client, const char *key, const struct payload *payload)
{
    struct s3_request start = {.method = "POST",
                               .key = key,
                               .query = "uploads=",
                               .payload = &(struct payload){.bytes = (const uint8_t *)""},
                               .expected_root = "InitiateMultipartUploadResult"};
    CLEANUP(s3_result_deinit) struct s3_result started = {0};
    TRY(s3_client_send(client, &start, &started));
    CLEANUP(buffer_deinit) struct buffer query = {0};
    buffer_text(&query, "uploadId=");
    s3_append_escaped(&query, started.document.upload_id, false);
    const char *upload = buffer_as_string(&query);
    struct error *error = send_parts(client, key, payload, upload);
    /* Parts cost money until their upload is aborted. */
    struct s3_request abortion = {.method = "DELETE", .key = key, .query = upload, .tries_once = true};
    if (error)
        error_destroy(s3_client_send(client, &abortion, NULL));
    return error;
}

static struct error *put_large(struct store *store, const char *key, const struct payload *payload)
{
    for (int round = 1;; round++) {
        struct error *error = upload_in_parts(client_of(store), key, payload);
        if (!error || error->system_code != ESTALE || round == MOST_UPLOADS)
            return error;
        error_destroy(error);
        /* The upload is gone: expired, or completed with the reply lost. Write-only credentials cannot tell which. */
        error = s3_client_send(client_of(store),
                               &(struct s3_request){.method = "HEAD", .key = key, .expects_etag = true}, NULL);
        bool exists = !error;
        error_destroy(error);
        if (exists)
            return NULL;
    }
}

static struct error *s3_put(struct store *store, const char *key, const struct payload *payload)
{
    struct s3_request request = {.method = "PUT", .key = key, .payload = payload, .expects_etag = true};
    return failed_to("write", store, key,
                     payload->size > PART_SIZE ? put_large(store, key, payload)
                                               : s3_client_send(client_of(store), &request, NULL));
}

static struct error *s3_get(struct store *store, const char *key, struct destination *destination)
{
    struct s3_request request = {.method = "GET", .key = key, .destination = destination, .expects_etag = true};
    return failed_to("read", store, key, s3_client_send(client_of(store), &request, NULL));
}

static struct error *s3_remove(struct store *store, const char *key)
{
    struct s3_request request = {.method = "DELETE", .key = key};
    struct error *error = s3_client_send(client_of(store), &request, NULL);
    return error_take_if_gone(error) ? NULL : failed_to("delete", store, key, error);
}

/* A refusal has a date too. */
static struct error *s3_ask_time(struct store *store, const char *key)
{
    struct s3_request request = {.method = "HEAD", .key = key, .takes_any_reply = true};
    return failed_to("write", store, key, s3_client_send(client_of(store), &request, NULL));
}

struct listing {
    const char *prefix; /* in the bucket */
    size_t store_prefix_length;
    stored_objects *objects;
    string_vector *folders;
};

static struct error *fetch_page(struct s3_client *client, const struct listing *listing, const char *token,
                                struct s3_result *page)
{
    CLEANUP(buffer_deinit) struct buffer query = {0};
    if (token) {
        buffer_text(&query, "continuation-token=");
        s3_append_escaped(&query, token, false);
        buffer_text(&query, "&");
    }
    /* XML cannot carry every character of a key, hence the encoding. */
    buffer_format(&query, "%sencoding-type=url&list-type=2&prefix=", listing->folders ? "delimiter=%2F&" : "");
    s3_append_escaped(&query, listing->prefix, false);
    struct s3_request request = {
        .method = "GET", .query = buffer_as_string(&query), .expected_root = "ListBucketResult"};
    return s3_client_send(client, &request, page);
}

static struct error *check_listed(const struct listing *listing, const char *key)
{
    return text_starts_with(key, listing->prefix) ? NULL : error_new("the service listed a key outside that prefix");
}

/* Leaves out what no store can hold, such as the empty objects by which consoles mark folders. */
static struct error *take_page(const struct listing *listing, const struct s3_document *page)
{
    VECTOR_EACH(object, &page->objects) {
        TRY(check_listed(listing, object->key));
        const char *key = object->key + listing->store_prefix_length;
        if (!listing->folders && store_key_is_valid(key))
            VECTOR_PUSH(listing->objects, (struct stored_object){string_copy(key), object->size, object->stored});
    }
    VECTOR_EACH(prefix, &page->prefixes) {
        TRY(check_listed(listing, *prefix));
        const char *rest = *prefix + strlen(listing->prefix);
        AUTO_FREE char *name = string_copy_length(rest, strcspn(rest, "/"));
        if (listing->folders && store_key_is_valid(name))
            VECTOR_PUSH(listing->folders, string_copy(name));
    }
    return NULL;
}

static struct error *list_pages(struct s3_client *client, const struct listing *listing)
{
    CLEANUP(interner_deinit) struct interner tokens = {0};
    for (const char *token = NULL;;) {
        CLEANUP(s3_result_deinit) struct s3_result page = {0};
        TRY(fetch_page(client, listing, token, &page));
        TRY(take_page(listing, &page.document));
        const char *next = page.document.next_token;
        if (!next)
            return NULL;
        if (interner_find(&tokens, next, strlen(next)) != SIZE_MAX)
            return error_new("the service's pages go round in a circle");
        token = interner_string(&tokens, next);
    }
}

static struct error *s3_list(struct store *store, const char *prefix, stored_objects *objects, string_vector *folders)
{
    const char *store_prefix = s3_client_address(client_of(store))->prefix;
    AUTO_FREE char *whole_prefix = string_format("%s%s", store_prefix, prefix);
    struct listing listing = {whole_prefix, strlen(store_prefix), objects, folders};
    return failed_to("list", store, prefix, list_pages(client_of(store), &listing));
}

static void s3_take_warnings(struct store *store, struct warnings *warnings)
{
    s3_client_take_warnings(client_of(store), warnings);
}

static void s3_release(struct store *store)
{
    s3_client_destroy(client_of(store));
}

struct error *s3_store_open(const char *location, const struct store_options *options, struct store **store)
{
    static const struct store_backend backend = {s3_put,      s3_get,     s3_list,          s3_remove,
                                                 s3_ask_time, s3_release, s3_take_warnings, true};
    struct s3_store *s3 = NEW(struct s3_store);
    s3->store.backend = &backend;
    struct error *error = s3_client_create(location, options, &s3->store.clock, &s3->client);
    if (error)
        free(s3);
    else
        *store = &s3->store;
    return error;
}
