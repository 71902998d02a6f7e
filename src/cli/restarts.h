/* Whether a recorder that has ended gets a successor. */
#pragma once
#include "base/clock.h"
#include <stdbool.h>

#define QUICK_DEATH SECOND
enum { MAX_QUICK_DEATHS = 3 };

typedef struct {
    int64_t started; /* the latest recorder */
    int quick_deaths;
} restart_log;

static inline bool restart_is_worthwhile(restart_log *log) {
    log->quick_deaths = now_ns() - log->started < QUICK_DEATH ? log->quick_deaths + 1 : 0;
    return log->quick_deaths <= MAX_QUICK_DEATHS;
}
