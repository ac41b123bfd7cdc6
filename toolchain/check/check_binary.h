/* Facts about a build, from a binary's debug info or probes. */
#pragma once

#include "binary/binary.h"
#include "toolchain/check/check_facts.h"

MUST_USE struct error *check_binary(struct check_facts *facts, const struct binary *binary, size_t jobs,
                                    struct warnings *warnings);
