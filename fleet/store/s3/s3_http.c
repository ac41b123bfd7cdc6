#include "fleet/store/s3/s3_http.h"

#include "binary/library.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>

enum {
    CONNECT_SECONDS = 10,
    STALL_SECONDS = 30,
    LONG_STALL_SECONDS = 600,
    LARGEST_DOCUMENT = 16 << 20,
    OLDEST_LIBRARY = 0x075800, /* 7.88: earlier ones are untried */
};

static struct {
    CURLcode (*global_init)(long flags);
    curl_version_info_data *(*version_info)(CURLversion age);
    CURL *(*easy_init)(void);
    void (*easy_reset)(CURL *handle);
    void (*easy_cleanup)(CURL *handle);
    CURLcode (*easy_setopt)(CURL *handle, CURLoption option, ...);
    CURLcode (*easy_getinfo)(CURL *handle, CURLINFO info, ...);
    CURLcode (*easy_perform)(CURL *handle);
    const char *(*easy_strerror)(CURLcode code);
    struct curl_slist *(*slist_append)(struct curl_slist *list, const char *text);
    void (*slist_free_all)(struct curl_slist *list);
    time_t (*getdate)(const char *text, const time_t *unused);
    bool is_loaded;
} curl;

struct http_connection {
    CURL *handle;
};

struct transfer {
    const struct http_request *request;
    struct http_reply *reply;
    CURL *handle;
    uint64_t sent;
    struct error *error; /* why a callback gave up */
    bool met_refused_address, headers_ended, was_cached, has_body;
};

static void load_library(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY | RTLD_LOCAL);
#define LOAD(name) library_function(library, "curl_" #name, (void *)&curl.name)
    curl.is_loaded = library && LOAD(global_init) && LOAD(version_info) && LOAD(easy_init) && LOAD(easy_reset) &&
                     LOAD(easy_cleanup) && LOAD(easy_setopt) && LOAD(easy_getinfo) && LOAD(easy_perform) &&
                     LOAD(easy_strerror) && LOAD(slist_append) && LOAD(slist_free_all) && LOAD(getdate) &&
                     curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
#undef LOAD
}

struct error *http_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (!curl.is_loaded)
        return error_detail(error_new("an s3:// store needs libcurl.so.4, which cannot be loaded"),
                            "Install it (on Debian: libcurl4), or use a directory as the store.");
    const curl_version_info_data *version = curl.version_info(CURLVERSION_FIRST);
    if (version->version_num < OLDEST_LIBRARY)
        return error_detail(error_new("an s3:// store needs libcurl 7.88 or later, and this is %s", version->version),
                            "Install a newer one, or use a directory as the store.");
    return NULL;
}

struct http_connection *http_connection_create(void)
{
    struct http_connection *connection = NEW(struct http_connection);
    connection->handle = curl.easy_init();
    if (!connection->handle)
        memory_exhausted();
    return connection;
}

void http_connection_destroy(struct http_connection *connection)
{
    curl.easy_cleanup(connection->handle);
    free(connection);
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    struct transfer *transfer = context;
    if (s3_reach_includes(transfer->request->reach, &address->addr))
        return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    transfer->met_refused_address = true;
    return CURL_SOCKET_BAD;
}

static size_t send_body(char *bytes, size_t item_size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t size = MIN_OF(item_size * count, transfer->request->payload->size - transfer->sent);
    int code = payload_read(transfer->request->payload, transfer->sent, bytes, size);
    if (code && !transfer->error)
        transfer->error = error_from_errno(code, "its source cannot be read");
    transfer->sent += size;
    return code ? CURL_READFUNC_ABORT : size;
}

/* libcurl starts again by itself if a kept connection turns out to be closed. */
static int rewind_body(void *context, curl_off_t offset, int origin)
{
    ((struct transfer *)context)->sent = (uint64_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

static void keep_header(const char *line, const char *name, char **value)
{
    if (strncasecmp(line, name, strlen(name)) != 0)
        return;
    line += strlen(name);
    line += strspn(line, " \t");
    free(*value);
    *value = string_copy_length(line, strcspn(line, "\r\n"));
}

static size_t receive_header(char *bytes, size_t item_size, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct http_reply *reply = transfer->reply;
    AUTO_FREE char *line = string_copy_length(bytes, item_size * count);
    transfer->headers_ended = !line[strspn(line, "\r\n")];
    keep_header(line, "etag:", &reply->etag);
    keep_header(line, "x-amz-bucket-region:", &reply->bucket_region);
    AUTO_FREE char *date = NULL, *age = NULL;
    keep_header(line, "date:", &date);
    keep_header(line, "age:", &age);
    /* Some caches keep a reply's old date and some do not, so its age cannot be added. */
    transfer->was_cached |= age && strtoull(age, NULL, 10) > 0;
    if (date || transfer->was_cached)
        reply->date = transfer->was_cached ? 0 : curl.getdate(date, NULL);
    return item_size * count;
}

static size_t receive_body(char *bytes, size_t item_size, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct http_reply *reply = transfer->reply;
    size_t size = item_size * count;
    transfer->has_body = true;
    curl.easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    if (transfer->request->destination && reply->status == 200 && reply->etag) {
        int code = destination_append(transfer->request->destination, bytes, size);
        if (code && !transfer->error)
            transfer->error = error_from_errno(code, "its copy cannot be written");
    } else if (reply->body.count + size <= LARGEST_DOCUMENT) {
        buffer_append(&reply->body, bytes, size);
    } else if (!transfer->error) {
        transfer->error = error_new("the reply is too long to be one of an S3 service");
    }
    return transfer->error ? 0 : size;
}

static struct curl_slist *headers_of(const struct http_request *request)
{
    struct curl_slist *headers = NULL;
    VECTOR_EACH(line, request->headers) {
        headers = curl.slist_append(headers, *line);
        if (!headers)
            memory_exhausted();
    }
    return headers;
}

static CURLcode configure(struct transfer *transfer, struct curl_slist *headers)
{
    const struct http_request *request = transfer->request;
    CURLcode code = CURLE_OK;
#define SET(option, value) (code = code ? code : curl.easy_setopt(transfer->handle, CURLOPT_##option, value))
    SET(URL, request->url);
    SET(CUSTOMREQUEST, request->method);
    SET(NOBODY, (long)(strcmp(request->method, "HEAD") == 0));
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(USERAGENT, "hotfeed");
    SET(HTTPHEADER, headers);
    SET(PATH_AS_IS, 1L);
    SET(NOSIGNAL, 1L);
    SET(CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(TIMEOUT, request->most_seconds);
    SET(LOW_SPEED_LIMIT, 1L);
    SET(LOW_SPEED_TIME, (long)(request->may_take_long ? LONG_STALL_SECONDS : STALL_SECONDS));
    SET(OPENSOCKETFUNCTION, open_socket);
    SET(OPENSOCKETDATA, transfer);
    SET(HEADERFUNCTION, receive_header);
    SET(HEADERDATA, transfer);
    SET(WRITEFUNCTION, receive_body);
    SET(WRITEDATA, transfer);
    if (request->avoids_proxy)
        SET(PROXY, "");
    if (request->ca_bundle) {
        SET(CAINFO, request->ca_bundle);
        SET(CAPATH, (const char *)NULL);
    }
    /* As an UPLOAD, even a small body would wait a round trip for "100 Continue". */
    if (request->payload) {
        SET(POST, 1L);
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->payload->size);
        SET(READFUNCTION, send_body);
        SET(READDATA, transfer);
        SET(SEEKFUNCTION, rewind_body);
        SET(SEEKDATA, transfer);
    }
#undef SET
    return code;
}

/* Uses libcurl's fixed texts only: its detailed ones can quote a proxy's password. */
static struct error *explain(const struct transfer *transfer, CURLcode code)
{
    const struct http_request *request = transfer->request;
    int origin_length = (int)(s3_url_target(request->url) - request->url);
    if (code == CURLE_COULDNT_CONNECT && transfer->met_refused_address)
        return error_detail(error_new("%.*s has %s, which hotfeed does not contact for this", origin_length,
                                      request->url,
                                      request->reach == REACH_CONTAINER ? "an address outside this machine"
                                                                        : "a link-local or metadata address"),
                            "%s", request->remedy);
    struct error *error = error_new("no reply from %.*s: %s", origin_length, request->url, curl.easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return error_detail(error, "AWS_CA_BUNDLE names the file of certificates to trust, in place of the system's.");
    transfer->reply->may_pass = code != CURLE_URL_MALFORMAT && code != CURLE_UNSUPPORTED_PROTOCOL &&
                                code != CURLE_UNKNOWN_OPTION && code != CURLE_NOT_BUILT_IN;
    return error_detail(error, "%s", request->remedy);
}

struct error *http_exchange(struct http_connection *connection, const struct http_request *request,
                            struct http_reply *reply)
{
    *reply = (struct http_reply){0};
    struct transfer transfer = {.request = request, .reply = reply, .handle = connection->handle};
    struct curl_slist *headers = headers_of(request);
    CURLcode code = configure(&transfer, headers);
    if (!code)
        code = curl.easy_perform(transfer.handle);
    /* libcurl 7.88 takes a reply that is cut inside its headers for one with an empty body. */
    if (!code && !transfer.headers_ended && !transfer.has_body)
        code = CURLE_PARTIAL_FILE;
    curl_off_t retry_seconds = 0;
    curl.easy_getinfo(transfer.handle, CURLINFO_RESPONSE_CODE, &reply->status);
    curl.easy_getinfo(transfer.handle, CURLINFO_RETRY_AFTER, &retry_seconds);
    reply->retry_seconds = (uint64_t)MAX_OF(retry_seconds, 0);
    curl.easy_reset(transfer.handle);
    curl.slist_free_all(headers);
    return transfer.error ? transfer.error : code ? explain(&transfer, code) : NULL;
}

void http_reply_deinit(struct http_reply *reply)
{
    free(reply->etag);
    free(reply->bucket_region);
    buffer_deinit(&reply->body);
    *reply = (struct http_reply){0};
}
