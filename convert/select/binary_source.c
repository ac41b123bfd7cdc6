#include "convert/select/binary_source.h"

#include "base/file.h"
#include "convert/select/ranking.h"

#include <string.h>

bool binary_source_joins(const struct binary_source *source, const struct module *a, const struct module *b)
{
    return a == b || (a && b && binary_source_is_store(source) &&
                      strcmp(path_base_name(module_name(a)), path_base_name(module_name(b))) == 0);
}

struct build_debut binary_source_debut(const struct binary_source *source, const struct module *build)
{
    if (!binary_source_is_store(source))
        return (struct build_debut){0};
    struct build_id_text id = build_id_format(&build->build_id);
    VECTOR_EACH(debut, source->debuts)
        if (strcmp(debut->id.text, id.text) == 0)
            return *debut;
    return (struct build_debut){0};
}

void binary_source_describe(const struct binary_source *source, const struct binary *binary, struct buffer *text)
{
    buffer_text(text, binary_path(binary));
    if (binary_source_is_store(source))
        buffer_format(text, " (%.12s)", build_id_format(binary_build_id(binary)).text);
}

const char *binary_source_remedy(const struct binary_source *source)
{
    return binary_source_is_store(source) ? "If you have an unstripped copy, add it with 'hotfeed store add-binary'."
                                          : "If you have an unstripped copy, pass it with --binary.";
}
