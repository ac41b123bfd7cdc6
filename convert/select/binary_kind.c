#include "convert/select/binary_kind.h"

#include "binary/code/probes.h"

bool binary_is_flow_sensitive(const struct binary *binary)
{
    return binary_defines(binary, "__llvm_fs_discriminator__");
}

void profile_take_kind_of(struct profile *profile, const struct binary *binary)
{
    bool has_probes = binary_has_probes(binary), is_flow_sensitive = binary_is_flow_sensitive(binary);
    profile->kind = has_probes ? PROFILE_PROBES : is_flow_sensitive ? PROFILE_FLOW_SENSITIVE : PROFILE_LINES;
    profile->has_flow_sensitive_probes = has_probes && is_flow_sensitive;
}

/* Equal kinds give equal pointers. */
static const char *describe_kind(const struct binary *binary)
{
    static const char *const kinds[2][2] = {
        {"plain source lines", "flow-sensitive discriminators"},
        {"pseudo probes", "pseudo probes with flow-sensitive discriminators"},
    };
    return kinds[binary_has_probes(binary)][binary_is_flow_sensitive(binary)];
}

static struct error *explain_mix(struct error *error, const struct binary *kept, const struct binary *other)
{
    error_detail(error, "%s is built for %s, and %s for %s.", binary_path(kept), describe_kind(kept),
                 binary_path(other), describe_kind(other));
    return error_detail(error, "Build both with the same flags, or give each its own profile with --binary.");
}

struct error *selection_keep_kind_of(struct selection *selection, const struct binary *first,
                                     const struct conversion *conversion)
{
    const char *kind = describe_kind(first);
    VECTOR_EACH(subject, &selection->subjects)
        if ((*subject)->is_named && describe_kind((*subject)->binary) != kind)
            return explain_mix(error_new("the binaries need different kinds of profile"), first, (*subject)->binary);
    size_t kept = 0;
    VECTOR_EACH(each, &selection->subjects) {
        struct subject *subject = *each;
        if (describe_kind(subject->binary) == kind) {
            selection->subjects.items[kept++] = subject;
            continue;
        }
        struct error *warning =
            error_new("%s is left out: it needs another kind of profile", binary_path(subject->binary));
        warnings_add(conversion->warnings, explain_mix(warning, first, subject->binary));
        VECTOR_EACH(module, &subject->modules)
            MAP_PUT(&selection->omitted, (uintptr_t)*module, 0)->why = OMIT_OTHER_KIND;
        subject_destroy(subject);
    }
    selection->subjects.count = kept;
    return NULL;
}
