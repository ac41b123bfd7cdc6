#include "fleet/store/s3/s3_signature.h"

#include "base/text.h"
#include "fleet/store/s3/s3_address.h"

#include <sha2.h>
#include <string.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

struct digest {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
};

static struct digest hash_both(const void *first, size_t first_size, const void *second, size_t second_size)
{
    struct digest digest;
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, first, first_size);
    SHA256Update(&context, second, second_size);
    SHA256Final(digest.bytes, &context);
    return digest;
}

/* RFC 2104. */
static struct digest hmac(const void *key, size_t size, const char *text)
{
    uint8_t inner_key[SHA256_BLOCK_LENGTH] = {0}, outer_key[SHA256_BLOCK_LENGTH];
    if (size > sizeof inner_key)
        memcpy(inner_key, hash_both(key, size, "", 0).bytes, SHA256_DIGEST_LENGTH);
    else
        memcpy(inner_key, key, size);
    for (size_t i = 0; i < sizeof inner_key; i++) {
        outer_key[i] = inner_key[i] ^ 0x5cU;
        inner_key[i] ^= 0x36U;
    }
    struct digest inner = hash_both(inner_key, sizeof inner_key, text, strlen(text));
    return hash_both(outer_key, sizeof outer_key, inner.bytes, sizeof inner.bytes);
}

static char *signature_of(const char *canonical, const char *moment, const char *scope, const char *secret_key)
{
    AUTO_FREE char *first_key = string_format("AWS4%s", secret_key);
    AUTO_FREE char *parts = string_copy(scope);
    char *rest = parts, hash[SHA256_DIGEST_STRING_LENGTH];
    struct digest key = hmac(first_key, strlen(first_key), strsep(&rest, "/"));
    while (rest)
        key = hmac(key.bytes, sizeof key.bytes, strsep(&rest, "/"));
    SHA256Data((const uint8_t *)canonical, strlen(canonical), hash);
    AUTO_FREE char *text = string_format(ALGORITHM "\n%s\n%s\n%s", moment, scope, hash);
    struct digest signature = hmac(key.bytes, sizeof key.bytes, text);
    CLEANUP(buffer_deinit) struct buffer hex = {0};
    for (size_t i = 0; i < sizeof signature.bytes; i++)
        buffer_format(&hex, "%02x", signature.bytes[i]);
    return string_copy(buffer_as_string(&hex));
}

/* Without the scheme's own port, which a load balancer would take out. */
static char *host_header(const char *url)
{
    char *host = s3_url_authority(url);
    const char *usual_port = s3_url_is_encrypted(url) ? ":443" : ":80";
    if (text_ends_with(host, usual_port))
        host[strlen(host) - strlen(usual_port)] = 0;
    return host;
}

void s3_sign(const struct signed_request *request, const struct s3_credentials *credentials, string_vector *headers)
{
    struct tm parts;
    char moment[sizeof "20260301T120000Z"] = "";
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&request->time, &parts));
    AUTO_FREE char *host = host_header(request->url);
    const char *sorted[][2] = {{"host", host},
                               {"x-amz-content-sha256", request->payload_hash},
                               {"x-amz-date", moment},
                               {"x-amz-security-token", credentials->session_token}};

    const char *path = s3_url_target(request->url), *path_end = path + strcspn(path, "?");
    CLEANUP(buffer_deinit) struct buffer canonical = {0};
    CLEANUP(buffer_deinit) struct buffer names = {0};
    buffer_format(&canonical, "%s\n%s%.*s\n%s\n", request->method, path == path_end ? "/" : "", (int)(path_end - path),
                  path, *path_end ? path_end + 1 : "");
    for (size_t i = 0; i < COUNT_OF(sorted) && sorted[i][1]; i++) {
        buffer_format(&canonical, "%s:%s\n", sorted[i][0], sorted[i][1]);
        buffer_format(&names, "%s%s", i ? ";" : "", sorted[i][0]);
        VECTOR_PUSH(headers, string_format("%s: %s", sorted[i][0], sorted[i][1]));
    }
    buffer_format(&canonical, "\n%s\n%s", buffer_as_string(&names), request->payload_hash);

    AUTO_FREE char *scope = string_format("%.8s/%s/s3/aws4_request", moment, request->region);
    AUTO_FREE char *signature = signature_of(buffer_as_string(&canonical), moment, scope, credentials->secret_key);
    VECTOR_PUSH(headers, string_format("authorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                                       credentials->access_key, scope, buffer_as_string(&names), signature));
}
