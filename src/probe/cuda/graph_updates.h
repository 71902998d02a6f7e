/* The executable graphs that were changed and have not been launched since.
 *
 * If CUPTI is attached or detached between the two, the driver can lose the change, and the job
 * computes a wrong result. So no window opens or closes while there is one. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

bool graph_updates_are_pending(void);
void graph_update_made(uint64_t executable);
void graph_update_settled(uint64_t executable); /* by its launch or its end */

#pragma GCC visibility pop
