/* Instant readings of memory and cores. */
#include "gputape/gputape.h"

#include "base/clock.h"
#include "base/system_readings.h"
#include "probe/probe.h"
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

_Static_assert(GPUTAPE_UNKNOWN == (int64_t)READING_UNKNOWN, "readings are passed on as they are");

/* Finding it reads the table of mounts, which takes ten times as long as all the readings. */
static void find_own_cgroup(memory_cgroup *cgroup) {
    static memory_cgroup known;
    static int64_t valid_until;
    pthread_mutex_lock(&probe.lock);
    bool valid = now_ns() < valid_until;
    *cgroup = known;
    pthread_mutex_unlock(&probe.lock);
    if (valid)
        return;
    find_memory_cgroup("", cgroup);
    pthread_mutex_lock(&probe.lock);
    known = *cgroup;
    valid_until = now_ns() + SECOND;
    pthread_mutex_unlock(&probe.lock);
}

static container_memory read_own_container(void) {
    container_memory container = {READING_UNKNOWN, READING_UNKNOWN};
    memory_cgroup *cgroup = malloc(sizeof *cgroup);
    if (cgroup) {
        find_own_cgroup(cgroup);
        container = read_container_memory(cgroup);
    }
    free(cgroup);
    return container;
}

gputape_memory gputape_read_memory(void) {
    int error = errno;
    process_memory process = read_process_memory(getpid());
    system_memory system = read_system_memory();
    container_memory container = read_own_container();
    errno = error;
    return (gputape_memory){process.resident, process.shared, system.total,   system.available,
                            system.free,      container.used, container.limit};
}

/* A call within one tick of the last repeats its answer. */
typedef struct {
    cpu_ticks since;
    int64_t permille;
} core_history;

static double use_of_core(core_history *history, cpu_ticks now) {
    static const cpu_ticks boot = {.total = 1}; /* a total of 0 would mean offline */
    int64_t permille = cpu_use_permille(history->since.total ? history->since : boot, now);
    if (permille != READING_UNKNOWN)
        *history = (core_history){now, permille};
    return now.total && history->since.total ? (double)history->permille / 10 : GPUTAPE_UNKNOWN;
}

int gputape_read_cores(double *percent, int capacity) {
    static core_history *histories;
    static int known_cores;
    int error = errno, count = cpu_core_count();
    if (capacity < 0 || (capacity && !percent)) {
        probe_count(MISUSED_BAD_ARGUMENT, 1);
        capacity = 0;
    }
    cpu_ticks *now = capacity ? calloc(count, sizeof *now) : NULL;
    if (now)
        read_core_ticks(now, count);
    pthread_mutex_lock(&probe.lock);
    if (!histories && (histories = calloc(count, sizeof *histories)))
        known_cores = count;
    for (int core = 0; core < count && core < capacity; core++)
        percent[core] =
            now && core < known_cores ? use_of_core(&histories[core], now[core]) : GPUTAPE_UNKNOWN;
    pthread_mutex_unlock(&probe.lock);
    free(now);
    errno = error;
    return count;
}
