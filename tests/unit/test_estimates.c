/* The timeline between detail windows, against the true times of simulated jobs. */
#include "hooked_job.h"

typedef struct {
    int64_t estimated, sampled, untimed, traced;
    double total_error; /* of all untraced work's time, as a fraction */
    double run_error;   /* the mean of each one's, weighted by its time */
    double start_error; /* the mean, in nanoseconds */
} accuracy;

static int by_launch(const void *left, const void *right) {
    const tape_event *one = left, *other = right;
    return one->value != other->value ? COMPARE(one->value, other->value)
                                      : COMPARE(one->start, other->start);
}

static const char *name_at(const tape_dict *dict, tape_ref site) {
    tape_kind kind = tape_kind_of(dict, site);
    return kind == TAPE_COPY
               ? "copy"
               : tape_get_text(dict, kind == TAPE_KERNEL ? tape_get_kernel(dict, site)->name
                                                         : tape_get_launch(dict, site)->name);
}

/* Every launch must be in the tape exactly once. The errors are those of launches from `from` on.
 */
static accuracy judge(tape_content *content, int64_t from) {
    const tape_dict *dict = content->dict;
    event_list runs = {0};
    map surplus = {0};
    LIST_EACH(event, content->segments) {
        tape_kind kind = tape_kind_of(dict, event->site);
        if (kind == TAPE_LAUNCH && tape_get_launch(dict, event->site)->state != TAPE_LAUNCH_TIMED)
            *LIST_PUSH(runs) = (tape_event){event->start, event->start, event->start, event->site};
        else if (tape_is_work(kind))
            *LIST_PUSH(runs) = *event;
    }
    assert_int_equal(runs.count, sim.truth.count);
    LIST_SORT(runs, by_launch);
    accuracy found = {0};
    double true_ns = 0, judged = 0;
    for (size_t i = 0; i < runs.count; i++) {
        const tape_event *run = &runs.items[i];
        const true_run *truth = &sim.truth.items[i];
        assert_int_equal(run->value, truth->launched);
        assert_true(run->start >= run->value);
        /* Parallel nodes of a graph come in any order. */
        uint64_t seen = hash_text(name_at(dict, run->site)),
                 real = hash_text(truth->work.name ? truth->work.name : "copy");
        map_put(&surplus, 1, (map_get(&surplus, 1) | 1) + 2 * (seen - real));
        tape_kind kind = tape_kind_of(dict, run->site);
        int64_t timing = kind == TAPE_KERNEL ? tape_get_kernel(dict, run->site)->estimated
                         : kind == TAPE_COPY ? tape_get_copy(dict, run->site)->estimated
                                             : -1;
        found.untimed += timing < 0;
        found.traced += timing == TAPE_TRACED;
        found.sampled += timing == TAPE_SAMPLED;
        found.estimated += timing > TAPE_TRACED;
        if (timing <= TAPE_TRACED || truth->launched < from)
            continue;
        double error = (double)(run->end - run->start - truth->work.duration);
        true_ns += (double)truth->work.duration;
        found.total_error += error;
        found.run_error += fabs(error);
        found.start_error += fabs((double)(run->start - truth->start));
        judged++;
    }
    assert_int_equal(map_get(&surplus, 1), 1);
    found.total_error = fabs(found.total_error) / true_ns;
    found.run_error /= true_ns;
    found.start_error /= judged;
    LIST_FREE(runs);
    map_free(&surplus);
    return found;
}

static accuracy end_and_judge(int64_t from) {
    tape_content content = end_job(true);
    accuracy found = judge(&content, from);
    content_free(&content);
    return found;
}

static int64_t about(double duration) {
    return (int64_t)(duration * (0.98 + (double)up_to(400) / 10000));
}

enum { LAYERS = 12, STEP_LAUNCHES = 5 * LAYERS + 3 };

/* One kernel and grid serves two matrix products. */
static void model_step(double scale, double gemm_scale, int64_t host_time) {
    static const char *const names[] = {"norm", "gemm", "gelu", "gemm", "add"};
    const double usual[] = {3000, 20000 * gemm_scale, 5000, 60000 * gemm_scale, 2000};
    launch(0, "embed", 64, about(4000 * scale));
    for (int i = 0; i < 5 * LAYERS; i++) {
        think(host_time);
        launch(0, names[i % 5], 256, about(usual[i % 5] * scale));
    }
    launch(0, "head", 512, about(90000 * scale));
    launch(0, "loss", 1, about(2500 * scale));
}

static void train(int steps, double scale, double gemm_scale, int64_t host_time) {
    for (int step = 0; step < steps; step++) {
        model_step(scale, gemm_scale, host_time);
        read_back(0, 4);
        think(200 * US);
    }
}

static void warm_up(double scale, int64_t host_time) {
    train(3, scale, 1, host_time);
    set_tracing(false);
}

TEST(a_launch_bound_job_has_its_true_timeline) {
    warm_up(0.2, 30 * US);
    train(300, 0.2, 1, 30 * US);
    assert_int_equal(sim.shared->step_launches, STEP_LAUNCHES + 1);
    assert_false(sim.shared->needs_window);
    accuracy found = end_and_judge(0);
    assert_int_equal(found.estimated, 300 * (STEP_LAUNCHES + 1));
    assert_true(found.total_error < 0.01 && found.run_error < 0.03 && found.start_error < 2 * US);
}

TEST(a_gpu_bound_job_has_its_true_timeline) {
    warm_up(3, 0);
    train(300, 3, 1, 0);
    assert_false(sim.shared->needs_window);
    accuracy found = end_and_judge(0);
    assert_true(found.total_error < 0.01 && found.run_error < 0.03 && found.start_error < 20 * US);
}

TEST(a_gpu_that_leaves_no_gaps_keeps_its_durations) {
    sim.has_no_queue_gaps = true;
    warm_up(0.5, 0);
    train(300, 0.5, 1, 0);
    assert_true(end_and_judge(0).total_error < 0.01);
}

TEST(an_estimated_site_is_the_traced_one) {
    warm_up(1, 0);
    train(1, 1, 1, 0);
    tape_content content = end_job(true);
    size_t entries = tape_dict_count(content.dict), checked = 0;
    LIST_EACH(event, content.segments) {
        tape_kind kind = tape_kind_of(content.dict, event->site);
        if (!tape_is_work(kind))
            continue;
        int64_t fields[TAPE_MAX_FIELDS], *estimated = &fields[tape_kinds[kind].field_count - 1];
        memcpy(fields, tape_fields(content.dict, event->site),
               (size_t)(estimated + 1 - fields) * 8);
        checked += *estimated != 0;
        *estimated = 0;
        assert_true(tape_put(content.dict, kind, fields) < entries);
    }
    assert_int_equal(checked, STEP_LAUNCHES + 1);
    content_free(&content);
}

static void run_ahead(double scale) {
    warm_up(5, 0);
    for (int step = 0; step < 300; step++)
        model_step(5 * scale, 1, 0);
    sync_device();
    accuracy found = end_and_judge(0);
    /* Gaps take a part of the change, and only markers tell where the GPU is. */
    assert_true(found.total_error < 0.015 && found.start_error < 2 * (double)sim.marker_period);
}

TEST(a_host_far_ahead_of_a_slower_gpu) {
    run_ahead(1.25);
}

TEST(a_host_far_ahead_of_a_faster_gpu) {
    run_ahead(0.8);
}

TEST(a_kernel_that_turns_slower_calls_for_a_window_and_is_then_followed) {
    warm_up(3, 0);
    train(100, 3, 1, 0);
    assert_false(sim.shared->needs_window);
    int64_t slower_from = sim.now;
    train(100, 3, 1.3, 0);
    assert_true(sim.shared->needs_window);
    set_tracing(true);
    train(2, 3, 1.3, 0);
    set_tracing(false);
    int64_t window = sim.now;
    think(200 * MS);
    sim.shared->needs_window = false;
    train(200, 3, 1.3, 0);
    assert_false(sim.shared->needs_window);
    tape_content content = end_job(true);
    assert_true(judge(&content, slower_from).total_error < 0.01);
    assert_true(judge(&content, window).run_error < 0.03);
    content_free(&content);
}

TEST(samples_of_a_launch_bound_job_call_for_a_window_when_a_kernel_turns_slower) {
    warm_up(1, 100 * US);
    train(600, 1, 1, 100 * US);
    assert_false(sim.shared->needs_window);
    train(600, 1, 1.3, 100 * US);
    assert_true(sim.shared->needs_window);
    end_and_judge(0);
}

TEST(a_thread_that_wakes_late_stretches_no_kernel) {
    warm_up(1, 0);
    for (int step = 0; step < 200; step++) {
        model_step(1, 1, 0);
        begin_wait(0, OP_SYNC_STREAM, 0);
        end_wait(sim.streams[0].free_at + (step % 7 == 3 ? 8 * MS : 0));
    }
    assert_true(end_and_judge(0).total_error < 0.03);
}

/* The host has other work before it waits, and the call is slow by itself. */
static void wait_slowly(int64_t host_time, bool waits_in_window) {
    for (int step = 0; step < 600; step++) {
        set_tracing(step < 6);
        model_step(0.2, 1, 30 * US);
        think(host_time);
        if (sim.tracing && !waits_in_window)
            continue;
        begin_wait(NO_STREAM, OP_SYNC_DEVICE, 0);
        end_wait(larger(sim.now, device_free_at()) + 20 * US +
                 up_to(up_to(9) ? 20 * US : 140 * US));
    }
    assert_false(sim.shared->needs_window);
    accuracy found = end_and_judge(0);
    assert_true(found.total_error < 0.01 && found.run_error < 0.03);
}

TEST(a_slow_wait_for_finished_work_stretches_no_kernel) {
    wait_slowly(700 * US, false);
}

TEST(a_slow_wait_right_after_a_short_kernel_stretches_no_kernel) {
    wait_slowly(0, true);
}

TEST(a_short_kernel_that_keeps_overrunning_calls_for_a_window) {
    for (int step = 0; step < 400; step++) {
        set_tracing(step < 10);
        launch(0, "solve", 64, step < 200 ? 50 * US : 900 * US);
        sync_stream(0);
        think(MS);
        assert_true(step >= 200 || !sim.shared->needs_window);
    }
    assert_true(sim.shared->needs_window);
    end_and_judge(0);
}

TEST(the_turns_of_other_processes_stretch_no_kernel) {
    for (int step = 0; step < 300; step++) {
        set_tracing(step < 8);
        sim.streams[0].free_at = sim.now + 2 * MS + up_to(30 * MS);
        train(1, 1, 1, 0);
    }
    assert_false(sim.shared->needs_window);
    accuracy found = end_and_judge(0);
    assert_true(found.total_error < 0.01 && found.run_error < 0.03);
}

TEST(a_sample_of_a_new_kernel_includes_no_turn_of_another_process) {
    for (int step = 0; step < 100; step++) {
        set_tracing(step < 8);
        sim.streams[0].free_at = sim.now + 5 * MS;
        train(1, 1, 1, 0);
        if (step > 8) /* one run is interrupted */
            launch(0, "new", 1, step == 10 ? 5 * MS : 20 * US);
        sync_stream(0);
    }
    tape_content content = end_job(true);
    EACH_OF_KIND(kernel, content, KERNEL) {
        assert_true(kernel->end - kernel->start < 200 * US);
    }
    content_free(&content);
}

TEST(one_long_run_of_a_short_kernel_has_its_length) {
    warm_up(1, 0);
    train(5, 1, 1, 0);
    launch(0, "head", 512, 700 * MS);
    sync_stream(0);
    train(5, 1, 1, 0);
    accuracy found = end_and_judge(0);
    assert_true(found.total_error < 0.01 && found.run_error < 0.02);
}

static void pipeline_step(double side_scale) {
    sim.thread = 1;
    launch(1, "decode", 100, about(400000 * side_scale));
    record_event(1, 0);
    sim.thread = 0;
    launch(0, "prepare", 100, about(50000));
    await_event(0, 0);
    launch(0, "consume", 100, about(200000));
    record_event(0, 1);
    launch(2, "aside", 100, about(30000));
    if (up_to(1))
        sync_event(1);
    else
        sync_device();
}

TEST(streams_wait_for_each_others_events) {
    for (int step = 0; step < 500; step++) {
        set_tracing(step < 4);
        pipeline_step(1);
    }
    tape_content content = end_job(true);
    accuracy found = judge(&content, 0);
    assert_true(found.run_error < 0.025 && found.start_error < 5 * US);
    int64_t orders[TAPE_HOST_FUNCTION + 1] = {0};
    EACH_OF_KIND(order, content, ORDER) {
        orders[tape_get_order(content.dict, order->site)->order] += order->value;
    }
    assert_int_equal(orders[TAPE_EVENT_RECORD], 500 * (1 + 2));
    assert_int_equal(orders[TAPE_EVENT_WAIT], 500);
    content_free(&content);
}

TEST(a_change_on_an_awaited_stream_is_fitted) {
    for (int step = 0; step < 600; step++) {
        set_tracing(step < 4);
        pipeline_step(step < 4 ? 1 : step < 300 ? 1.5 : 0.5);
    }
    accuracy found = end_and_judge(0);
    assert_true(found.total_error < 0.02 && found.start_error < 50 * US);
}

TEST(samples_stand_in_for_windows) {
    set_tracing(false);
    train(200, 3, 1, 0);
    assert_true(sim.shared->needs_window);
    accuracy found = end_and_judge(0);
    assert_int_equal(found.untimed, 0);
    assert_true(found.sampled > 10 && found.total_error < 0.03);
}

TEST(a_launch_with_no_basis_is_counted_without_a_time) {
    warm_up(1, 0);
    launch(0, "once", 1, 50 * US);
    train(300, 1, 1, 0);
    tape_content content = end_job(true);
    assert_int_equal(judge(&content, 0).untimed, 1);
    EACH_OF_KIND(event, content, LAUNCH) {
        const tape_launch *site = tape_get_launch(content.dict, event->site);
        assert_true(site->untraced && !site->last && site->state == TAPE_LAUNCH_FINISHED);
    }
    content_free(&content);
}

TEST(a_copy_that_was_never_traced_does_not_pass_for_pinned) {
    warm_up(1, 0);
    read_back(0, 1 << 20);
    tape_content content = end_job(true);
    int64_t unknown_bytes = 0;
    EACH_OF_KIND(event, content, COPY) {
        const tape_copy *copy = tape_get_copy(content.dict, event->site);
        unknown_bytes += copy->pageable == TAPE_MAYBE_PAGEABLE ? copy->bytes : 0;
    }
    assert_int_equal(unknown_bytes, 1 << 20);
    content_free(&content);
}

TEST(a_launch_that_was_fitted_before_its_kernels_sample_came_has_a_time) {
    set_tracing(false);
    run_until(sim.next_pass - MS); /* the next look comes after that */
    for (int i = 0; i < 10; i++)
        launch(0, "new", 1, 50 * US);
    sync_stream(0);
    think(SECOND);
    accuracy found = end_and_judge(0);
    assert_int_equal(found.untimed, 0);
    assert_true(found.run_error < 0.1);
}

TEST(new_sizes_are_scaled) {
    for (int step = 0; step < 3000; step++) {
        set_tracing(step < 30);
        uint32_t grid = 200 + (uint32_t)up_to(20000);
        launch(0, "scale", grid, 1200 + 4 * grid);
        think(100 * US);
    }
    accuracy found = end_and_judge(0);
    assert_true(found.untimed == 0 && found.run_error < 0.05);
}

TEST(a_failed_launch_counts_as_nothing) {
    warm_up(1, 0);
    log_call(0, OP_KERNEL, "head", "cuLaunchKernel", 0, (launch_shape){0});
    log_return(1, NULL);
    train(1, 1, 1, 0);
    assert_int_equal(end_and_judge(0).untimed, 0);
}

enum { NODES = 60 };

/* Each third level has two nodes side by side. */
static void make_nodes(sim_work nodes[NODES]) {
    static const char *const names[] = {"norm", "gemv", "left", "right"};
    for (uint32_t i = 0; i < NODES; i++)
        nodes[i] = (sim_work){names[i % 4], 32, 1500 + up_to(6000), i - (i + 1) / 4, false};
}

static void decode(const sim_work nodes[NODES], int steps) {
    for (int step = 0; step < steps; step++) {
        launch_all(0, OP_GRAPH, nodes, NODES, GRAPH);
        read_back(0, 8);
        think(20 * US);
    }
}

static void replay_graph(bool described) {
    sim_work nodes[NODES];
    make_nodes(nodes);
    if (described)
        instantiate(GRAPH, nodes, NODES);
    decode(nodes, 3);
    set_tracing(false);
    decode(nodes, 1500);
    assert_int_equal(sim.shared->step_launches, 2);
    assert_false(sim.shared->needs_window);
    accuracy found = end_and_judge(0);
    assert_int_equal(found.estimated, 1500 * (NODES + 1));
    assert_true(found.total_error < 0.01 && found.start_error < 3 * US);
}

TEST(a_graph_runs_as_it_did_when_traced_but_for_the_gaps) {
    replay_graph(true);
}

TEST(a_graph_without_a_description_is_learned) {
    replay_graph(false);
}

TEST(a_copy_that_the_driver_runs_as_a_kernel_is_counted_as_that) {
    sim_work nodes[] = {
        {NULL, 64, .duration = US}, {"gemv", 32, 4 * US, .depth = 1}, {NULL, 64, US, .depth = 2}};
    instantiate(GRAPH, nodes, COUNT_OF(nodes));
    nodes[0].name = "memcpy32_post";
    for (int step = 0; step < 100; step++) {
        set_tracing(step < 40);
        launch_all(0, OP_GRAPH, nodes, COUNT_OF(nodes), GRAPH);
    }
    assert_int_equal(end_and_judge(0).estimated, 60 * COUNT_OF(nodes));
}

TEST(a_copy_stays_one_when_a_later_window_shows_it_as_a_kernel) {
    sim_work nodes[] = {
        {NULL, 64, .duration = US}, {"gemv", 32, 4 * US, .depth = 1}, {NULL, 64, US, .depth = 2}};
    instantiate(GRAPH, nodes, COUNT_OF(nodes));
    for (int step = 0; step < 200; step++) {
        set_tracing(step % 100 < 40);
        nodes[0].name = nodes[2].name = step < 100 ? NULL : "memcpy128";
        launch_all(0, OP_GRAPH, nodes, COUNT_OF(nodes), GRAPH);
    }
    tape_content content = end_job(true);
    size_t copies = 0, kernels = 0;
    LIST_EACH(event, content.segments) {
        tape_kind kind = tape_kind_of(content.dict, event->site);
        copies += kind == TAPE_COPY && tape_get_copy(content.dict, event->site)->bytes == 64;
        kernels += kind == TAPE_KERNEL;
    }
    content_free(&content);
    assert_int_equal(copies, 400);
    assert_int_equal(kernels, 200);
}

TEST(a_description_that_was_cut_short_is_not_believed) {
    sim_work nodes[NODES];
    make_nodes(nodes);
    instantiate(GRAPH, nodes, NODES / 2);
    WRITE(CALLER, CUT, 0, record, 0);
    WRITE(CALLER, RESYNC, 0, resync_record, .ended = 0);
    decode(nodes, 2);
    set_tracing(false);
    decode(nodes, 10);
    assert_int_equal(end_and_judge(0).estimated, 10 * (NODES + 1));
}

static void update_graphs(void) {
    sim_work nodes[NODES];
    make_nodes(nodes);
    instantiate(GRAPH, nodes, NODES);
    decode(nodes, 3);
    set_tracing(false);
    for (int step = 0; step < 2000; step++) {
        size_t at = (size_t)up_to(NODES - 1);
        sim.thread = step % 2;
        if (step % 3) {
            nodes[at].disabled = !nodes[at].disabled;
            change_graph(GRAPH, nodes[at].disabled ? GRAPH_DISABLE : GRAPH_ENABLE, nodes, at);
        } else {
            nodes[at].name = nodes[up_to(NODES - 1)].name;
            change_graph(GRAPH, GRAPH_CHANGE, nodes, at);
        }
        think(US);
        sim.thread = 0;
        launch_all(0, OP_GRAPH, nodes, NODES, GRAPH);
    }
    change_graph(GRAPH, GRAPH_DESTROY, nodes, 0);
    sync_device();
    assert_int_equal(end_and_judge(0).untimed, 0);
}

TEST(a_queued_graph_launch_keeps_the_nodes_that_it_had) {
    update_graphs();
}

TEST(graphs_outlive_the_writers_dictionary) {
    sim.restart_period = 1;
    update_graphs();
}

TEST(a_node_keeps_its_scopes_when_its_handle_is_used_again) {
    const sim_work node = {"norm", 1, .duration = 2 * US};
    launch(0, node.name, 1, node.duration);
    set_tracing(false);
    for (uint64_t graph = 1; graph <= 2; graph++) {
        WRITE(CALLER, PUSH, name_of(graph == 1 ? "first" : "second"), record, 0);
        WRITE(CALLER, NODE, 0, node_record, .id = 0x100);
        WRITE(CALLER, POP, STACK_API, record, 0);
        instantiate(graph, &node, 1);
    }
    for (uint64_t graph = 1; graph <= 2; graph++)
        launch_all(0, OP_GRAPH, &node, 1, graph);
    tape_content content = end_job(true);
    char scopes[64] = "", *end = scopes;
    EACH_OF_KIND(kernel, content, KERNEL) {
        int64_t path = tape_get_kernel(content.dict, kernel->site)->path;
        end = stpcpy(end, tape_get_text(content.dict, tape_get_path(content.dict, path)->name));
    }
    assert_string_equal(scopes, "firstsecond");
    content_free(&content);
}

static accuracy train_through_restarts(bool forgets) {
    sim.restart_period = forgets ? 300 * MS : 1;
    sim.forgets = forgets;
    for (int step = 0; step < 300; step++) {
        set_tracing(step % 100 < 3);
        train(1, 3, 1, 0);
        pipeline_step(1);
    }
    return end_and_judge(0);
}

TEST(what_was_learned_outlives_the_writers_dictionary) {
    accuracy found = train_through_restarts(false);
    assert_true(found.untimed == 0 && found.total_error < 0.01 && found.start_error < 20 * US);
}

TEST(a_recorder_that_takes_over_loses_and_doubles_no_launch) {
    assert_true(train_through_restarts(true).untimed > 0);
}

TEST(finished_work_whose_timing_never_came_gets_an_estimate) {
    train(3, 1, 1, 0);
    look();
    sim.loses_timings = true;
    train(2, 1, 1, 0);
    sync_stream(0);
    accuracy found = end_and_judge(0);
    assert_int_equal(found.estimated, 2 * (STEP_LAUNCHES + 1));
    assert_true(found.total_error < 0.02 && found.start_error < 50 * US);
}

TEST(ever_new_shapes_graphs_and_events_take_bounded_room) {
    enum { ROUNDS = 80000 };
    const sim_work node = {"norm", 1, .duration = US};
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        set_tracing(round % 1000 < 500);
        launch(0, "norm", round, US);
        log_call(0, OP_EVENT_RECORD, NULL, "cuEventRecord", 0, (launch_shape){.handle = round});
        log_call((int)round, OP_EVENT_WAIT, NULL, "cuStreamWaitEvent", 0,
                 (launch_shape){.handle = round});
        instantiate(round, &node, 1);
        think(20 * US);
    }
    think(200 * MS);
    const launch_log *log = &sim.rec.processes.items[0]->log;
    const durations *known = &log->model->known;
    assert_true(known->current.learned.count + known->older.learned.count < ROUNDS);
    assert_true(log->model->graphs.by_handle.count < ROUNDS / 2);
    assert_true(log->queues.count < ROUNDS / 100);
    assert_int_equal(log->event_queues.count + log->sampled.count, 0);
    assert_int_equal(end_and_judge(0).untimed, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOB_TEST(a_launch_bound_job_has_its_true_timeline),
        JOB_TEST(a_gpu_bound_job_has_its_true_timeline),
        JOB_TEST(a_gpu_that_leaves_no_gaps_keeps_its_durations),
        JOB_TEST(an_estimated_site_is_the_traced_one),
        JOB_TEST(a_host_far_ahead_of_a_slower_gpu),
        JOB_TEST(a_host_far_ahead_of_a_faster_gpu),
        JOB_TEST(a_kernel_that_turns_slower_calls_for_a_window_and_is_then_followed),
        JOB_TEST(samples_of_a_launch_bound_job_call_for_a_window_when_a_kernel_turns_slower),
        JOB_TEST(a_thread_that_wakes_late_stretches_no_kernel),
        JOB_TEST(a_slow_wait_for_finished_work_stretches_no_kernel),
        JOB_TEST(a_slow_wait_right_after_a_short_kernel_stretches_no_kernel),
        JOB_TEST(a_short_kernel_that_keeps_overrunning_calls_for_a_window),
        JOB_TEST(the_turns_of_other_processes_stretch_no_kernel),
        JOB_TEST(a_sample_of_a_new_kernel_includes_no_turn_of_another_process),
        JOB_TEST(one_long_run_of_a_short_kernel_has_its_length),
        JOB_TEST(streams_wait_for_each_others_events),
        JOB_TEST(a_change_on_an_awaited_stream_is_fitted),
        JOB_TEST(samples_stand_in_for_windows),
        JOB_TEST(a_launch_with_no_basis_is_counted_without_a_time),
        JOB_TEST(a_copy_that_was_never_traced_does_not_pass_for_pinned),
        JOB_TEST(a_launch_that_was_fitted_before_its_kernels_sample_came_has_a_time),
        JOB_TEST(new_sizes_are_scaled),
        JOB_TEST(a_failed_launch_counts_as_nothing),
        JOB_TEST(a_graph_runs_as_it_did_when_traced_but_for_the_gaps),
        JOB_TEST(a_graph_without_a_description_is_learned),
        JOB_TEST(a_copy_that_the_driver_runs_as_a_kernel_is_counted_as_that),
        JOB_TEST(a_copy_stays_one_when_a_later_window_shows_it_as_a_kernel),
        JOB_TEST(a_description_that_was_cut_short_is_not_believed),
        JOB_TEST(a_queued_graph_launch_keeps_the_nodes_that_it_had),
        JOB_TEST(graphs_outlive_the_writers_dictionary),
        JOB_TEST(a_node_keeps_its_scopes_when_its_handle_is_used_again),
        JOB_TEST(what_was_learned_outlives_the_writers_dictionary),
        JOB_TEST(a_recorder_that_takes_over_loses_and_doubles_no_launch),
        JOB_TEST(finished_work_whose_timing_never_came_gets_an_estimate),
        JOB_TEST(ever_new_shapes_graphs_and_events_take_bounded_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
