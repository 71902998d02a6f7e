/* Whether a kernel's time rose from one steady level to another. */
#pragma once
#include "base/memory.h"
#include <stdbool.h>

/* The measured launches of one stretch of time. */
typedef struct {
    int64_t first, last; /* their starts */
    int64_t count;
    double ns, logs, log_squares; /* sums of their lengths, and of the logarithms of those */
} kernel_times;

static inline double mean_log(const kernel_times *times) {
    return times->logs / (double)times->count;
}

typedef LIST(kernel_times) kernel_history; /* by time */

typedef struct {
    int64_t from, to; /* `to` is INT64_MAX unless it fell again */
    double before_ns, after_ns;
} level_rise;

bool find_level_rise(const kernel_history *history, level_rise *found);

/* The same where one of the levels was seen in a single stretch, the first or the last. Its
 * launches must then be much alike. */
bool find_lone_rise(const kernel_history *history, level_rise *found);
