/* Files, the parallel loop, text for messages, and build IDs. */
#include "base/build_id.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "tests/support/testing.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void expect_content(const char *path, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    assert_ok(file_read(path, &content));
    assert_string_equal(buffer_as_string(&content), expected);
}

static struct error *write_beyond_size_limit(const char *path)
{
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, usual.rlim_max});
    struct error *error = file_write_atomically(path, "too long", 8);
    setrlimit(RLIMIT_FSIZE, &usual);
    return error;
}

static void files_are_replaced_whole_or_not_at_all(void **state)
{
    (void)state;
    char directory[] = "/tmp/hotfeed-test-XXXXXX";
    assert_non_null(mkdtemp(directory));
    AUTO_FREE char *file = string_format("%s/file", directory), *link = string_format("%s/link", directory);
    assert_int_equal(symlink("file", link), 0);
    assert_ok(file_check_writable(link));
    assert_ok(file_write_atomically(link, "old", 3));
    assert_int_equal(chmod(file, 0640), 0);
    assert_ok(file_write_atomically(link, "new", 3));
    assert_fails_with(write_beyond_size_limit(file), "ulimit -f");
    expect_content(file, "new");
    struct stat status;
    assert_int_equal(stat(file, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);
    assert_true(file_is_same(file, link));
    assert_false(file_is_same(file, directory));
    assert_fails_with(file_check_writable(directory), "not a directory");

    /* The directory goes only if no temporary file was left. */
    assert_int_equal(unlink(file) | unlink(link), 0);
    assert_int_equal(rmdir(directory), 0);
    assert_fails_with(file_check_writable(file), "Create its directory");
    assert_fails_with(file_write_atomically(file, "", 0), "Create its directory");
}

enum {
    INDICES = 5000
};

static struct error *visit(void *context, size_t index, size_t worker)
{
    ((size_t *)context)[index] += 100 + worker;
    return NULL;
}

static struct error *fail_from_300(void *context, size_t index, size_t worker)
{
    (void)context;
    (void)worker;
    return index >= 300 ? error_new("index %zu failed", index) : NULL;
}

static void parallel_loop_does_not_depend_on_its_workers(void **state)
{
    (void)state;
    for (size_t jobs = 1; jobs <= 8; jobs++) {
        size_t visits[INDICES] = {0};
        assert_ok(parallel_for(INDICES, jobs, visit, visits));
        assert_ok(parallel_for(0, jobs, visit, visits));
        for (size_t i = 0; i < INDICES; i++)
            assert_in_range(visits[i], 100, 100 + jobs - 1);
        assert_fails_with(parallel_for(INDICES, jobs, fail_from_300, NULL), "index 300 failed");
    }
}

static void numbers_read_well(void **state)
{
    (void)state;
    assert_true(strcmp(text_of_count(999).text, "999") == 0);
    assert_true(strcmp(text_of_count(UINT64_MAX).text, "18,446,744,073,709,551,615") == 0);
    const struct {
        double share;
        const char *text;
    } shares[] = {{0, "0.0%"}, {1e-9, "<0.1%"}, {0.125, "12.5%"}, {0.99999, ">99.9%"}, {1, "100.0%"}};
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        assert_true(strcmp(text_of_share(shares[i].share).text, shares[i].text) == 0);
}

static void expect_appended(void (*append)(struct buffer *, const char *), const char *text, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    append(&buffer, text);
    assert_string_equal(buffer_as_string(&buffer), expected);
}

static void text_stays_text(void **state)
{
    (void)state;
    expect_appended(text_append_printable, "caf\xc3\xa9\x1b[0m", "caf\xc3\xa9\\x1b[0m");
    expect_appended(text_append_printable, "\xc2\x9b \xc0\x80 \xe2\x82", "\\xc2\\x9b \\xc0\\x80 \\xe2\\x82");
    expect_appended(text_append_printable, "\xed\xa0\x80", "\\xed\\xa0\\x80");
    expect_appended(text_append_shell_word, "./a-b.prof", "./a-b.prof");
    expect_appended(text_append_shell_word, "", "''");
    expect_appended(text_append_shell_word, "it's $HOME", "'it'\\''s $HOME'");
}

static bool ids_match(const uint8_t *bytes, size_t first_size, size_t second_size)
{
    struct build_id first = build_id_from(bytes, first_size), second = build_id_from(bytes, second_size);
    assert_int_equal(build_id_matches(&first, &second), build_id_matches(&second, &first));
    return build_id_matches(&first, &second);
}

static void build_ids_match_as_perf_stores_them(void **state)
{
    (void)state;
    const uint8_t padded[32] = {0xab, 0x01, 3, 4, 5, 6, 7, 8}, full[] = "a build ID of thirty-two bytes..";
    assert_true(ids_match(full, 20, 32));
    assert_true(ids_match(padded, 8, 20));
    assert_false(ids_match(full, 8, 20));
    assert_false(ids_match(padded, 8, 32));
    assert_false(ids_match(full, 0, 0));
    struct build_id one = build_id_from(padded, 2), other = build_id_from(full, 2);
    assert_false(build_id_matches(&one, &other));
    assert_true(strcmp(build_id_format(&one).text, "ab01") == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_are_replaced_whole_or_not_at_all),
        cmocka_unit_test(parallel_loop_does_not_depend_on_its_workers),
        cmocka_unit_test(numbers_read_well),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(build_ids_match_as_perf_stores_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
