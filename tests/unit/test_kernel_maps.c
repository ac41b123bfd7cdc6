#include "base/file.h"
#include "collect/live/kernel_maps.h"
#include "tests/support/testing.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static void put(const char *root, const char *name, const void *bytes, size_t size)
{
    AUTO_FREE char *path = string_format("%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
    assert_ok(file_write_atomically(path, bytes, size));
}

static void put_text(const char *root, const char *name, const char *text)
{
    put(root, name, text, strlen(text));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void reads_the_kernel_and_its_modules(void **state)
{
    (void)state;
    char root[] = "/tmp/hotfeed-kernel-XXXXXX";
    assert_non_null(mkdtemp(root));
    CLEANUP(kernel_maps_deinit) kernel_maps maps = {0};
    put_text(root, "proc/kallsyms", "0000000000000000 T _stext\n0000000000000000 T _etext\n");
    assert_fails_with(kernel_maps_read(&maps, root, true), "kptr_restrict");

    put_text(root, "proc/kallsyms", "ffffffff9a000000 T _text\nffffffff9a000100 T _stext\nffffffff9b000000 T _etext\n");
    put_text(root, "proc/modules",
             "b 8192 0 - Live 0xffffffffc0002000 (OE)\na 65536 1 b, Live 0xffffffffc0001000\nhidden 1 0 - Live 0x0\n");
    static const uint32_t notes[] = {4, 1, 3, 0x6e6558, 1, 4, 4, 3, 0x554e47, 0x04030201};
    put(root, "sys/kernel/notes", notes, sizeof notes);
    put(root, "sys/module/b/notes/.note.gnu.build-id", notes, sizeof notes);
    assert_ok(kernel_maps_read(&maps, root, true));
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);

    assert_int_equal(maps.count, 3);
    assert_string_equal(maps.items[0].path, "[kernel.kallsyms]_text");
    assert_int_equal(maps.items[0].offset, 0xffffffff9a000000);
    assert_int_equal(maps.items[0].length, 0x1000000);
    assert_string_equal(build_id_format(&maps.items[0].build_id).text, "01020304");
    assert_string_equal(maps.items[1].path, "[a]");
    assert_int_equal(maps.items[1].length, 0x1000);
    assert_int_equal(maps.items[1].build_id.size, 0);
    assert_int_equal(maps.items[2].start, 0xffffffffc0002000);
    assert_string_equal(build_id_format(&maps.items[2].build_id).text, "01020304");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_the_kernel_and_its_modules)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
