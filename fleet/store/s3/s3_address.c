/* A URL that is refused may hold a password, so no message shows it. */
#include "fleet/store/s3/s3_address.h"

#include "base/text.h"
#include "fleet/store/store_backend.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZ" LOWER_AND_DIGITS

#define ECS_HOST "169.254.170.2"

enum {
    LONGEST_REGION = 63
};

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

bool s3_region_is_valid(const char *region)
{
    return consists_of(region, ALPHANUMERIC "-_") && strlen(region) <= LONGEST_REGION;
}

void s3_append_escaped(struct buffer *url, const char *text, bool keeps_slashes)
{
    for (; *text; text++)
        if (strchr(ALPHANUMERIC "-._~", *text) || (keeps_slashes && *text == '/'))
            buffer_u8(url, (uint8_t)*text);
        else
            buffer_format(url, "%%%02X", (unsigned)(uint8_t)*text);
}

static bool is_metadata_ipv4(const uint8_t *bytes)
{
    static const uint8_t link_local[] = {169, 254}, alibaba[] = {100, 100, 100, 200};
    return memcmp(bytes, link_local, sizeof link_local) == 0 || memcmp(bytes, alibaba, sizeof alibaba) == 0;
}

static bool is_metadata(const struct sockaddr *address)
{
    static const uint8_t amazon[] = {0xfd, 0x00, 0x0e, 0xc2}, google[] = {0xfd, 0x20, 0x00, 0xce, 0, 0, 0, 0};
    if (address->sa_family == AF_INET)
        return is_metadata_ipv4((const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr);
    if (address->sa_family != AF_INET6)
        return false;
    const struct in6_addr *ipv6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
    if (IN6_IS_ADDR_V4MAPPED(ipv6))
        return is_metadata_ipv4(ipv6->s6_addr + 12);
    return IN6_IS_ADDR_LINKLOCAL(ipv6) || memcmp(ipv6, amazon, sizeof amazon) == 0 ||
           memcmp(ipv6, google, sizeof google) == 0;
}

static bool is_container_host(const char *host)
{
    struct in_addr ipv4;
    struct in6_addr ipv6, eks;
    if (inet_pton(AF_INET, host, &ipv4) == 1)
        return ntohl(ipv4.s_addr) >> 24 == IN_LOOPBACKNET || strcmp(host, ECS_HOST) == 0 ||
               strcmp(host, "169.254.170.23") == 0;
    return inet_pton(AF_INET6, host, &ipv6) == 1 && inet_pton(AF_INET6, "fd00:ec2::23", &eks) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&ipv6) || IN6_ARE_ADDR_EQUAL(&ipv6, &eks));
}

bool s3_reach_includes(enum reach reach, const struct sockaddr *address)
{
    if (reach != REACH_CONTAINER)
        return reach == REACH_ALL || !is_metadata(address);
    char host[INET6_ADDRSTRLEN];
    const void *bytes = address->sa_family == AF_INET
                            ? (const void *)&((const struct sockaddr_in *)address)->sin_addr
                            : (const void *)&((const struct sockaddr_in6 *)address)->sin6_addr;
    return inet_ntop(address->sa_family, bytes, host, sizeof host) && is_container_host(host);
}

bool s3_url_is_encrypted(const char *url)
{
    return strncasecmp(url, "https://", strlen("https://")) == 0;
}

static const char *after_scheme(const char *url)
{
    return strchr(url, ':') + strlen("://");
}

const char *s3_url_target(const char *url)
{
    return after_scheme(url) + strcspn(after_scheme(url), "/?");
}

char *s3_url_authority(const char *url)
{
    return string_copy_length(after_scheme(url), (size_t)(s3_url_target(url) - after_scheme(url)));
}

/* The host's characters leave no room for a password, nor for two readings of where it ends. */
static bool is_url(const char *url, const char *target_characters)
{
    if (!s3_url_is_encrypted(url) && strncasecmp(url, "http://", strlen("http://")) != 0)
        return false;
    AUTO_FREE char *authority = s3_url_authority(url);
    const char *target = s3_url_target(url);
    return consists_of(authority, ALPHANUMERIC "-._~:[]") && *authority != ':' &&
           !target[strspn(target, target_characters)];
}

static bool is_endpoint(const char *url)
{
    return is_url(url, ALPHANUMERIC "-._~:/[]");
}

static size_t length_without_end_slashes(const char *text)
{
    size_t length = strlen(text);
    while (length && text[length - 1] == '/')
        length--;
    return length;
}

static struct error *split_location(struct s3_address *address, const char *location)
{
    size_t length = strcspn(location, "/");
    address->bucket = string_copy_length(location, length);
    if (!consists_of(address->bucket, ALPHANUMERIC "-._") || !strchr(ALPHANUMERIC, *location))
        return error_detail(error_new("s3:// must be followed by a bucket's name: letters, digits, dots and hyphens"),
                            "Write s3://BUCKET/PREFIX. Credentials go in the AWS_* variables, a host in --endpoint.");
    const char *path = location + length + (location[length] == '/');
    AUTO_FREE char *folder = string_copy_length(path, length_without_end_slashes(path));
    if (*folder && !store_key_is_valid(folder))
        return error_new("the prefix after s3://%s/ may not have an empty part, '.' or '..'", address->bucket);
    address->prefix = string_format("%s%s", folder, *folder ? "/" : "");
    return NULL;
}

static struct error *check_endpoint(const char *endpoint)
{
    if (is_endpoint(endpoint))
        return NULL;
    return error_detail(
        error_new("the S3 endpoint must look like https://HOST or http://HOST:PORT"),
        "It comes from --endpoint, AWS_ENDPOINT_URL or the config file, and takes no password or query.");
}

static const char *amazon_domain(const char *region)
{
    return text_starts_with(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
}

static char *below(const char *endpoint, const char *path)
{
    return string_format("%.*s/%s", (int)length_without_end_slashes(endpoint), endpoint, path);
}

static char *amazon_url(const char *bucket, const char *region)
{
    const char *domain = amazon_domain(region);
    /* Amazon's certificate covers no name with a further dot. */
    if (consists_of(bucket, LOWER_AND_DIGITS "-"))
        return string_format("https://%s.s3.%s.%s", bucket, region, domain);
    return string_format("https://s3.%s.%s/%s", region, domain, bucket);
}

struct error *s3_address_init(struct s3_address *address, const char *location, const char *endpoint,
                              const char *region)
{
    *address = (struct s3_address){.region = string_copy(region ? region : "us-east-1")};
    struct error *error = split_location(address, location);
    if (!error && !s3_region_is_valid(address->region))
        error = error_detail(error_new("the S3 region must be a name such as eu-west-1"),
                             "It comes from AWS_REGION, AWS_DEFAULT_REGION or the config file.");
    if (!error && endpoint)
        error = check_endpoint(endpoint);
    if (error)
        s3_address_deinit(address);
    else if (endpoint)
        address->bucket_url = below(endpoint, address->bucket);
    else
        address->bucket_url = amazon_url(address->bucket, address->region);
    return error;
}

void s3_address_deinit(struct s3_address *address)
{
    free(address->bucket);
    free(address->region);
    free(address->prefix);
    free(address->bucket_url);
    *address = (struct s3_address){0};
}

struct error *s3_sts_url(const char *endpoint, const char *region, char **url)
{
    if (endpoint && !is_endpoint(endpoint))
        return error_detail(error_new("the STS endpoint must look like https://HOST or http://HOST:PORT"),
                            "It comes from AWS_ENDPOINT_URL_STS, AWS_ENDPOINT_URL or the config file.");
    *url = endpoint ? string_copy(endpoint) : string_format("https://sts.%s.%s/", region, amazon_domain(region));
    return NULL;
}

static bool names_container_host(const char *url)
{
    AUTO_FREE char *authority = s3_url_authority(url);
    char *colon = strrchr(authority, ':'), *host = authority;
    if (colon && !colon[1 + strspn(colon + 1, "0123456789")])
        *colon = 0;
    if (*host == '[' && text_ends_with(host, "]")) {
        host[strlen(host) - 1] = 0;
        host++;
    } else if (strchr(host, ':')) {
        return false;
    }
    return strcasecmp(host, "localhost") == 0 || is_container_host(host);
}

struct error *s3_container_url(const char *path, const char *full_url, char **url)
{
    AUTO_FREE char *whole = path ? string_format("http://" ECS_HOST "%s", path) : string_copy(full_url);
    bool is_whole = is_url(whole, ALPHANUMERIC "-._~:/?@!$&'()*+,;=%");
    if (path && (*path != '/' || !is_whole))
        return error_new("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI must be a path that starts with a slash");
    if (!is_whole || (!s3_url_is_encrypted(whole) && !names_container_host(whole)))
        return error_detail(
            error_new("AWS_CONTAINER_CREDENTIALS_FULL_URI is not an address that may serve credentials"),
            "It takes https://, or http:// with loopback, " ECS_HOST ", 169.254.170.23 or [fd00:ec2::23].");
    *url = string_copy(whole);
    return NULL;
}

struct error *s3_instance_url(const char *endpoint, const char *mode, const char *path, char **url)
{
    bool is_ipv6 = mode && strcasecmp(mode, "IPv6") == 0;
    if (mode && !is_ipv6 && strcasecmp(mode, "IPv4") != 0)
        return error_new("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE must be IPv4 or IPv6");
    if (endpoint && !is_endpoint(endpoint))
        return error_new("AWS_EC2_METADATA_SERVICE_ENDPOINT must look like http://HOST");
    const char *usual = is_ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
    *url = below(endpoint ? endpoint : usual, path);
    return NULL;
}
