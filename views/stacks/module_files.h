/* The binary behind each recorded module, for views: opened on first use, and of use without debug info too. */
#pragma once

#include "binary/names/code_names.h"
#include "convert/conversion.h"

struct module_file {
    uint64_t module, unused_key;
    struct binary *binary; /* NULL if there is none, or only another build */
    bool is_named;
    struct code_names *names; /* NULL until they are needed */
};

/* Set `conversion`, and leave the rest zero. */
struct module_files {
    const struct conversion *conversion;
    VECTOR(struct binary *) named;
    MAP(struct module_file) found;
};

/* Adds a file that the user named. Unless it may be another, it must fit a recorded module. */
MUST_USE struct error *module_files_name(struct module_files *files, const char *path, bool may_be_other);
/* NULL if there is none. A hot module's absence gives one warning. */
const struct binary *module_files_find(struct module_files *files, const struct module *module);
/* For a module whose binary was found. */
struct code_names *module_files_names(struct module_files *files, const struct module *module);
/* Whether both are files of one name, and may hold different code. */
bool module_is_other_build(const struct module *module, const struct module *other);
/* The link-time address of a place in the module. False outside the binary's code. */
bool module_address(const struct module *module, const struct binary *binary, uint64_t place, uint64_t *address);
void module_files_deinit(struct module_files *files);
