/* Reads the recordings named on a command line. */
#pragma once

#include "lbr/counts.h"

MUST_USE struct error *inputs_count(string_list paths, struct counts *counts, struct warnings *warnings);
