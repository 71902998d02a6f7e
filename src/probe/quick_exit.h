/* _exit runs no handlers, and Python's worker processes end by it. This gives the backend's thread
 * one more look before that. */
#pragma once
#include "probe/redirect.h"
#include <stdint.h>

#pragma GCC visibility push(hidden)

redirection quick_exit_redirection(void);

/* On the backend's thread. Sleeps, and returns true at once if the process is about to end; it then
 * waits for quick_exit_allow, but not for long. */
bool quick_exit_sleep(int64_t duration);
void quick_exit_allow(void);

/* Whether there is anything to wait for. */
void quick_exit_set_needed(bool needed);

#pragma GCC visibility pop
