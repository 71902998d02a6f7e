#include "probe/cuda/overhead.h"

#include "probe/active_time.h"
#include "probe/cuda/activity.h"
#include "probe/cuda/allowance.h"
#include "probe/cuda/callers.h"
#include <string.h>
#include <sys/param.h>

/* Nanoseconds on an H100, from docs/performance.md. Tracing takes time of the host, which a job
 * that keeps its GPU busy does not notice, and time of the GPU. */
#define HOST_LAUNCH_IN_LOOP 1400.0
#define HOST_LAUNCH_IN_FRAMEWORK 4000.0 /* whose work between launches empties the caches */
#define HOST_NODE 900.0
#define GPU_LAUNCH 300.0
#define GPU_NODE 200.0
#define ROUTINE_LAUNCH 120.0
#define LOGGED_CALL 300.0
/* The most of the host's time that tracing launches takes. Graphs can cost all of it. */
#define LAUNCH_SHARE 0.3
#define NODES_UNTIL_KNOWN 200.0
#define MEMORY (1.0 * SECOND)
#define LEAST_TO_JUDGE (30.0 * MILLISECOND)

typedef struct {
    double active, launches, nodes;
} usage;

static uint64_t counted[CALLER_COUNTS];
static job_clocks last_look;
static int64_t busy_seen[COUNTED_STREAMS];

/* Of this window; what is older than MEMORY fades. */
static struct {
    usage since_look, recent;
    double busy[COUNTED_STREAMS];
    double share, launches_exposed, nodes_exposed;
} window;

static double newly_counted(caller_count_id id) {
    uint64_t before = counted[id];
    counted[id] = callers_total(id);
    return (double)(counted[id] - before);
}

void overhead_begin_window(void) {
    memset(&window, 0, sizeof window);
    window.share = window.launches_exposed = window.nodes_exposed = 1;
    for (size_t i = 0; i < COUNTED_STREAMS; i++)
        busy_seen[i] = activity_seen.busy_ns[i];
}

void overhead_start(void) {
    active_time_since(&last_look);
    for (int id = 0; id < CALLER_COUNTS; id++)
        newly_counted(id);
    overhead_begin_window();
}

static double launches_on_host(usage used) {
    return MAX(used.launches * HOST_LAUNCH_IN_LOOP,
               MIN(used.active * LAUNCH_SHARE, used.launches * HOST_LAUNCH_IN_FRAMEWORK));
}

static double tracing_cost(usage used) {
    return MAX(window.launches_exposed * launches_on_host(used), used.launches * GPU_LAUNCH) +
           used.nodes * (window.nodes_exposed * HOST_NODE + GPU_NODE);
}

static void judge_window(void) {
    double kept = MEMORY / (MEMORY + window.since_look.active), busiest = 0;
    usage *recent = &window.recent;
    recent->active = recent->active * kept + window.since_look.active;
    recent->launches = recent->launches * kept + window.since_look.launches;
    recent->nodes = recent->nodes * kept + window.since_look.nodes;
    window.since_look = (usage){0};
    for (size_t i = 0; i < COUNTED_STREAMS; i++) {
        int64_t busy = activity_seen.busy_ns[i];
        window.busy[i] = window.busy[i] * kept + (double)(busy - busy_seen[i]);
        busy_seen[i] = busy;
        busiest = MAX(busiest, window.busy[i]);
    }
    double time = MAX(recent->active, busiest), idle = time - busiest;
    if (time < LEAST_TO_JUDGE)
        return;
    window.launches_exposed = MIN(1, idle * LAUNCH_SHARE / MAX(launches_on_host(*recent), 1));
    window.nodes_exposed = MIN(1, idle / MAX(recent->nodes * HOST_NODE, 1));
    window.share = tracing_cost(*recent) / time;
}

overhead_step overhead_update(bool has_looked) {
    int64_t graphs_seen = activity_seen.graph_launches;
    double graphs = newly_counted(COUNT_TRACED_GRAPHS);
    /* A graph's records come only when it has run, too late to end a window by. */
    usage used = {active_time_since(&last_look), newly_counted(COUNT_TRACED_LAUNCHES),
                  graphs * (graphs_seen ? (double)activity_seen.graph_nodes / (double)graphs_seen
                                        : NODES_UNTIL_KNOWN)};
    window.since_look.active += used.active;
    window.since_look.launches += used.launches;
    window.since_look.nodes += used.nodes;
    if (has_looked)
        judge_window();
    double of_tracing = tracing_cost(used);
    double of_log =
        newly_counted(COUNT_ROUTINE) * ROUTINE_LAUNCH + newly_counted(COUNT_LOGGED) * LOGGED_CALL +
        newly_counted(COUNT_MARKERS) * MARKER_PRICE + newly_counted(COUNT_SAMPLES) * SAMPLE_PRICE;
    probe_count(COST_OF_JOB, (int64_t)(of_tracing + of_log));
    return (overhead_step){used.active, of_tracing, (uint64_t)(used.launches + graphs)};
}

double overhead_of_window(void) {
    return window.share;
}
