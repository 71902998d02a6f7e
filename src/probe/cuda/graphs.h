/* Tells the recorder what each executable graph runs, so that its launches need no tracing. */
#pragma once
#include "probe/cuda/callers.h"

#pragma GCC visibility push(hidden)

/* After a call that succeeded. */
void graphs_follow_call(caller *self, graph_call call, const argument *arguments);

uint64_t graphs_nodes_described(void);

#pragma GCC visibility pop
