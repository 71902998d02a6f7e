/* Between the stand-ins for CUPTI's host side, PM sampling, SASS metrics and range profiler.
 * STANDIN_PROFILER names what goes wrong; each file lists its troubles. */
#pragma once
#include "cupti_parts.h"

#include <cupti_profiler_host.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_SIZE(size)                                             \
    if (!pParams || pParams->structSize != (size) || pParams->pPriv) \
    return CUPTI_ERROR_INVALID_PARAMETER
#define CHECK_PARAMS(type) CHECK_SIZE(CUpti_##type##_Params_STRUCT_SIZE)
/* For a struct that is longer in the headers of some releases than in the library that is played.
 */
#define CHECK_PARAMS_THROUGH(type, field) \
    CHECK_SIZE(CUPTI_PROFILER_STRUCT_SIZE(CUpti_##type##_Params, field))
#define REQUIRE(condition) \
    if (!(condition))      \
    return CUPTI_ERROR_INVALID_OPERATION

#pragma GCC visibility push(hidden)

/* Every image of counts begins with this. */
typedef struct {
    size_t count, room;
} counts_head;

extern bool profiler_is_initialized;

static inline bool has_trouble(const char *name) {
    const char *chosen = getenv("STANDIN_PROFILER");
    return chosen && !strcmp(chosen, name);
}

static inline bool has_metrics(const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (has_trouble("gb10b") && strstr(names[i], "dram_"))
            return false;
    return true;
}

#pragma GCC visibility pop
