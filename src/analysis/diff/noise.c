/* Two runs of one job differ by more than the parts of one run do. Here is by how much. */
#include "analysis/diff/run.h"
#include "analysis/statistics.h"

#define DRIFT_BY_SCATTER 0.33 /* what varies within a run also varies between runs */
#define DRIFT_OF_COPIES 0.03
#define DRIFT_OF_ESTIMATES 0.005
#define MOST_OVERHEAD 0.33 /* of a traced step; taken for two standard deviations */
#define DRIFT_NS_A_LAUNCH 10
#define DRIFT_NS_A_SCOPE 100

static double gpu_drift(const noise_model *model, diff_kind kind, const measured *found,
                        double calls) {
    double share = fmax(model->least_gpu_drift, kind == DIFF_COPIES ? DRIFT_OF_COPIES : 0);
    return hypot(hypot(share * found->time.ns, DRIFT_BY_SCATTER * found->time.scatter),
                 DRIFT_NS_A_LAUNCH * calls);
}

/* A wide scatter is put down half to the input, and half to an overloaded host. */
static double drift_on_host(const noise_model *model, double scatter, double ns) {
    return hypot(host_drift(fmin(scatter, sqrt(scatter * USUAL_HOST_SCATTER)), ns),
                 model->least_host_drift);
}

static double mean_of(const double *by_block, const step_blocks *blocks) {
    double sum = 0;
    for (size_t i = 0; i < blocks->count; i++)
        sum += by_block[i];
    return sum / blocks->all_steps;
}

static estimate estimate_by_step(const double *ns_by_block, const step_blocks *blocks,
                                 double divisor) {
    double means[STEP_BLOCKS];
    for (size_t i = 0; i < blocks->count; i++)
        means[i] = ns_by_block[i] / blocks->steps[i] / divisor;
    estimate found = estimate_from(means, blocks->count);
    if (found.ns == 0) /* it comes in too few of the steps */
        found = (estimate){mean_of(ns_by_block, blocks) / divisor, .error = NAN};
    return found;
}

static double idle_share(const measured_run *run) {
    double gpu_ns = mean_of(run->measures.items->ns_by_block, &run->gpu) / run->gpu_processes;
    return fmin(1, fabs(1 - gpu_ns * run->host.all_steps / run->host.all_ns));
}

/* What tracing adds to a run counts as noise if the other run lacks it. */
static double drift_by_tracing(const measured_run *run, const noise_model *model, double most) {
    return model->other_tracing && run->host_is_traced ? fmin(most, MOST_OVERHEAD) / 2 : 0;
}

/* The host's speed matters unless the GPU is what a step waits for. */
double drift_of_steps(const measured_run *run, const noise_model *model) {
    double on_host =
        fmin(1, 2 * idle_share(run)) * drift_on_host(model, run->step_scatter, run->host.all_ns);
    return hypot(hypot(on_host, model->least_gpu_drift),
                 drift_by_tracing(run, model, idle_share(run)));
}

/* `calls` are those in one unit of the estimate, of which `in_block` make a block. */
static double scope_drift(const noise_model *model, const measured_run *run, const estimate *time,
                          double calls, double in_block, double run_ns) {
    double scatter = fmax(time->scatter / time->ns * sqrt(in_block), run->step_scatter);
    double share = hypot(drift_on_host(model, scatter, run_ns), drift_by_tracing(run, model, 1));
    return hypot(time->ns * share, DRIFT_NS_A_SCOPE * calls);
}

/* Estimated times repeat what was traced, and so look far steadier than they are known. */
static void take_noise_from_windows(const measured_run *run, const measure *what, measured *found) {
    estimate traced = estimate_by_step(what->traced_ns_by_block, &run->traced_gpu, 1);
    estimate *time = &found->time;
    found->estimated = !run->lacks_times;
    if (run->lacks_times) {
        *time = traced;
    } else if (!(traced.error <= time->error)) {
        time->error = traced.error;
        time->freedom = traced.freedom;
    }
    time->scatter = fmax(time->scatter, traced.scatter);
}

static measured by_step(const measured_run *run, const noise_model *model, const measure *what) {
    bool on_gpu = is_on_gpu(what->kind);
    const step_blocks *blocks = on_gpu ? &run->gpu : &run->host;
    double processes = on_gpu ? run->gpu_processes : 1;
    measured found = {estimate_by_step(what->ns_by_block, blocks, processes),
                      .calls = mean_of(what->calls_by_block, blocks) / processes};
    if (!on_gpu) {
        found.time.drift = scope_drift(model, run, &found.time, found.calls,
                                       blocks->all_steps / (double)blocks->count, blocks->all_ns);
        return found;
    }
    if (what->estimated_ns > 0 || run->lacks_times)
        take_noise_from_windows(run, what, &found);
    double estimated_ns = found.estimated ? what->estimated_ns / blocks->all_steps : 0;
    found.time.drift =
        hypot(gpu_drift(model, what->kind, &found, found.calls), DRIFT_OF_ESTIMATES * estimated_ns);
    return found;
}

/* The work of a scope cannot be told apart by call, so it has a mean but no error. */
static measured scope_gpu_by_call(const measured_run *run, const measure *what) {
    uint64_t host = map_get(&run->measure_by_key, measure_key(DIFF_SCOPE_HOST, what->which));
    double calls = host && !run->report->budget_mode
                       ? (double)run->measures.items[host - 1].by_call.calls
                       : NAN;
    return (measured){{(double)what->by_call.all_ns / calls, .error = NAN},
                      calls,
                      what->by_call.estimated_calls > 0};
}

static measured by_call(const measured_run *run, const noise_model *model, const measure *what) {
    if (what->kind == DIFF_SCOPE_GPU)
        return scope_gpu_by_call(run, what);
    const call_blocks *blocks = &what->by_call;
    size_t count = (size_t)(blocks->calls >> blocks->size_bits);
    double means[MOST_BLOCKS], size = ldexp(1, blocks->size_bits);
    for (size_t i = 0; i < count; i++)
        means[i] = (double)blocks->ns[i] / size;
    measured found = {estimate_from(means, count),
                      .calls = (double)(blocks->calls + blocks->estimated_calls)};
    found.time.drift = is_on_gpu(what->kind)
                           ? gpu_drift(model, what->kind, &found, 1)
                           : scope_drift(model, run, &found.time, 1, size, (double)blocks->all_ns);
    return found;
}

measured estimate_measure(const measured_run *run, const noise_model *model, const measure *what) {
    return model->by_step ? by_step(run, model, what) : by_call(run, model, what);
}
