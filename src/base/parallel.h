/* Work on several cores. */
#pragma once
#include <stddef.h>

/* How many threads to use: the cores that this process may run on, but at most `most`. */
size_t threads_to_use(size_t most);

/* Calls `work` once for each number below `count`, in any order and from several threads. */
void parallel_for(size_t count, void (*work)(void *context, size_t number), void *context);
