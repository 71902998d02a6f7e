/* Whether a kernel's time rose from one steady level to another. */
#pragma once
#include "base/memory.h"
#include <stdbool.h>

/* The measured launches of one stretch of time. */
typedef struct {
    int64_t first, last; /* their starts */
    int64_t count;
    double ns, logs; /* sums of their lengths, and of the logarithms of those */
} kernel_times;

typedef LIST(kernel_times) kernel_history; /* by time */

typedef struct {
    int64_t from, to; /* `to` is INT64_MAX unless it fell again */
    double before_ns, after_ns;
} level_rise;

bool find_level_rise(const kernel_history *history, level_rise *found);
