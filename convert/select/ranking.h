/* The modules or programs of a recording, hottest first. */
#pragma once

#include "convert/select/subject.h"

/* The modules that have counts under `program`, or under any if that is NULL. */
ranking rank_modules(const struct conversion *conversion, const struct module *program);
/* The programs, each with the counts of its libraries. The hottest of several builds stands for them all. */
ranking rank_programs(const struct conversion *conversion);
/* The builds that a program stands for. */
ranking rank_builds(const struct conversion *conversion, const struct module *program);
/* Adds lines that name the hottest modules. Returns the error. */
struct error *ranking_detail(struct error *error, const struct conversion *conversion);

/* One of the distribution's libraries, which the user does not build. */
bool module_is_system_library(const struct module *module);
bool module_is_system_program(const struct module *module);
/* For messages. */
const char *module_name(const struct module *module);
