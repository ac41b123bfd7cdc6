/* The things that one recording maps, told apart by what their mapping records say. */
#pragma once

#include "base/interner.h"
#include "collect/recording.h"
#include "collect/space/module.h"

/* What a file's name suggests. */
enum module_role {
    ROLE_NONE, /* no file of a process */
    ROLE_PROGRAM,
    ROLE_LIBRARY,
    ROLE_LOADER,
};

struct mapped_module {
    struct module module;
    const char *recorded_path;
    enum module_role role;
};

/* For a module that a table holds. */
static inline const struct mapped_module *mapped_module_of(const struct module *module)
{
    return (const struct mapped_module *)module;
}

/* All zeros is empty. */
struct module_table {
    VECTOR(struct mapped_module *) modules; /* numbered as `keys` */
    struct interner keys, paths;
    struct arena arena;
};

/* Finds or adds. The result lives as long as the table. A memfd counts as a file if it has a build ID or `is_binary`.
 */
struct mapped_module *module_table_put(struct module_table *table, const struct mapping *mapping, bool is_binary);
/* Gives modules the build IDs that a recording lists after its records. */
void module_table_settle(struct module_table *table, const struct recording_info *info);
uint16_t machine_of_recording(const struct recording_info *info);
void module_table_deinit(struct module_table *table);
