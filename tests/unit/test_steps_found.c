/* What counts as a step. */
#include "step_jobs.h"

#include "analysis/steps/names.h"
#include "analysis/steps/series.h"

static void expect_steps(job_plan plan, const char *source, int64_t count) {
    for (plan.seed = 0; plan.seed < 3; plan.seed++) {
        simulate(plan);
        report();
        expect("steps", words("{'source': '%s', 'count': %lld}", source, (long long)count).text);
    }
}

static void expect_fixture(const char *name, const char *steps, int64_t low_us, int64_t high_us) {
    report_on((report_request){(const char *[]){fixture_path(name)}, 1, 0, INT64_MAX});
    expect("steps", steps);
    expect("steps.slowdown", "null");
    assert_in_range(number_at("steps.p50_ns"), low_us * 1000, high_us * 1000);
}

/* The large model adds up the gradients of three batches in each step. */
TEST(the_h100_tapes_have_no_annotations_but_steps) {
    expect_fixture("eager", "{'source': 'kernels', 'count': 25}", 13000, 15000);
    expect_fixture("gpu_bound", "{'source': 'kernels', 'count': 6}", 94000, 95500);
    expect_fixture("graph", "{'source': 'graph', 'count': 198}", 960, 976);
}

TEST(marks_come_before_scopes_and_scopes_before_kernels) {
    job_plan plan = gpu_bound(30);
    expect_steps(plan, "kernels", 30);
    int64_t unannotated = number_at("steps.p50_ns");
    plan.scope = "train_step";
    plan.inner_scopes = true;
    expect_steps(plan, "scope", 30);
    expect("steps.scope", "'train_step'");
    assert_in_range(number_at("steps.p50_ns"), unannotated * 0.98, unannotated * 1.02);
    plan.marks = true;
    expect_steps(plan, "marks", 30);
}

TEST(numbered_scopes_are_one_scope) {
    job_plan plan = gpu_bound(30);
    plan.scope = "ProfilerStep#%d";
    expect_steps(plan, "scope", 30);
    expect("steps.scope", "'ProfilerStep#N'");
    plan.scope = "request %d";
    expect_steps(plan, "scope", 30);
    expect("steps.scope", "'request N'");
}

TEST(scopes_of_other_names_serve_when_they_keep_the_rhythm) {
    job_plan plan = host_bound(30);
    plan.inner_scopes = true;
    expect_steps(plan, "scope", 30);
    plan.batches = 4;
    expect_steps(plan, "kernels", 30);
}

TEST(names_of_steps) {
    const char *yes[] = {"step", "ProfilerStep#N", "Iteration 7", "train_batch", "trainStep"};
    const char *no[] = {"", "7", "aten::batch_norm", "writer", "BatchNorm", "steps_done"};
    for (size_t i = 0; i < COUNT_OF(yes); i++)
        assert_true(names_a_step(yes[i]));
    for (size_t i = 0; i < COUNT_OF(no); i++)
        assert_false(names_a_step(no[i]));
    assert_int_equal(last_number_in("gpt2 step #017."), 17);
    assert_int_equal(last_number_in("step"), UNKNOWN);
}

TEST(layers_batches_and_evaluations_are_no_steps) {
    for (int layers = 1; layers <= 48; layers *= 6) {
        job_plan plan = gpu_bound(24);
        plan.layers = layers;
        expect_steps(plan, "kernels", 24);
        plan.input_and_loss = false;
        plan.optimizer = "update";
        expect_steps(plan, "kernels", 24);
        plan.optimizer = NULL;
        expect_steps(plan, "kernels", 24);
    }
    job_plan plan = gpu_bound(60);
    plan.batches = 8;
    expect_steps(plan, "kernels", 60);
    plan.batches = 1;
    plan.evaluate_every = 12;
    expect_steps(plan, "kernels", 60);
    plan.optimizer = "update";
    expect_steps(plan, "kernels", 60);
}

TEST(shapes_streams_and_warm_up_may_vary) {
    job_plan plan = host_bound(80);
    plan.varying_shapes = plan.side_stream = plan.stalls = true;
    plan.warm_up = 3;
    plan.evaluate_every = 25;
    expect_steps(plan, "kernels", 80);
}

/* The job of tests/gpu/repeated.py. */
TEST(a_long_kernel_in_an_inner_loop_is_no_step) {
    begin(0);
    simulation run = begin_simulation((job_plan){.kernel_ns = 350000, .launch_ns = 5000});
    for (int step = 0; step < 60; step++) {
        run_kernel(&run, run.in, "negate", 0.01);
        for (int i = 0; i < 40; i++)
            run_kernel(&run, run.in, "gemm", 1);
        run_kernel(&run, run.in, "add", 0.01);
    }
    report();
    expect("steps", "{'count': 60, 'kernel': 'negate'}");
}

TEST(one_of_several_processes_is_followed) {
    job_plan plan = gpu_bound(30);
    plan.ranks = 3;
    expect_steps(plan, "kernels", 30);
    expect("steps", "{'pid': 100, 'processes': 1}");
    plan.marks = true;
    expect_steps(plan, "marks", 90);
    expect("steps", "{'pid': 100, 'processes': 3, 'steady': {'count': 29}}");
}

TEST(a_token_is_a_step_when_prompts_of_any_length_come_between) {
    begin(0);
    job_plan plan = gpu_bound(1);
    plan.optimizer = NULL;
    plan.layers = 24;
    simulation run = begin_simulation(plan);
    int64_t tokens = 0;
    for (int request = 0; request < 20; request++) {
        run.shape = 3;
        for (int left = 2 + (int)(30 * uniform(&run)); left; left--, tokens++) {
            run_step(&run, 0);
            run.shape = 1;
        }
    }
    report();
    assert_int_equal(number_at("steps.count"), tokens);
}

TEST(a_long_job_is_judged_by_stretches) {
    job_plan plan = gpu_bound(3000);
    plan.layers = 16;
    plan.evaluate_every = 500;
    simulate(plan);
    report();
    expect("steps", "{'count': 3000, 'slow': {'count': 0}, 'validation': {'count': 120}}");
}

TEST(a_graph_for_each_layer_makes_no_step) {
    begin(0);
    simulation run = begin_simulation(decoding(1));
    for (int step = 0; step < 40; step++) {
        for (int layer = 0; layer <= 24; layer++) {
            run.plan.graph = false;
            run.host += 1000;
            run_kernel(&run, run.in, layer ? "attend" : "embed", 1);
            run.plan.graph = true;
            run.host += 1000;
            for (int node = 0; node < 9; node++)
                run_kernel(&run, run.in, words("node %d", node).text, 1);
        }
        run.plan.graph = false;
        run.host += 1000;
        run_kernel(&run, run.in, "sample", 1);
    }
    report();
    expect("steps", "{'count': 40, 'kernel': 'embed'}");
}

TEST(a_graph_launch_is_a_step) {
    expect_steps(decoding(50), "graph", 50);
}

TEST(three_steps_are_enough_and_one_is_not) {
    job_plan plan = gpu_bound(3);
    plan.layers = 24;
    expect_steps(plan, "kernels", 3);
    plan.steps = 1;
    simulate(plan);
    report();
    expect("steps", "{'count': 0, 'source': null, 'p50_ns': null, 'steady': null}");
}

TEST(a_job_without_repetition_has_no_steps) {
    for (int names = 3; names < 3000; names *= 3) {
        for (int launches = 30; launches <= 30000; launches *= 10) {
            begin_anew();
            simulation run =
                begin_simulation((job_plan){.seed = names + launches, .kernel_ns = 200000});
            for (int i = 0; i < launches; i++)
                run_kernel(&run, run.in, words("k%d", (int)pow(names + 1, uniform(&run))).text, 1);
            report();
            expect("steps.count", "0");
        }
    }
}

TEST(no_step_spans_a_rest_of_budget_mode) {
    job_plan plan = gpu_bound(200);
    plan.traced_steps = 10;
    plan.rested_steps = 30;
    expect_steps(plan, "kernels", 50);
    expect("steps", "{'steady': {'count': 45}, 'slow': {'count': 0}}");
    plan.marks = true;
    expect_steps(plan, "marks", 200);
}

TEST(threads_that_step_side_by_side_are_not_mixed) {
    begin(0);
    job one = new_job(1), other = one;
    other.thread = tape_put_thread(dict, (tape_thread){one.process, 2, 0});
    for (int64_t i = 0; i < 100; i++) {
        add(scope(one, path(0, "step")), i * 10 * MILLISECOND, (i * 10 + 9) * MILLISECOND, 0);
        add(scope(other, path(0, "step")), (i * 10 + 3) * MILLISECOND, (i * 10 + 12) * MILLISECOND,
            0);
    }
    report();
    expect("steps", "{'count': 200, 'steady': {'typical_ns': 10000000}, 'slow': {'count': 0}}");
}

TEST(a_window_has_only_its_steps) {
    job_plan plan = gpu_bound(100);
    plan.scope = "step %d";
    simulate(plan);
    report();
    int64_t step_ns = number_at("steps.mean_ns");
    report_window(step_ns * 41 / 2, step_ns * 81 / 2);
    expect("steps.count", "19");
}

TEST(a_series_keeps_the_slowest_of_millions_and_a_fair_sample) {
    step_series series = {0};
    int64_t at = 0, sampled_ns = 0, kept_stalls = 0;
    for (int64_t i = 0; i < 3000000; i++) {
        int64_t ns = i % 100003 == 7 ? 1000000 : i % 8 ? 1000 : 2000;
        series_add(&series, (job_step){i, at, .end = at + ns});
        at += ns;
    }
    job_steps kept = series_finish(&series);
    assert_in_range(kept.count, SERIES_SAMPLE / 2, SERIES_SAMPLE + SERIES_SLOWEST);
    LIST_EACH(step, kept) {
        assert_true(step == kept.items || step[-1].end <= step->start);
        sampled_ns += step_ns(step) * step->weight;
        kept_stalls += step_ns(step) == 1000000 && step->weight == 1;
    }
    assert_int_equal(kept_stalls, 30);
    assert_in_range(sampled_ns, at * 0.999, at * 1.001);
    LIST_FREE(kept);
}

/* Epochs of training and then of validation. A kernel comes twice in each batch, and in training
 * about evenly. */
static void report_epochs(job_plan plan, int training, int validation,
                          const char *validation_scope) {
    begin_anew();
    simulation run = begin_simulation(plan);
    for (int epoch = 0; epoch < 3; epoch++) {
        for (int batch = 0; batch < training + validation; batch++) {
            bool trains = batch < training;
            int64_t began = enter(&run, trains ? plan.scope : validation_scope, plan.scope);
            for (int part = 0; part < (trains ? (int)larger(plan.batches, 1) : 1); part++) {
                run_kernel(&run, run.in, "cast", 0.1);
                run_forward(&run);
                run_kernel(&run, run.in, "cast", 0.1);
                if (trains)
                    run_backward(&run);
            }
            run_kernel(&run, run.in, trains ? plan.optimizer : "accuracy", 1);
            leave(&run, began);
            if (plan.marks)
                add(tape_put_step(dict, (tape_step){run.in.thread}), run.host, run.host, -1);
        }
    }
    report();
    expect("steps", words("{'count': %d, 'validation': {'count': %d}, 'slow': {'count': 0}}",
                          3 * training, 3 * validation)
                        .text);
    assert_true(number_at("steps.p99_ns") < 1.1 * (double)number_at("steps.p50_ns"));
    assert_true(number_at("steps.validation.p99_ns") < 0.7 * (double)number_at("steps.p50_ns"));
}

TEST(training_and_validation_are_different_steps) {
    for (int validation = 4; validation <= 100; validation *= 5) {
        job_plan plan = gpu_bound(0);
        report_epochs(plan, 16, validation, NULL);
        plan.batches = 3;
        report_epochs(plan, 16, validation, NULL);
        plan.scope = "training_step";
        report_epochs(plan, 16, validation, "validation_step");
        plan.scope = "step";
        report_epochs(plan, 16, validation, "step");
        plan.marks = true;
        report_epochs(plan, 16, validation, "step");
    }
}

static void report_one_pass(const char *layer_scope, const char *attention) {
    begin_anew();
    simulation run = begin_simulation(gpu_bound(0));
    int64_t pass = enter(&run, "forward", layer_scope);
    for (int layer = 0; layer < 24; layer++) {
        int64_t began =
            enter(&run, words("%s%d", layer_scope ? layer_scope : "", layer).text, layer_scope);
        const char *const names[] = {"norm", "qkv", "rotate", attention, "project", "up", "down"};
        for (size_t i = 0; i < COUNT_OF(names); i++)
            run_kernel(&run, run.in, names[i], 1);
        run.host = run.gpu;
        leave(&run, began);
    }
    leave(&run, pass);
    report();
}

TEST(the_layers_of_a_single_pass_are_no_steps) {
    report_one_pass("nn.Module: Mixer_", "mix");
    expect("steps.count", "0");
    report_one_pass("model.layers.", "mix");
    expect("steps.count", "0");
    report_one_pass(NULL, "paged_attention");
    expect("steps.count", "0");
    report_one_pass("request ", "mix");
    expect("steps.count", "24");
}

TEST(what_repeats_in_one_call_of_a_model_is_no_step) {
    begin(0);
    job in = new_job(1);
    tape_ref model = path(0, "nn.Module: Llama_0");
    for (int64_t layer = 0; layer < 24; layer++)
        add(scope(in, path(model, "attend")), layer * MILLISECOND, (layer + 1) * MILLISECOND, 0);
    add(scope(in, model), 0, 24 * MILLISECOND, 0);
    report();
    expect("steps.count", "0");
}

TEST(a_kernel_that_runs_beside_the_steps_holds_none_up) {
    begin(0);
    job in = new_job(1), side = in;
    side.stream = tape_put_stream(dict, (tape_stream){in.process, in.device, 8});
    for (int64_t step = 0, now = 1; step < 100; step++, now += 10 * MILLISECOND) {
        add(kernel(in, 0, "gemm"), now, now + 5 * MILLISECOND, BOOT + now);
        if (step % 20 == 3)
            add(kernel(side, 0, "checkpoint"), now + 1, now + 100 * MILLISECOND, BOOT + now + 1);
        add(tape_put_step(dict, (tape_step){in.thread}), now + 9 * MILLISECOND,
            now + 9 * MILLISECOND, step);
    }
    report();
    expect("steps", "{'host_ran_ahead': false, 'slow': {'count': 0}, 'steady': {'count': 99}}");
}

TEST(warm_up_is_in_no_percentile_of_any_rank) {
    for (int marks = 0; marks < 2; marks++) {
        job_plan plan = gpu_bound(40);
        plan.marks = marks;
        plan.ranks = 3;
        plan.warm_up = 3;
        report_simulated(plan);
        assert_true(number_at("steps.steady.warm_up_steps") > 0);
        const char *const routes[] = {"steps.mean_ns", "steps.p99_ns", "steps.by_process.2.p99_ns"};
        for (size_t i = 0; i < COUNT_OF(routes); i++)
            assert_in_range(number_at(routes[i]), 19 * MILLISECOND, 21 * MILLISECOND);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORT_TEST(the_h100_tapes_have_no_annotations_but_steps),
        REPORT_TEST(marks_come_before_scopes_and_scopes_before_kernels),
        REPORT_TEST(numbered_scopes_are_one_scope),
        REPORT_TEST(scopes_of_other_names_serve_when_they_keep_the_rhythm),
        REPORT_TEST(names_of_steps),
        REPORT_TEST(layers_batches_and_evaluations_are_no_steps),
        REPORT_TEST(shapes_streams_and_warm_up_may_vary),
        REPORT_TEST(a_long_kernel_in_an_inner_loop_is_no_step),
        REPORT_TEST(one_of_several_processes_is_followed),
        REPORT_TEST(a_token_is_a_step_when_prompts_of_any_length_come_between),
        REPORT_TEST(a_long_job_is_judged_by_stretches),
        REPORT_TEST(a_graph_for_each_layer_makes_no_step),
        REPORT_TEST(a_graph_launch_is_a_step),
        REPORT_TEST(three_steps_are_enough_and_one_is_not),
        REPORT_TEST(a_job_without_repetition_has_no_steps),
        REPORT_TEST(no_step_spans_a_rest_of_budget_mode),
        REPORT_TEST(threads_that_step_side_by_side_are_not_mixed),
        REPORT_TEST(a_window_has_only_its_steps),
        REPORT_TEST(training_and_validation_are_different_steps),
        REPORT_TEST(the_layers_of_a_single_pass_are_no_steps),
        REPORT_TEST(what_repeats_in_one_call_of_a_model_is_no_step),
        REPORT_TEST(a_kernel_that_runs_beside_the_steps_holds_none_up),
        REPORT_TEST(warm_up_is_in_no_percentile_of_any_rank),
        REPORT_TEST(a_series_keeps_the_slowest_of_millions_and_a_fair_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
