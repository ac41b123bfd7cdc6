#include "convert/flow/kernel_origin.h"

#include "base/text.h"

#include <string.h>

static const char KERNEL_PATH[] = "[kernel.kallsyms]";

bool module_is_kernel_proper(const struct module *module)
{
    return text_starts_with(module->path, KERNEL_PATH);
}

uint64_t kernel_origin(const struct module *module, const struct binary *binary)
{
    uint64_t address;
    if (module_is_kernel_proper(module)) {
        const char *symbol = module->path + strlen(KERNEL_PATH);
        if (binary_symbol_address(binary, *symbol ? symbol : "_text", &address))
            return address;
    }
    return binary_code_start(binary);
}
