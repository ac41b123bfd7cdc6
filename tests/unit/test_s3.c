/* What cannot be tried against a server on loopback. These functions only compute: nothing here opens a socket. */
#include "base/file.h"
#include "fleet/store/s3/s3_address.h"
#include "fleet/store/s3/s3_profile.h"
#include "tests/support/testing.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/mman.h>

static void amazons_addresses_follow_region_and_bucket(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"my-bucket/a", NULL, "https://my-bucket.s3.us-east-1.amazonaws.com"},
        {"my.bucket", "eu-west-1", "https://s3.eu-west-1.amazonaws.com/my.bucket"},
        {"Old_Name/", "us-east-1", "https://s3.us-east-1.amazonaws.com/Old_Name"},
        {"abc", "cn-north-1", "https://abc.s3.cn-north-1.amazonaws.com.cn"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct s3_address address;
        assert_null(s3_address_init(&address, cases[i][0], NULL, cases[i][1]));
        assert_string_equal(address.bucket_url, cases[i][2]);
        s3_address_deinit(&address);
    }
}

static bool is_metadata(const char *text)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1)
        return s3_is_metadata_address((const struct sockaddr *)&ipv4);
    assert_int_equal(inet_pton(AF_INET6, text, &ipv6.sin6_addr), 1);
    return s3_is_metadata_address((const struct sockaddr *)&ipv6);
}

static void metadata_ranges_are_known(void **state)
{
    (void)state;
    static const char *const inside[] = {"169.254.0.1", "169.254.255.1", "::ffff:169.254.0.1", "fd00:ec2::1",
                                         "fe80::1"};
    static const char *const outside[] = {"127.0.0.1", "169.253.0.1", "100.100.100.1", "::1", "fd00:ec3::1"};
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        assert_true(is_metadata(inside[i]));
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_false(is_metadata(outside[i]));
}

static void expect_location(const char *profile, const char *expected_endpoint, const char *expected_region)
{
    static const char config[] = "[default]\nendpoint_url = http://127.0.0.1:1\nregion = a\n"
                                 "[profile \"my own\"]\n  services = local\n  region = b\n  endpoint_url = other\n"
                                 "[services local]\nsqs =\n  endpoint_url = other\n"
                                 "s3 =\n  endpoint_url = http://127.0.0.1:2\nsts =\n  endpoint_url = other\n";
    AUTO_CLOSE int descriptor = memfd_create("config", MFD_CLOEXEC);
    assert_int_equal(file_write_all(descriptor, config, strlen(config)), 0);
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", descriptor);
    AUTO_FREE char *endpoint = NULL;
    AUTO_FREE char *region = NULL;
    assert_null(
        s3_profile_locate(&(struct store_options){.config_file = path, .profile = profile}, &endpoint, &region));
    assert_string_equal(endpoint, expected_endpoint);
    assert_string_equal(region, expected_region);
}

static void the_config_file_gives_the_endpoint(void **state)
{
    (void)state;
    expect_location(NULL, "http://127.0.0.1:1", "a");
    expect_location("my own", "http://127.0.0.1:2", "b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amazons_addresses_follow_region_and_bucket),
        cmocka_unit_test(metadata_ranges_are_known),
        cmocka_unit_test(the_config_file_gives_the_endpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
