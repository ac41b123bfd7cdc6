#include "convert/select/kernel.h"

#include "base/file.h"
#include "base/text.h"
#include "convert/select/ranking.h"

#include <string.h>

bool kernel_could_be(const struct module *module, const struct binary *binary)
{
    if (module->kind != MODULE_KERNEL || module_is_kernel_proper(module) == binary_is_kernel_module(binary))
        return false;
    return binary_is_kernel(binary) || binary_defines(binary, "_stext") || binary_defines(binary, "_text");
}

/* "[snd_pcm]" and "/lib/modules/6.1.0/snd-pcm.ko.xz" both give "snd_pcm". */
static char *module_name_in(const char *path)
{
    const char *start = path_base_name(path);
    start += *start == '[';
    char *name = string_copy_length(start, strcspn(start, ".]"));
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

bool kernel_has_name_of(const struct module *module, const struct binary *binary)
{
    if (!kernel_could_be(module, binary))
        return false;
    AUTO_FREE char *recorded = module_name_in(module->path), *given = module_name_in(binary_path(binary));
    return module_is_kernel_proper(module) || strcmp(recorded, given) == 0;
}

/* A mapping whose address was hidden is taken to start at 2^63, which leaves places far larger than any kernel. */
static bool is_hidden(const struct tally *tally)
{
    const uint64_t far = UINT64_C(1) << 56;
    return (tally->addresses.count && tally->addresses.items[0].place >= far) ||
           (tally->ranges.count && tally->ranges.items[0].first >= far);
}

struct error *kernel_check_placed(const struct binary *binary, const struct counts *counts)
{
    if (!binary_is_kernel(binary))
        return NULL;
    bool hidden = counts->dropped[DROP_UNMAPPED_SAMPLE] > 0;
    VECTOR_EACH(module, &counts->modules)
        hidden &= (*module)->kind != MODULE_KERNEL && (*module)->kind != MODULE_UNMAPPED;
    VECTOR_EACH(tally, &counts->tallies)
        hidden |=
            (*tally)->module->kind == MODULE_KERNEL && module_is_kernel_proper((*tally)->module) && is_hidden(*tally);
    if (!hidden)
        return NULL;
    struct error *error =
        error_new("the recording does not say where the kernel lay, so %s cannot be matched", binary_path(binary));
    error_detail(error, "kernel.kptr_restrict or kernel.perf_event_paranoid hides its addresses from the recorder.");
    return error_detail(error, "Record a kernel event as root, with kernel.kptr_restrict below 2.");
}

char *kernel_advice(const struct conversion *conversion)
{
    AUTO_VECTOR ranking modules = rank_modules(conversion, NULL);
    if (!modules.count || modules.items[0].module->kind != MODULE_KERNEL)
        return NULL;
    const struct module *module = modules.items[0].module;
    struct short_text share = text_of_share(modules.items[0].share);
    if (module_is_kernel_proper(module))
        return string_format("the kernel is hottest (%s); for its profile, pass --binary vmlinux, the uncompressed "
                             "image with debug info",
                             share.text);
    AUTO_FREE char *name = module_name_in(module->path);
    return string_format("a kernel module is hottest (%s); for its profile, pass --binary %s.ko, uncompressed and "
                         "with debug info",
                         share.text, name);
}
