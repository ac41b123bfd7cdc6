#include "cli/shared/spool_options.h"

#include "base/md5.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    DEFAULT_SPOOL_BYTES = 256 << 20,
    LEAST_SPOOL_BYTES = 4096,
};

struct error *spool_parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMGTkmgt";
    *bytes = DEFAULT_SPOOL_BYTES;
    if (!text)
        return NULL;
    char *end;
    double size = strtod(text, &end);
    const char *unit = *end ? strchr(units, *end) : NULL;
    size *= unit ? exp2(10 * (double)((unit - units) % 4 + 1)) : 1;
    end += unit != NULL;
    bool is_whole = !*end || strcmp(end, "B") == 0 || (unit && strcmp(end, "iB") == 0);
    if (!is_whole || !(size >= (double)LEAST_SPOOL_BYTES && size < 0x1p60))
        return error_new("--spool-size: takes a size of at least 4K, such as 500M, not '%s'", text);
    *bytes = (uint64_t)size;
    return NULL;
}

/* One for each store and service, so that a restart finds it again and nothing goes to the wrong store. */
static char *name_default_spool(const struct store_settings *settings, const struct store *store, const char *service)
{
    AUTO_FREE char *directory = realpath(settings->url, NULL);
    CLEANUP(buffer_deinit) struct buffer identity = {0};
    buffer_string(&identity, directory ? directory : store_url(store));
    buffer_string(&identity, service);
    const char *endpoints[] = {settings->endpoint, getenv("AWS_ENDPOINT_URL_S3"), getenv("AWS_ENDPOINT_URL")};
    for (size_t i = 0; !directory && i < COUNT_OF(endpoints); i++)
        buffer_string(&identity, endpoints[i] ? endpoints[i] : "");
    return string_format("spool-%016" PRIx64, md5_low_64(identity.items, identity.count));
}

struct error *spool_choose_directory(struct spool *spool, const struct store_settings *settings,
                                     const struct store *store, const char *service, struct interner *strings)
{
    AUTO_FREE char *name = name_default_spool(settings, store, service);
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    AUTO_FREE char *own = state && *state == '/' ? string_format("%s/hotfeed", state)
                          : home && *home == '/' ? string_format("%s/.local/state/hotfeed", home)
                                                 : NULL;
    return spool_find_place(spool, own, name, strings);
}
