/* The manifest of a pull, up to its counts, which have a target of their own. */
#include "base/base64.h"
#include "fleet/pull/manifest.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer text = {0}, decoded = {0};
    base64_encode(bytes, size, &text);
    REQUIRE(base64_decode(buffer_as_string(&text), &decoded));
    REQUIRE(decoded.count == size && (!size || memcmp(decoded.items, bytes, size) == 0));
    CLEANUP(manifest_deinit) struct manifest manifest = {0};
    if (!fuzz_succeeded(manifest_parse(&manifest, buffer_as_string(&decoded))))
        return 0;
    struct converter_settings settings = {0};
    manifest_apply_options(&manifest, &settings);
    REQUIRE(output_format_names[settings.format] && manifest_has_options(&manifest, &settings));
    return 0;
}
