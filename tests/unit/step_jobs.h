/* Simulated jobs: a host that launches, and a GPU that works through its queue.
 *
 * The noise follows the fixtures. A kernel's time scatters by 1.5%, and the GPU's speed differs
 * between runs by 0.4%. The host's speed scatters by 3.5% a step, with a memory of a few steps, and
 * differs between runs by 2%. Now and then it is 30% slower for a fifth of a second. */
#pragma once
#include "report_fixture.h"

typedef struct {
    int64_t load_ns, copy_ns; /* added to the step */
    double gemm, host;        /* factors on one kernel's time and on the host's */
    bool extra_kernels;
} step_change;

typedef struct job_plan {
    int steps, layers, batches; /* batches in one step */
    int ranks;                  /* processes that each run the job; 0 is 1 */
    uint64_t seed;
    int64_t kernel_ns, launch_ns;
    const char *scope; /* a format that is given the step's number */

    const char *optimizer;    /* the kernel that ends a step; NULL: inference */
    bool marks, inner_scopes; /* load, forward, backward */
    bool input_and_loss;      /* a copy begins each batch, and the host waits for each step */
    bool graph, side_stream, varying_shapes;
    bool steady_host, stalls;
    int warm_up, evaluate_every;
    int traced_steps, rested_steps; /* by turns, in budget mode */
    struct {
        int opening, steps, every; /* detail windows, with estimated work between them */
        double overhead;           /* a share of the host's time in them */
    } windows;
    double gpu;                 /* a factor on all kernels; 0 is 1 */
    const char *prefix, *model; /* of kernels' names; of the GPU */
    step_change (*change)(int step);
} job_plan;

typedef struct {
    job_plan plan;
    job in, backward, side;
    int64_t host, gpu, slow_until, rest_began;
    double gpu_level, host_level, wander, host_now, shape;
    step_change change;
    tape_ref path;
    bool resting, estimating;
    int64_t window_began;
} simulation;

static inline double uniform(simulation *run) {
    return ((double)(next_random(&run->plan.seed) >> 11 & 0xFFFFF) + 0.5) / 0x100000;
}

static inline double normal(simulation *run) {
    double radius = sqrt(-2 * log(uniform(run)));
    return radius * cos(2 * M_PI * uniform(run));
}

static inline void run_work(simulation *run, tape_ref site, double ns) {
    if (!run->plan.graph) /* a full queue blocks the host */
        run->host = larger(run->host + (int64_t)((double)run->plan.launch_ns * run->host_now),
                           run->gpu - 40 * run->plan.kernel_ns);
    int64_t start = larger(run->gpu + 500, run->host + 5000);
    run->gpu = start + (int64_t)(ns * run->gpu_level * (0.974 + 0.052 * uniform(run)));
    if (!run->resting)
        add(site, start, run->gpu, BOOT + run->host - 1); /* the call takes some time */
}

static inline void run_kernel(simulation *run, job in, const char *name, double size) {
    char full[64];
    stpcpy(stpcpy(full, run->plan.prefix ? run->plan.prefix : ""), name);
    if (strcmp(name, "gemm") == 0 && run->change.gemm)
        size *= run->change.gemm;
    run_work(
        run,
        tape_put_kernel(dict, (tape_kernel){in.thread, in.stream, run->path, run->plan.graph,
                                            text(full), .grid_x = 1, .estimated = run->estimating}),
        (double)run->plan.kernel_ns * size * run->shape);
}

static inline int64_t enter(simulation *run, const char *name, bool wanted) {
    if (wanted)
        run->path = path(run->path, name);
    return wanted ? run->host : -1;
}

static inline void leave(simulation *run, int64_t began) {
    if (began < 0)
        return;
    add(scope(run->in, run->path), began, run->host, 0);
    run->path = (tape_ref)tape_get_path(dict, run->path)->parent;
}

static inline void run_forward(simulation *run) {
    int64_t began = enter(run, "load", run->plan.inner_scopes);
    run->host += run->change.load_ns + run->plan.launch_ns;
    if (run->plan.input_and_loss)
        run_work(run,
                 tape_put_copy(dict, (tape_copy){run->in.thread, run->in.stream, run->path,
                                                 .direction = TAPE_HOST_TO_DEVICE, .bytes = 4096}),
                 2000 + (double)run->change.copy_ns);
    leave(run, began);
    began = enter(run, "forward", run->plan.inner_scopes);
    run_kernel(run, run->in, "embed", 0.3);
    for (int layer = 0; layer < run->plan.layers; layer++) {
        run_kernel(run, run->in, "norm", 0.2);
        run_kernel(run, run->in, run->shape > 1.2 ? "wide_gemm" : "gemm", 2);
        run_kernel(run, run->in, "attend", 1);
        run_kernel(run, run->in, "norm", 0.2);
        run_kernel(run, run->in, "gemm", 2);
        if (run->shape < 0.8 || run->change.extra_kernels)
            run_kernel(run, run->in, "pad", 0.5);
    }
    run_kernel(run, run->in, "softmax", 0.5);
    leave(run, began);
}

static inline void run_backward(simulation *run) {
    int64_t began = enter(run, "backward", run->plan.inner_scopes);
    for (int layer = 0; layer < run->plan.layers; layer++) {
        static const char *const names[] = {"dgrad", "wgrad", "add", "attend_back",
                                            "add",   "dgrad", "sum", "norm_back"};
        for (size_t i = 0; i < COUNT_OF(names); i++)
            run_kernel(run, run->backward, names[i], i % 2 ? 1 : 0.5);
        if (run->plan.side_stream && uniform(run) < 0.5)
            run_kernel(run, run->side, "prefetch", 0.1);
    }
    leave(run, began);
}

static inline void draw_noise(simulation *run, int step) {
    const job_plan *plan = &run->plan;
    run->change = plan->change ? plan->change(step) : (step_change){0};
    run->wander = 0.6 * run->wander + 0.028 * normal(run);
    if (uniform(run) < 0.004)
        run->slow_until = run->host + (int64_t)(400e6 * uniform(run));
    run->host_now = plan->steady_host ? 1 + run->wander / 10
                                      : run->host_level * (1 + run->wander) *
                                            (run->host < run->slow_until ? 1.3 : 1);
    run->host_now *= (run->change.host ? run->change.host : 1) * (run->resting ? 0.85 : 1);
    run->host_now *= run->estimating ? 1 : 1 + plan->windows.overhead;
    run->shape = plan->varying_shapes ? 0.6 + 0.8 * uniform(run) : 1;
    if (step < plan->warm_up)
        run->change.load_ns += 800 * MILLISECOND >> 2 * step;
    if (plan->stalls && uniform(run) < 0.01)
        run->change.load_ns += (int64_t)(60e6 * uniform(run));
}

static inline void keep_budget(simulation *run, int step) {
    const job_plan *plan = &run->plan;
    bool rests = plan->rested_steps && step < plan->steps &&
                 step % (plan->traced_steps + plan->rested_steps) >= plan->traced_steps;
    if (rests && !run->resting)
        run->rest_began = run->host + 1;
    if (!rests && run->resting)
        add(tape_put_gap(dict, (tape_gap){run->in.process, TAPE_GAP_BUDGET}), run->rest_began,
            run->host, -1);
    run->resting = rests;
}

static inline void add_window(simulation *run, bool switching, int64_t overhead) {
    add(tape_put_detail_window(dict, (tape_detail_window){run->in.process, .switching = switching}),
        run->window_began, run->host, overhead);
    run->window_began = run->host;
}

/* A switch holds the host until the GPU has drained, and some more. A window's figure for its
 * overhead is a third too low. */
static inline void keep_windows(simulation *run, int step) {
    const job_plan *plan = &run->plan;
    bool estimates = step == plan->steps || (step >= plan->windows.opening &&
                                             step % plan->windows.every >= plan->windows.steps);
    if (estimates == run->estimating)
        return;
    double share = plan->windows.overhead / (1 + plan->windows.overhead) * 2 / 3;
    if (estimates)
        add_window(run, false, (int64_t)(share * (double)(run->host - run->window_began)));
    run->window_began = run->host;
    run->host = larger(run->host, run->gpu) + (estimates ? 5 : 20) * MILLISECOND;
    add_window(run, true, run->host - run->window_began);
    run->estimating = estimates;
}

static inline void run_step(simulation *run, int step) {
    const job_plan *plan = &run->plan;
    int64_t began = enter(run, words(plan->scope ? plan->scope : "", step).text, plan->scope);
    if (plan->graph)
        run->host = larger(run->host + 100000, run->gpu - 200 * plan->kernel_ns);
    for (int batch = 0; batch < larger(plan->batches, 1); batch++) {
        run_forward(run);
        if (plan->optimizer)
            run_backward(run);
    }
    for (int i = 0; i < 3 && plan->optimizer; i++)
        run_kernel(run, run->in, plan->optimizer, 1);
    if (plan->input_and_loss) {
        int64_t waited = run->host;
        run->host = run->gpu + 2000;
        if (!run->resting)
            add(tape_put_sync(dict, (tape_sync){run->in.thread, run->in.stream, run->path,
                                                text("cuStreamSynchronize"), 0}),
                waited, run->host, 0);
    }
    leave(run, began);
    if (plan->marks)
        add(tape_put_step(dict, (tape_step){run->in.thread}), run->host, run->host, step);
}

static inline simulation begin_rank(job_plan plan, int rank) {
    simulation run = {plan, .in = new_job(100 + 10 * rank)};
    run.plan.seed = (plan.seed + 1000 * rank) * 0x9E3779B97F4A7C15U + 1;
    if (plan.model) {
        run.in.device =
            tape_put_device(dict, (tape_device){text("GPU-2"), .model = text(plan.model)});
        run.in.stream = tape_put_stream(dict, (tape_stream){run.in.process, run.in.device, 7});
    }
    run.backward = run.side = run.in;
    run.backward.thread = tape_put_thread(dict, (tape_thread){run.in.process, 101, 0});
    run.side.thread = tape_put_thread(dict, (tape_thread){run.in.process, 102, 0});
    run.side.stream = tape_put_stream(dict, (tape_stream){run.in.process, run.in.device, 8});
    run.gpu_level = (plan.gpu ? plan.gpu : 1) * (1 + 0.004 * normal(&run));
    run.host_level = 1 + 0.02 * normal(&run);
    return run;
}

static inline simulation begin_simulation(job_plan plan) {
    simulation run = begin_rank(plan, 0);
    run.shape = run.host_now = 1;
    return run;
}

static inline void begin_anew(void) {
    remove_tree(tape);
    assert_true(tape_create(tape, &why));
    begin(0);
}

static inline void simulate_rank(job_plan plan, int rank) {
    simulation run = begin_rank(plan, rank);
    for (int step = 0; step < plan.steps; step++) {
        keep_budget(&run, step);
        if (plan.windows.every)
            keep_windows(&run, step);
        draw_noise(&run, step);
        run_step(&run, step);
        for (int i = 0; plan.evaluate_every && (step + 1) % plan.evaluate_every == 0 && i < 20;
             i++) {
            run_forward(&run);
            run_kernel(&run, run.in, "accuracy", 0.1);
        }
    }
    keep_budget(&run, plan.steps);
    if (plan.windows.every)
        keep_windows(&run, plan.steps);
    end_job(run.in, run.gpu + 5000, TAPE_EXITED, 0);
}

/* Writes the job to `tape`, in place of what was there. */
static inline void simulate(job_plan plan) {
    begin_anew();
    for (int rank = 0; rank < larger(plan.ranks, 1); rank++)
        simulate_rank(plan, rank);
    close_writer();
}

/* Makes that finding the root of `json`. */
static inline bool focus_on(const char *kind) {
    size_t i = 0;
    json_t *finding = NULL;
    json_array_foreach(at("findings"), i, finding) {
        if (strcmp(json_string_value(json_object_get(finding, "kind")), kind) == 0) {
            json_incref(finding);
            json_decref(json);
            json = finding;
            return true;
        }
    }
    return false;
}

static inline void report_simulated(job_plan plan) {
    simulate(plan);
    report();
}

/* A step takes about 13 ms on the host, as in eager.tape. */
static inline job_plan host_bound(int steps) {
    return (job_plan){steps,
                      4,
                      .kernel_ns = 30000,
                      .launch_ns = 220000,
                      .optimizer = "multi_tensor_apply_kernel",
                      .input_and_loss = true};
}

/* A step takes about 20 ms on the GPU. */
static inline job_plan gpu_bound(int steps) {
    job_plan plan = host_bound(steps);
    plan.kernel_ns = 400000;
    plan.launch_ns = 20000;
    return plan;
}

static inline job_plan decoding(int steps) {
    return (job_plan){steps, 12, .kernel_ns = 14000, .graph = true};
}

static inline const char *fixture_path(const char *name) {
    static phrase paths[2];
    static int turn;
    const char *source = __FILE__;
    turn = !turn;
    paths[turn] =
        words("%.*s/../fixtures/tapes/%s.tape", (int)(strrchr(source, '/') - source), source, name);
    return paths[turn].text;
}
