/* Code that only passes a call on: a PLT, a CFI jump table, a linker's thunk or a retpoline. */
#pragma once

#include "convert/flow/flow_graph.h"

/* Whether it is a function of the source. */
bool graph_is_function(const struct flow_graph *graph);
bool graph_is_stub(const struct binary *binary, const struct flow_graph *graph);
/* The jump that ends the stub at this address, or NULL. A retpoline has none. */
const struct instruction *stub_exit_of(const struct binary *binary, const struct flow_graph *graph, uint64_t address);
