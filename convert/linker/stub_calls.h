/* Calls that go through a PLT, a CFI jump table, a linker's thunk or a retpoline. */
#pragma once

#include "convert/linker/unlinked.h"
#include "convert/select/subject.h"

/* Leads each such call to the functions that it reached, in this binary or another of the selection. */
void stub_calls_resolve(struct unlinked *code, const struct selection *selection);
