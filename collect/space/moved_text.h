/*
 * Programs copy their code to anonymous pages, mostly huge ones, and put those in its place. Such memory keeps the
 * file's identity. No record tells of an unmapping, so it has to be told by its shape from JIT code where a closed
 * library once lay.
 */
#pragma once

#include "collect/space/address_space.h"

/*
 * As address_space_map(), for a process that runs `program`. A region without a module must be anonymous data.
 * `was_attached` if the process may have moved its code before the recording began.
 */
bool moved_text_map(struct address_space *space, const struct region *region, const struct module *program,
                    bool was_attached);
