#include "fleet/store/s3/s3_client.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/text.h"
#include "fleet/store/moment.h"
#include "fleet/store/s3/s3_http.h"
#include "fleet/store/s3/s3_keyring.h"
#include "fleet/store/s3/s3_profile.h"
#include "fleet/store/s3/s3_signature.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sha2.h>
#include <string.h>
#include <time.h>

enum {
    USUAL_ATTEMPTS = 6,
    FIRST_PAUSE_MS = 50,
    FIRST_THROTTLED_PAUSE_MS = 400,
    LONGEST_PAUSE_MS = 20000,
    HASH_STEP = 64 << 10,
    MOST_SKEW_SECONDS = 900, /* that Amazon's service allows a signature */
};

struct s3_client {
    struct s3_address address;
    struct store_options options;
    struct arena strings;
    struct s3_keyring *keyring;
    struct clock_watch *clock;
    pthread_mutex_t lock; /* over the rest */
    VECTOR(struct http_connection *) idle;
};

enum outlook {
    FINAL,
    PASSING,
    THROTTLED,
    NEEDS_OTHER_CREDENTIALS,
    EXPIRED,
};

struct meaning {
    const char *code; /* NULL stands for any reply with the status */
    long status;
    enum outlook outlook;
    int system_code;
    const char *remedy;
};

#define CHECK_KEYS "Check the access key, the secret key and the session token."
#define RENEW_KEYS "Renew the credentials. A credentials file is reread, and a role is asked again."
#define CHECK_REGION "Check AWS_REGION and the endpoint. hotfeed follows no redirect."

/* The first that matches holds. */
static const struct meaning meanings[] = {
    {"NoSuchKey", 0, FINAL, ENOENT, NULL},
    {"NoSuchUpload", 0, FINAL, ESTALE, NULL},
    {"NoSuchBucket", 0, FINAL, ENXIO, "Check the bucket's name, or create the bucket."},
    {"SlowDown", 0, THROTTLED, EIO, NULL},
    {"Throttling", 0, THROTTLED, EIO, NULL},
    {"RequestLimitExceeded", 0, THROTTLED, EIO, NULL},
    {"InternalError", 0, PASSING, EIO, NULL},
    {"ServiceUnavailable", 0, PASSING, EIO, NULL},
    {"RequestTimeout", 0, PASSING, EIO, NULL},
    {"OperationAborted", 0, PASSING, EIO, NULL},
    {"IncompleteBody", 0, PASSING, EIO, NULL},
    {"BadDigest", 0, PASSING, EIO, NULL},
    {"XAmzContentSHA256Mismatch", 0, PASSING, EIO, "The bytes changed on their way, or their file is being written."},
    {"RequestTimeTooSkewed", 0, FINAL, EIO, "Set this machine's clock."},
    {"AuthorizationHeaderMalformed", 0, FINAL, EIO, CHECK_REGION},
    {"ExpiredToken", 0, EXPIRED, EACCES, RENEW_KEYS},
    {"TokenRefreshRequired", 0, EXPIRED, EACCES, RENEW_KEYS},
    {"InvalidToken", 0, NEEDS_OTHER_CREDENTIALS, EACCES, CHECK_KEYS},
    {"InvalidAccessKeyId", 0, NEEDS_OTHER_CREDENTIALS, EACCES, CHECK_KEYS},
    {"SignatureDoesNotMatch", 0, NEEDS_OTHER_CREDENTIALS, EACCES, CHECK_KEYS},
    {NULL, 200, PASSING, EIO, "Check that the endpoint is an S3 service."},
    {NULL, 301, FINAL, EIO, CHECK_REGION},
    {NULL, 307, FINAL, EIO, CHECK_REGION},
    {NULL, 401, NEEDS_OTHER_CREDENTIALS, EACCES, CHECK_KEYS},
    {NULL, 403, NEEDS_OTHER_CREDENTIALS, EACCES, "Check what the credentials may do in this bucket."},
    {NULL, 404, FINAL, ENXIO, "Check that the endpoint is an S3 service."},
    {NULL, 408, PASSING, EIO, NULL},
    {NULL, 429, THROTTLED, EIO, NULL},
    {NULL, 501, FINAL, EIO, NULL},
    {NULL, 503, THROTTLED, EIO, NULL},
};

struct attempt {
    struct s3_credentials credentials;
    struct http_reply reply;
    struct s3_document document;
    enum outlook outlook;
};

static void attempt_deinit(struct attempt *attempt)
{
    s3_credentials_deinit(&attempt->credentials);
    http_reply_deinit(&attempt->reply);
    s3_document_deinit(&attempt->document);
}

struct error *s3_client_create(const char *location, const struct store_options *options, struct clock_watch *clock,
                               struct s3_client **client)
{
    AUTO_FREE char *endpoint = NULL, *region = NULL;
    struct s3_address address;
    TRY(s3_profile_locate(options, &endpoint, &region));
    TRY(http_load());
    TRY(s3_address_init(&address, location, endpoint, region));
    struct s3_client *made = *client = NEW(struct s3_client);
    *made =
        (struct s3_client){.address = address, .options = *options, .clock = clock, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct store_options *kept = &made->options;
    struct role_options *role = &kept->role;
    const char **strings[] = {&kept->endpoint,
                              &kept->region,
                              &kept->access_key,
                              &kept->secret_key,
                              &kept->session_token,
                              &kept->credentials_file,
                              &kept->config_file,
                              &kept->profile,
                              &kept->ca_bundle,
                              &role->token_file,
                              &role->arn,
                              &role->session_name,
                              &role->sts_endpoint,
                              &role->container_path,
                              &role->container_url,
                              &role->container_token_file,
                              &role->container_token,
                              &role->instance_endpoint,
                              &role->instance_endpoint_mode};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        if (*strings[i])
            *strings[i] = arena_string(&made->strings, *strings[i]);
    if (!kept->most_attempts)
        kept->most_attempts = USUAL_ATTEMPTS;
    made->keyring = s3_keyring_create(kept, made->address.region);
    return NULL;
}

const struct s3_address *s3_client_address(const struct s3_client *client)
{
    return &client->address;
}

static bool credentials_differ_from(struct s3_client *client, const struct s3_credentials *used)
{
    CLEANUP(s3_credentials_deinit) struct s3_credentials current = {0};
    bool may_pass;
    error_destroy(s3_keyring_get(client->keyring, &current, &may_pass));
    return !s3_credentials_equal(&current, used);
}

static struct error *exchange(struct s3_client *client, const struct http_request *request, struct http_reply *reply)
{
    pthread_mutex_lock(&client->lock);
    struct http_connection *connection =
        client->idle.count ? client->idle.items[--client->idle.count] : http_connection_create();
    pthread_mutex_unlock(&client->lock);
    uint64_t asked = seconds_since_boot();
    struct error *error = http_exchange(connection, request, reply);
    clock_watch_note(client->clock, reply->date, asked);
    pthread_mutex_lock(&client->lock);
    VECTOR_PUSH(&client->idle, connection);
    pthread_mutex_unlock(&client->lock);
    return error;
}

/* A status alone proves nothing: S3 can send an error inside a 200, and so can a server that is not S3. */
static bool has_succeeded(const struct s3_request *request, const struct attempt *attempt)
{
    const struct http_reply *reply = &attempt->reply;
    if (request->takes_any_reply && (reply->date > 0 || reply->status < 500))
        return true;
    if (request->expected_root)
        return reply->status == 200 && s3_document_is(&attempt->document, request->expected_root);
    if (request->expects_etag)
        return reply->status == 200 && reply->etag && !s3_document_is(&attempt->document, "Error");
    return reply->status == 204 || (reply->status == 200 && !reply->body.count);
}

static struct meaning meaning_of(const struct s3_request *request, long status, const char *code)
{
    /* The reply to HEAD has no body to tell more. Its 400 may be a timeout, or a token that is about to be renewed. */
    if (strcmp(request->method, "HEAD") == 0)
        code = status == 404 ? "NoSuchKey" : status == 400 ? "RequestTimeout" : NULL;
    for (const struct meaning *meaning = meanings; meaning < meanings + COUNT_OF(meanings); meaning++)
        if (meaning->code ? code && strcmp(code, meaning->code) == 0 : meaning->status == status)
            return *meaning;
    return (struct meaning){.outlook = status >= 500 ? PASSING : FINAL, .system_code = EIO};
}

/* A plain refusal is no reason to ask a role again: credentials that may only write meet one for each binary. */
static void pass_on_doubts(const struct s3_client *client, const struct attempt *attempt)
{
    const char *code = text_or_empty(attempt->document.code);
    bool have_expired = attempt->outlook == EXPIRED;
    if (have_expired || strcmp(code, "InvalidToken") == 0 || strcmp(code, "InvalidAccessKeyId") == 0)
        s3_keyring_doubt(client->keyring, &attempt->credentials, have_expired);
}

static struct error *explain_refusal(const struct s3_client *client, const struct s3_request *request,
                                     struct attempt *attempt)
{
    const struct s3_document *document = &attempt->document;
    long status = attempt->reply.status;
    struct meaning meaning = meaning_of(request, status, document->code);
    attempt->outlook = meaning.outlook;
    AUTO_FREE char *code = s3_credentials_quote(&attempt->credentials, " ", document->code);
    AUTO_FREE char *message = s3_credentials_quote(&attempt->credentials, ": ", document->message);
    AUTO_FREE char *region = s3_credentials_quote(&attempt->credentials, "",
                                                  document->region ? document->region : attempt->reply.bucket_region);
    struct error *error = error_new("the service answered %ld%s%s%s", status, code, message,
                                    status == 200 && !*code ? ", but not as S3 does" : "");
    error->system_code = meaning.system_code;
    /* Not every service names the reason, and none does for HEAD. */
    int64_t now = time(NULL), date = attempt->reply.date;
    if ((status == 400 || status == 403) && date > 0 && llabs(now - date) > MOST_SKEW_SECONDS)
        error_detail(error, "This machine's clock says %s and the store's %s. S3 allows 15 minutes between them.",
                     moment_format((uint64_t)now * SECOND_NS).text, moment_format((uint64_t)date * SECOND_NS).text);
    if (s3_region_is_valid(region) && strcmp(region, client->address.region) != 0)
        return error_detail(error, "The bucket is not in %s. Set AWS_REGION=%s.", client->address.region, region);
    return meaning.remedy ? error_detail(error, "%s", meaning.remedy) : error;
}

static struct error *try_once(struct s3_client *client, const struct s3_request *request, struct signed_request signing,
                              struct attempt *attempt)
{
    bool may_pass;
    struct error *error = s3_keyring_get(client->keyring, &attempt->credentials, &may_pass);
    if (error) {
        attempt->outlook = may_pass ? PASSING : FINAL;
        return error;
    }
    int code = request->destination ? destination_clear(request->destination) : 0;
    if (code)
        return error_from_errno(code, "its copy cannot be written");
    CLEANUP(string_vector_deinit) string_vector headers = {0};
    signing.time = time(NULL);
    s3_sign(&signing, &attempt->credentials, &headers);
    if (request->payload)
        VECTOR_PUSH(&headers, string_copy("content-type: application/octet-stream"));
    struct http_request http = {.method = request->method,
                                .url = signing.url,
                                .ca_bundle = client->options.ca_bundle,
                                .headers = &headers,
                                .payload = request->payload,
                                .destination = request->destination,
                                .remedy = "Check the network, and --endpoint or AWS_ENDPOINT_URL.",
                                .may_take_long = request->may_take_long,
                                /* A proxy could read the role's token. */
                                .avoids_proxy = attempt->credentials.is_of_role && !s3_url_is_encrypted(signing.url)};
    error = exchange(client, &http, &attempt->reply);
    if (error) {
        attempt->outlook = attempt->reply.may_pass ? PASSING : FINAL;
        return error;
    }
    s3_document_parse(attempt->reply.body.items, attempt->reply.body.count, &attempt->document);
    if (has_succeeded(request, attempt))
        return NULL;
    error = explain_refusal(client, request, attempt);
    pass_on_doubts(client, attempt);
    return error;
}

/* Doubles each time, and is random so that a fleet that failed together does not come back together. */
static void pause_after(const struct attempt *attempt, uint64_t number)
{
    uint64_t first = attempt->outlook == THROTTLED ? FIRST_THROTTLED_PAUSE_MS : FIRST_PAUSE_MS;
    uint64_t most = MIN_OF(first << MIN_OF(number - 1, 16), LONGEST_PAUSE_MS);
    uint64_t asked = MIN_OF(multiply_saturating(attempt->reply.retry_seconds, 1000), LONGEST_PAUSE_MS);
    uint64_t pause = asked + store_random() % most;
    struct timespec left = {.tv_sec = (time_t)(pause / 1000), .tv_nsec = (long)(pause % 1000 * 1000000)};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static struct error *hash_payload(const struct payload *payload, char hash[SHA256_DIGEST_STRING_LENGTH])
{
    SHA2_CTX context;
    SHA256Init(&context);
    AUTO_FREE uint8_t *block = payload ? memory_resize(NULL, HASH_STEP, 1) : NULL;
    for (uint64_t done = 0; payload && done < payload->size; done += HASH_STEP) {
        size_t size = MIN_OF(payload->size - done, HASH_STEP);
        int code = payload_read(payload, done, block, size);
        if (code)
            return error_from_errno(code, "its source cannot be read");
        SHA256Update(&context, block, size);
    }
    SHA256End(&context, hash);
    return NULL;
}

static const char *build_url(const struct s3_address *address, const struct s3_request *request, struct buffer *url)
{
    buffer_text(url, address->bucket_url);
    if (request->key) {
        buffer_text(url, "/");
        s3_append_escaped(url, address->prefix, true);
        s3_append_escaped(url, request->key, true);
    }
    if (request->query)
        buffer_format(url, "?%s", request->query);
    return buffer_as_string(url);
}

struct error *s3_client_send(struct s3_client *client, const struct s3_request *request, struct s3_result *result)
{
    char hash[SHA256_DIGEST_STRING_LENGTH];
    TRY(hash_payload(request->payload, hash));
    CLEANUP(buffer_deinit) struct buffer url = {0};
    struct signed_request signing = {.method = request->method,
                                     .url = build_url(&client->address, request, &url),
                                     .region = client->address.region,
                                     .payload_hash = hash};
    bool was_refused = false;
    for (uint64_t number = 1;;) {
        CLEANUP(attempt_deinit) struct attempt attempt = {.outlook = FINAL};
        struct error *error = try_once(client, request, signing, &attempt);
        if (!error && result) {
            *result = (struct s3_result){attempt.reply.etag, attempt.document};
            attempt.reply.etag = NULL;
            attempt.document = (struct s3_document){0};
        }
        if (!error || attempt.outlook == FINAL || request->tries_once)
            return error;
        bool needs_others = attempt.outlook == NEEDS_OTHER_CREDENTIALS || attempt.outlook == EXPIRED;
        /* STS has new credentials each time, which would make a lasting refusal look like a passing one. */
        if ((was_refused && attempt.outlook == NEEDS_OTHER_CREDENTIALS) ||
            (needs_others && !credentials_differ_from(client, &attempt.credentials)))
            return error;
        /* Taking new credentials once is routine: it needs no pause, and counts as no attempt. */
        if (needs_others && !was_refused) {
            was_refused = true;
            error_destroy(error);
            continue;
        }
        if (number >= client->options.most_attempts)
            return number == 1 ? error
                               : error_detail(error, "It was tried %" PRIu64 " times (AWS_MAX_ATTEMPTS).", number);
        error_destroy(error);
        pause_after(&attempt, number++);
    }
}

void s3_client_take_warnings(struct s3_client *client, struct warnings *warnings)
{
    s3_keyring_take_warnings(client->keyring, warnings);
}

void s3_client_destroy(struct s3_client *client)
{
    VECTOR_EACH(connection, &client->idle)
        http_connection_destroy(*connection);
    VECTOR_DEINIT(&client->idle);
    s3_keyring_destroy(client->keyring);
    s3_address_deinit(&client->address);
    arena_deinit(&client->strings);
    pthread_mutex_destroy(&client->lock);
    free(client);
}

void s3_result_deinit(struct s3_result *result)
{
    free(result->etag);
    result->etag = NULL;
    s3_document_deinit(&result->document);
}
