/* What cannot be tried against a server on loopback. These functions only compute: nothing here opens a socket. */
#include "base/file.h"
#include "fleet/store/s3/s3_address.h"
#include "fleet/store/s3/s3_profile.h"
#include "fleet/store/s3/s3_signature.h"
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

static bool reaches(enum reach reach, const char *text)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1)
        return s3_reach_includes(reach, (const struct sockaddr *)&ipv4);
    assert_int_equal(inet_pton(AF_INET6, text, &ipv6.sin6_addr), 1);
    return s3_reach_includes(reach, (const struct sockaddr *)&ipv6);
}

static void metadata_ranges_are_known(void **state)
{
    (void)state;
    static const char *const inside[] = {"169.254.0.1", "169.254.255.1", "::ffff:169.254.0.1", "fd00:ec2::1",
                                         "fe80::1"};
    static const char *const outside[] = {"127.0.0.1", "169.253.0.1", "100.100.100.1", "::1", "fd00:ec3::1"};
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        assert_true(!reaches(REACH_SERVICES, inside[i]) && reaches(REACH_ALL, inside[i]));
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_true(reaches(REACH_SERVICES, outside[i]));
}

static void expect_url(struct error *error, char **url, const char *expected)
{
    assert_null(error);
    assert_string_equal(*url, expected);
    free(*url);
}

static void expect_refusal(struct error *error)
{
    assert_non_null(error);
    assert_null(strstr(error->message, "hunter2"));
    error_destroy(error);
}

static void roles_have_amazons_addresses(void **state)
{
    (void)state;
    char *url = NULL;
    expect_url(s3_sts_url(NULL, "eu-west-1", &url), &url, "https://sts.eu-west-1.amazonaws.com/");
    expect_url(s3_sts_url(NULL, "cn-north-1", &url), &url, "https://sts.cn-north-1.amazonaws.com.cn/");
    expect_refusal(s3_sts_url("https://a:hunter2@sts.invalid", "a", &url));
    expect_url(s3_container_url("/v2/a?b=c", "http://127.0.0.1/", &url), &url, "http://169.254.170.2/v2/a?b=c");
    expect_url(s3_instance_url(NULL, NULL, "a", &url), &url, "http://169.254.169.254/a");
    expect_url(s3_instance_url(NULL, "ipv6", "a", &url), &url, "http://[fd00:ec2::254]/a");
    expect_url(s3_instance_url("http://127.0.0.1:1/", "IPv6", "a", &url), &url, "http://127.0.0.1:1/a");
    expect_refusal(s3_instance_url(NULL, "IPv5", "a", &url));
    expect_refusal(s3_instance_url("hunter2", NULL, "a", &url));
}

static void a_containers_endpoint_is_held_to_its_addresses(void **state)
{
    (void)state;
    static const char *const allowed[] = {"http://169.254.170.23/v1/credentials",
                                          "http://[fd00:ec2::23]/v1",
                                          "http://[fd00:ec2:0::23]:80",
                                          "http://169.254.170.2:80/a",
                                          "http://127.8.0.1:9/",
                                          "http://[::1]:9/",
                                          "HTTP://LocalHost?a",
                                          "https://vault.invalid/a"};
    static const char *const refused[] = {"http://169.254.169.254/hunter2",
                                          "http://169.254.170.22/",
                                          "http://[fd00:ec2::254]/",
                                          "http://10.0.0.1/",
                                          "http://vault.invalid/",
                                          "http://127.0.0.1.invalid/",
                                          "http://localhost.invalid/",
                                          "http://127.0.0.1:hunter2@vault.invalid/",
                                          "http://127.0.0.1:1.invalid/",
                                          "http://[::1].invalid/",
                                          "http://[::1/",
                                          "http://127.0.0.1/a b",
                                          "ftp://127.0.0.1/",
                                          "127.0.0.1",
                                          "https:///a"};
    static const char *const refused_paths[] = {"3/a", ".invalid/a", "@vault.invalid/hunter2", ":1/a", "/a\r\nb"};
    char *url = NULL;
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        expect_url(s3_container_url(NULL, allowed[i], &url), &url, allowed[i]);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        expect_refusal(s3_container_url(NULL, refused[i], &url));
    for (size_t i = 0; i < COUNT_OF(refused_paths); i++)
        expect_refusal(s3_container_url(refused_paths[i], NULL, &url));
    assert_true(reaches(REACH_CONTAINER, "::1") && reaches(REACH_CONTAINER, "169.254.170.23"));
    assert_false(reaches(REACH_CONTAINER, "10.0.0.1") || reaches(REACH_CONTAINER, "169.254.169.254"));
}

/* The listing in Amazon's "Signature Calculations for the Authorization Header", with the keys of that example. */
static void amazons_example_gets_amazons_signature(void **state)
{
    (void)state;
    static const char *const urls[] = {"https://examplebucket.s3.amazonaws.com?max-keys=2&prefix=J",
                                       "https://examplebucket.s3.amazonaws.com:443/?max-keys=2&prefix=J"};
    CLEANUP(s3_credentials_deinit)
    struct s3_credentials keys = s3_credentials_of("EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", NULL);
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        struct signed_request request = {"GET", urls[i], "us-east-1",
                                         "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
                                         1369353600};
        CLEANUP(string_vector_deinit) string_vector headers = {0};
        s3_sign(&request, &keys, &headers);
        assert_string_equal(strrchr(headers.items[headers.count - 1], ' '),
                            " Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
    }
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

static void the_config_file_gives_the_endpoint_of_sts(void **state)
{
    (void)state;
    static const char config[] = "[default]\nservices = local\nendpoint_url = other\n"
                                 "[services local]\ns3 =\n  endpoint_url = other\nsts =\n  endpoint_url = wanted\n";
    AUTO_CLOSE int descriptor = memfd_create("config", MFD_CLOEXEC);
    assert_int_equal(file_write_all(descriptor, config, strlen(config)), 0);
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", descriptor);
    struct store_options options = {.config_file = path, .role = {.token_file = "token", .arn = "role"}};
    CLEANUP(s3_source_deinit) struct s3_source source;
    assert_null(s3_profile_choose_source(&options, &source));
    assert_string_equal(source.sts_endpoint, "wanted");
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
        cmocka_unit_test(roles_have_amazons_addresses),
        cmocka_unit_test(a_containers_endpoint_is_held_to_its_addresses),
        cmocka_unit_test(amazons_example_gets_amazons_signature),
        cmocka_unit_test(the_config_file_gives_the_endpoint_of_sts),
        cmocka_unit_test(the_config_file_gives_the_endpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
