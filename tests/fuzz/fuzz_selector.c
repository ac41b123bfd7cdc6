/* A selector, or a time (the first line), and the value of a label (the rest). */
#include "fleet/pull/selector.h"
#include "fleet/store/moment.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

enum {
    MOST_VALUE_BYTES = 12 /* so that no pattern backtracks for long */
};

static void fuzz_moment(const char *text)
{
    uint64_t moment, again, second = 1000000000;
    if (!fuzz_succeeded(moment_parse(text, 1772366400 * second, &moment)))
        return;
    REQUIRE(fuzz_succeeded(moment_parse(moment_format(moment).text, 0, &again)));
    REQUIRE(again == moment - moment % second);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *text = memory_zeroed(size + 1, 1);
    memcpy(text, bytes, size);
    char *rest = text;
    const char *first = strsep(&rest, "\n");
    fuzz_moment(first);
    struct selector *selector;
    if (!fuzz_succeeded(selector_parse(first, &selector)))
        return 0;
    AUTO_FREE char *value = rest ? string_copy_length(rest, strnlen(rest, MOST_VALUE_BYTES)) : string_copy("");
    struct label label = {"service", value};
    bool takes_all, takes_service;
    /* A service that is passed over unread can hold no window that would be taken. */
    if (fuzz_succeeded(selector_takes(selector, &(label_list){&label, 1, 1}, &takes_all)) &&
        fuzz_succeeded(selector_takes_value(selector, "service", value, &takes_service)))
        REQUIRE(takes_service || !takes_all);
    selector_destroy(selector);
    return 0;
}
