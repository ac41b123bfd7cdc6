/* A URL that is refused may hold a password, so no message shows it. */
#include "fleet/store/s3/s3_address.h"

#include "base/text.h"
#include "fleet/store/store_backend.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZ" LOWER_AND_DIGITS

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

bool s3_is_metadata_address(const struct sockaddr *address)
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
    bool is_http = strncasecmp(endpoint, "http://", strlen("http://")) == 0 ||
                   strncasecmp(endpoint, "https://", strlen("https://")) == 0;
    const char *host = is_http ? strchr(endpoint, ':') + strlen("://") : "";
    if (consists_of(host, ALPHANUMERIC "-._~:/[]") && *host != '/' && *host != ':')
        return NULL;
    return error_detail(
        error_new("the S3 endpoint must look like https://HOST or http://HOST:PORT"),
        "It comes from --endpoint, AWS_ENDPOINT_URL or the config file, and takes no password or query.");
}

static char *amazon_url(const char *bucket, const char *region)
{
    const char *domain = text_starts_with(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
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
        address->bucket_url =
            string_format("%.*s/%s", (int)length_without_end_slashes(endpoint), endpoint, address->bucket);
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
