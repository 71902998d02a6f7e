#include "probe/costs.h"

#include "probe/active_time.h"
#include "probe/annotate.h"
#include "probe/budget.h"
#include <sys/param.h>

#define LAUNCH_SHARE 0.3 /* of the time between launches, which tells warm from cold */
#define SWITCH 100000.0
#define NODES_UNTIL_KNOWN 200.0
#define BUSY_GPU 0.9
#define TIME_TO_JUDGE (3.0 * SECOND)

static const cost_model *model;
static budget plan;
static call_counts counted;
static job_clocks last_look;
static int64_t counted_nodes, reported_untraced;
static uint64_t reported_graphs;
static double allowed_share, rested_time, rested_cost, rested_kernels;
static bool told_of_excess;

static double launch_cost(double launches, double time) {
    return MAX(launches * model->warm_launch,
               MIN(time * LAUNCH_SHARE, launches * model->cold_launch));
}

static void charge_for_resting(double cost) {
    rested_cost += cost;
    probe_count(COST_OF_JOB, (int64_t)cost);
}

/* Host time is free to a job that keeps its GPU busy regardless. */
static bool is_bound_by_gpu(void) {
    double mean_kernel = (double)model->seen->kernel_ns / (double)MAX(model->seen->kernels, 1);
    return rested_kernels * mean_kernel > BUSY_GPU * rested_time;
}

static void tell_if_over_budget(void) {
    if (told_of_excess || rested_time < TIME_TO_JUDGE ||
        rested_cost <= allowed_share * rested_time || is_bound_by_gpu())
        return;
    told_of_excess = true;
    probe_note("the budget of %g%% may not hold: this job launches so often that %s takes about "
               "%.1f%% of its host time even while tracing rests; --backend none avoids that",
               allowed_share * 100, model->library, rested_cost / rested_time * 100);
}

void costs_start(const cost_model *vendor, double budget_share) {
    model = vendor;
    plan = budget_start(allowed_share = budget_share);
    rested_time = rested_cost = rested_kernels = 0;
    told_of_excess = false;
    active_time_since(&last_look);
    counted = model->count_calls();
    costs_discard_gap();
}

static double per_graph(int64_t total) {
    int64_t launches = model->seen->graph_launches;
    return launches ? (double)total / (double)launches : NODES_UNTIL_KNOWN;
}

void costs_update(bool tracing_allowed) {
    call_counts now = model->count_calls();
    double launches = (double)(now.launches - counted.launches);
    double graphs = (double)(now.graphs - counted.graphs);
    int64_t new_nodes = model->seen->graph_nodes - counted_nodes;
    counted = now;
    counted_nodes += new_nodes;

    double active = active_time_since(&last_look), of_launches = launch_cost(launches, active);
    double cost = of_launches + (double)new_nodes * model->traced_node;
    rested_time += plan.resting && tracing_allowed ? active : 0;
    /* A graph's records come only when it has run, too late to end a window by. */
    if (plan.share > 0 && tracing_allowed)
        cost = budget_advance(
            &plan,
            (budget_step){
                .active_ns = active,
                .traced_kernels = launches + graphs * per_graph(model->seen->graph_kernels),
                .estimated_cost =
                    of_launches + graphs * per_graph(model->seen->graph_nodes) * model->traced_node,
                .switch_cost = SWITCH,
                .must_trace =
                    last_look.wall < atomic_load(&atomic_load(&probe.session)->deep_until)});
    probe_count(COST_OF_JOB, (int64_t)cost);
}

bool costs_demand_rest(void) {
    return plan.resting;
}

int64_t costs_close_rest(bool window_followed) {
    int64_t direct = MAX(model->seen->untraced_kernels - reported_untraced, 0);
    uint64_t graphs = model->count_calls().rested_graphs - reported_graphs;
    reported_untraced += direct;
    reported_graphs += graphs;
    charge_for_resting(launch_cost((double)direct, plan.this_rest.time) *
                       model->rested_launch_share);
    if (!window_followed && !model->counts_while_resting)
        return budget_guess_rested_kernels(&plan);
    double kernels = (double)direct + (double)graphs * per_graph(model->seen->graph_kernels);
    budget_learn(&plan, kernels);
    rested_kernels += kernels;
    tell_if_over_budget();
    return (int64_t)kernels;
}

void costs_discard_gap(void) {
    if (!model) /* the backend has no rests */
        return;
    reported_untraced = model->seen->untraced_kernels;
    reported_graphs = model->count_calls().rested_graphs;
}
