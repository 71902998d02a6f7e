/* The probe's own entry points for the driver's functions in call_table.c. */
#pragma once
#include "probe/redirect.h"

#pragma GCC visibility push(hidden)

/* Lists what to redirect to them, in room for MAX_DRIVER_CALLS. Call it once. */
size_t hooks_list(redirection *list);

/* In a forked child they only pass calls on. */
void hooks_after_fork(void);

#pragma GCC visibility pop
