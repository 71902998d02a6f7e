/* The time in which the job ran, which is what a budget is a share of. */
#pragma once
#include "probe/probe.h"
#include <sys/param.h>

/* A job that sleeps earns credit this much more slowly, or a mostly idle server would pay the
 * whole budget out of its few busy moments. */
enum { IDLE_SLOWDOWN = 100 };

typedef struct {
    int64_t wall, cpu;
} job_clocks;

/* Nanoseconds since `last`, which it moves on to now. */
static inline double active_time_since(job_clocks *last) {
    job_clocks now = {now_ns(), clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
    int64_t wall = now.wall - last->wall, cpu = now.cpu - last->cpu, least = wall / IDLE_SLOWDOWN;
    *last = now;
    return (double)MAX(MIN(wall, cpu), least);
}
