/* Hangs, kills and faults between detail windows, where only the progress markers tell. */
#include "hooked_job.h"

/* Each has run often enough to get no markers of its own. */
static void learn_kernels(void) {
    for (int i = 0; i < 4; i++) {
        launch(0, "small", 1, 2 * US);
        launch(0, "large", 1, 80 * US);
        launch(0, "other", 1, 5 * US);
    }
    set_tracing(false);
    think(2 * MS);
}

typedef struct {
    int hangs;
    int64_t stream, suspects;
    char name[80];
    bool ended;
    char listed[1024], finished[256], unfinished[256], unknown[256], faulty[256];
} verdict;

static void append(char *list, size_t size, const char *name) {
    snprintf(list + strlen(list), size - strlen(list), "%s%s", *list ? " " : "", name);
}

static verdict end_and_read(bool well) {
    tape_content content = end_job(well);
    const tape_dict *dict = content.dict;
    verdict found = {0};
    int64_t start = 0;
    EACH_OF_KIND(event, content, HANG) {
        const tape_hang *hang = tape_get_hang(dict, event->site);
        int64_t stream = hang->stream ? tape_get_stream(dict, hang->stream)->id : NO_STREAM;
        found.hangs += event->start != start || stream != found.stream;
        start = event->start;
        found.stream = stream;
        found.suspects = hang->suspects;
        found.ended |= hang->state == TAPE_LAUNCH_FINISHED;
        snprintf(found.name, sizeof found.name, "%s", tape_get_text(dict, hang->name));
    }
    EACH_OF_KIND(event, content, LAUNCH) {
        const tape_launch *site = tape_get_launch(dict, event->site);
        const char *name = tape_get_text(dict, site->name);
        if (site->hang_suspect)
            append(found.listed, sizeof found.listed, name);
        append(site->suspect                           ? found.faulty
               : site->state == TAPE_LAUNCH_UNFINISHED ? found.unfinished
               : site->state == TAPE_LAUNCH_UNKNOWN    ? found.unknown
                                                       : found.finished,
               sizeof found.finished, name);
    }
    content_free(&content);
    return found;
}

static verdict wait_and_kill(int stream) {
    begin_wait(stream, OP_SYNC_STREAM, 0);
    think(2 * SECOND);
    return end_and_read(false);
}

TEST(one_kernel_between_two_markers_is_named) {
    learn_kernels();
    launch(0, "small", 1, 2 * US);
    think(2 * MS);
    launch(0, "large", 1, 80 * US);
    launch(0, "large", 1, FOR_EVER);
    think(2 * MS);
    launch(0, "other", 1, 5 * US);
    verdict found = wait_and_kill(0);
    assert_int_equal(found.hangs, 1);
    assert_string_equal(found.name, "large");
    assert_string_equal(found.listed, "");
    assert_string_equal(found.unknown, "large");
    assert_string_equal(found.unfinished, "large other");
    assert_string_equal(found.finished, "large other small");
}

static void hang_among_three(void) {
    learn_kernels();
    for (int i = 0; i < 3; i++) {
        launch(0, "small", 1, 2 * US);
        launch(0, "other", 1, i == 1 ? FOR_EVER : 5 * US);
        launch(0, "large", 1, 80 * US);
    }
    think(2 * SECOND);
    verdict found = end_and_read(false);
    assert_int_equal(found.hangs, 1);
    assert_string_equal(found.name, "");
    assert_int_equal(found.suspects, 3);
    assert_string_equal(found.listed, "small other large");
    assert_string_equal(found.unknown, "small other large small other large small other");
    assert_string_equal(found.unfinished, "large");
}

TEST(several_are_suspects_and_each_launch_is_written_once) {
    hang_among_three();
}

TEST(a_hang_outlives_its_recorder) {
    sim.restart_period = 1;
    sim.forgets = true;
    hang_among_three();
}

TEST(a_graph_of_one_kernel_names_it) {
    const sim_work nodes[] = {{"small", 1, .duration = 2 * US}, {"small", 1, FOR_EVER, .depth = 1}};
    learn_kernels();
    instantiate(GRAPH, nodes, 2);
    launch_all(0, OP_GRAPH, nodes, 2, GRAPH);
    launch(0, "other", 1, 5 * US);
    assert_string_equal(wait_and_kill(0).name, "small");
}

TEST(a_large_graph_gives_its_likeliest_kernels) {
    enum { KERNELS = 50 };
    static char names[KERNELS][8];
    sim_work nodes[KERNELS];
    for (uint32_t i = 0; i < KERNELS; i++) {
        snprintf(names[i], sizeof names[i], "k%u", i);
        nodes[i] = (sim_work){names[i], 1, (i + 1) * US, .depth = i};
        if (i != 3)
            launch(0, names[i], 1, nodes[i].duration);
    }
    set_tracing(false);
    nodes[3].duration = FOR_EVER;
    instantiate(GRAPH, nodes, KERNELS);
    launch_all(0, OP_GRAPH, nodes, KERNELS, GRAPH);
    verdict found = wait_and_kill(0);
    assert_int_equal(found.suspects, KERNELS);
    assert_memory_equal(found.listed, "k3 k49 k48 ", 11);
    assert_string_equal(strrchr(found.listed, ' '), " k19");
}

static void reduce_beside(int64_t backward, int64_t collective) {
    learn_kernels();
    launch(0, "large", 1, backward);
    record_event(0, 0);
    await_event(1, 0);
    launch(1, NCCL_KERNEL, 1, collective);
    record_event(1, 1);
    await_event(0, 1);
    launch(0, "small", 1, 2 * US);
}

TEST(a_stream_that_waits_for_a_stuck_collective_is_no_second_hang) {
    reduce_beside(80 * US, FOR_EVER);
    verdict found = wait_and_kill(0);
    assert_int_equal(found.hangs, 1);
    assert_int_equal(found.stream, 1);
    assert_string_equal(found.name, NCCL_KERNEL);
}

TEST(a_collective_that_waits_for_a_stuck_kernel_is_no_second_hang) {
    reduce_beside(FOR_EVER, 50 * US);
    verdict found = wait_and_kill(0);
    assert_int_equal(found.hangs, 1);
    assert_string_equal(found.name, "large");
}

TEST(a_slow_kernel_is_taken_back_and_has_its_time) {
    learn_kernels();
    launch(0, "small", 1, 2 * US);
    launch(0, "large", 1, 2 * SECOND);
    sync_stream(0);
    think(200 * MS);
    verdict found = end_and_read(true);
    assert_true(found.hangs == 1 && found.ended);
    assert_string_equal(found.listed, "");
    assert_string_equal(found.unknown, "");
}

TEST(unconfirmed_launches_of_an_idle_job_are_no_hang) {
    learn_kernels();
    launch(0, "small", 1, 2 * US);
    launch(0, "large", 1, 80 * US);
    sim.streams[0].last_launch = FOR_EVER; /* so that it is never polled */
    think(3 * SECOND);
    verdict found = end_and_read(false);
    assert_int_equal(found.hangs, 0);
    assert_string_equal(found.unknown, "small large");
}

TEST(a_wait_for_the_device_blames_only_its_busy_stream) {
    learn_kernels();
    launch(1, "small", 1, 2 * US);
    sim.streams[1].last_launch = FOR_EVER;
    launch(0, "large", 1, FOR_EVER);
    begin_wait(NO_STREAM, OP_SYNC_DEVICE, 0);
    think(2 * SECOND);
    verdict found = end_and_read(false);
    assert_int_equal(found.hangs, 1);
    assert_string_equal(found.name, "large");
}

TEST(a_wait_names_the_kernel_of_a_stream_that_cannot_be_polled) {
    learn_kernels();
    launch(0, "large", 1, FOR_EVER);
    sim.streams[0].last_launch = FOR_EVER;
    assert_string_equal(wait_and_kill(0).name, "large");
}

TEST(a_long_wait_for_work_that_moves_is_no_hang) {
    learn_kernels();
    for (int i = 0; i < 20; i++) {
        launch(0, "large", 1, 200 * MS);
        think(2 * MS);
    }
    sync_device();
    assert_int_equal(end_and_read(true).hangs, 0);
}

TEST(markers_narrow_the_suspects_of_a_fault) {
    learn_kernels();
    launch(0, "small", 1, 2 * US);
    think(2 * MS);
    launch(0, "large", 1, FOR_EVER);
    launch(0, "small", 1, 2 * US);
    think(2 * MS);
    launch(0, "other", 1, 5 * US);
    begin_wait(0, OP_SYNC_STREAM, 0);
    log_return(700, "CUDA_ERROR_ILLEGAL_ADDRESS");
    think(3 * SECOND);
    verdict found = end_and_read(false);
    assert_string_equal(found.faulty, "large small");
    assert_string_equal(found.unfinished, "other");
    assert_int_equal(found.hangs, 0);
}

static void call_all_reduce(int64_t sequence, collective_stage stage) {
    WRITE(CALLER, COLLECTIVE, name_of("AllReduce"), collective_record, .communicator = 9, 256,
          sequence, .datatype = name_of("ncclFloat32"), .size = 2, .peer = -1,
          .group = 1 + (uint32_t)sequence, stage);
}

static void follow_collectives(collective_stage stage) {
    enum { CALLS = 12 };
    learn_kernels();
    call_all_reduce(0, COLLECTIVE_JOINED);
    for (int64_t i = 0; i < CALLS; i++) {
        sim.samples_all = i % 4 == 1;
        if (stage == COLLECTIVE_CALLED)
            call_all_reduce(i, stage);
        launch(1, NCCL_KERNEL, 1, i == CALLS - 2 ? FOR_EVER : (1 + i) * MS);
        if (stage == COLLECTIVE_LAUNCHED)
            call_all_reduce(i, stage);
        think(30 * MS);
    }
    think(500 * MS);
    tape_content content = end_job(false);
    int64_t written = 0, standings = 0;
    EACH_OF_KIND(event, content, COLLECTIVE) {
        const tape_collective *site = tape_get_collective(content.dict, event->site);
        bool sampled = (event->value % 4 == 1 || event->value == 2) && event->value < CALLS - 2;
        assert_int_equal(tape_get_stream(content.dict, site->stream)->id, 1);
        assert_int_equal(site->timed, sampled);
        if (sampled)
            assert_true(llabs(event->end - event->start - (1 + event->value) * MS) < 5 * US);
        written += 1 << event->value;
    }
    EACH_OF_KIND(event, content, STANDING) {
        const tape_standing *site = tape_get_standing(content.dict, event->site);
        if (!site->collective)
            continue;
        assert_int_equal(site->state == TAPE_LAUNCH_UNFINISHED, event->value >= CALLS - 2);
        assert_int_not_equal(site->state, TAPE_LAUNCH_UNKNOWN);
        standings += 1 << event->value;
    }
    assert_int_equal(written, (1 << CALLS) - 1);
    assert_int_equal(standings, written);
    content_free(&content);
}

TEST(collectives_have_a_standing_and_only_sampled_ones_a_time) {
    follow_collectives(COLLECTIVE_CALLED);
}

TEST(collectives_that_are_told_after_their_launch_are_joined_too) {
    follow_collectives(COLLECTIVE_LAUNCHED);
}

TEST(untraced_collectives_outlive_the_writers_dictionary) {
    sim.restart_period = 1;
    follow_collectives(COLLECTIVE_CALLED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOB_TEST(one_kernel_between_two_markers_is_named),
        JOB_TEST(several_are_suspects_and_each_launch_is_written_once),
        JOB_TEST(a_hang_outlives_its_recorder),
        JOB_TEST(a_graph_of_one_kernel_names_it),
        JOB_TEST(a_large_graph_gives_its_likeliest_kernels),
        JOB_TEST(a_stream_that_waits_for_a_stuck_collective_is_no_second_hang),
        JOB_TEST(a_collective_that_waits_for_a_stuck_kernel_is_no_second_hang),
        JOB_TEST(a_slow_kernel_is_taken_back_and_has_its_time),
        JOB_TEST(unconfirmed_launches_of_an_idle_job_are_no_hang),
        JOB_TEST(a_wait_for_the_device_blames_only_its_busy_stream),
        JOB_TEST(a_wait_names_the_kernel_of_a_stream_that_cannot_be_polled),
        JOB_TEST(a_long_wait_for_work_that_moves_is_no_hang),
        JOB_TEST(markers_narrow_the_suspects_of_a_fault),
        JOB_TEST(collectives_have_a_standing_and_only_sampled_ones_a_time),
        JOB_TEST(collectives_that_are_told_after_their_launch_are_joined_too),
        JOB_TEST(untraced_collectives_outlive_the_writers_dictionary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
