/* Gets the probe between the job and NVIDIA's libraries, once in a process. */
#pragma once
#include <stdbool.h>

#pragma GCC visibility push(hidden)

typedef struct {
    bool has_hooks, has_cupti;
} installation;

/* Says in one note what cannot be had. Needs the tracing lock. */
installation install(void);

#pragma GCC visibility pop
