#include "base/system_readings.h"
#include "monitor_capture.h"
#include "recorder/monitor/queue.h"
#include "recorder/monitor/schedule.h"
#include <unistd.h>

#define NO_GPU ",gpu=off,gpu-memory=off"
#define TEST(name) static void name(__attribute__((unused)) void **state)

static int count(tape_metric_id metric, int pid) {
    return readings(metric, "", pid).count;
}

TEST(periods_are_parsed_in_order) {
    monitor_periods periods = monitor_periods_default();
    failure why;
    assert_true(monitor_periods_parse("gpu=50ms,cpu=off", &periods, &why));
    assert_int_equal(periods.ns[MONITOR_GPU], 50 * MILLISECOND);
    assert_int_equal(periods.ns[MONITOR_CPU], 0);
    assert_int_equal(periods.ns[MONITOR_MEMORY], 100 * MILLISECOND);
    assert_int_equal(periods.ns[MONITOR_CORES], SECOND);
    assert_true(monitor_periods_parse("off,process-memory=2s", &periods, &why));
    for (int id = 0; id < MONITOR_COUNT; id++)
        assert_int_equal(periods.ns[id], id == MONITOR_PROCESS_MEMORY ? 2 * SECOND : 0);
}

TEST(bad_periods_name_the_cause_and_change_nothing) {
    char long_list[600] = "";
    memset(long_list, '1', sizeof long_list - 1);
    const char *const cases[][2] = {{"1s,fan=1s", "'fan' is not a monitor"},
                                    {"gpu=fast", "'fast' is not a duration"},
                                    {"gpu=10us", "under 1ms"},
                                    {"0", "say off"},
                                    {"-1s", "not a duration"},
                                    {"1s,", "not a duration"},
                                    {"", "not a duration"},
                                    {long_list, "over 511 bytes"}};
    const monitor_periods defaults = monitor_periods_default();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        monitor_periods periods = defaults;
        failure why;
        assert_false(monitor_periods_parse(cases[i][0], &periods, &why));
        assert_non_null(strstr(why.text, cases[i][1]));
        assert_memory_equal(&periods, &defaults, sizeof periods);
    }
}

TEST(each_monitor_keeps_its_own_period_and_never_bursts) {
    monitor_periods periods = monitor_periods_default();
    schedule plan = schedule_new(&periods, MONITOR_BIT(MONITOR_CPU) | MONITOR_BIT(MONITOR_CORES));
    int taken[MONITOR_COUNT] = {0};
    for (int64_t now = SECOND; now < 11 * SECOND; now = schedule_next(&plan) + MILLISECOND) {
        monitor_set due = schedule_take(&plan, now);
        for (int id = 0; id < MONITOR_COUNT; id++)
            taken[id] += !!(due & MONITOR_BIT(id));
    }
    assert_int_equal(taken[MONITOR_CPU], 100);
    assert_int_equal(taken[MONITOR_CORES], 10);
    assert_int_equal(taken[MONITOR_MEMORY], 0);
    assert_true(schedule_take(&plan, 60 * SECOND));
    assert_int_equal(schedule_next(&plan), 60 * SECOND + 100 * MILLISECOND);
}

TEST(rapid_activations_are_spaced) {
    monitor_periods periods = monitor_periods_default();
    schedule plan = schedule_new(&periods, MONITOR_BIT(MONITOR_CORES));
    int taken = 0;
    for (int64_t now = SECOND; now < 2 * SECOND; now += MILLISECOND) {
        schedule_set_active(&plan, true);
        schedule_set_active(&plan, false);
        taken += schedule_take(&plan, now) != 0;
    }
    assert_int_equal(taken, 20);
    assert_true(schedule_take(&plan, 3 * SECOND));
    assert_int_equal(schedule_next(&plan), NEVER);
}

TEST(the_shortest_job_has_readings) {
    start("1h" NO_GPU);
    monitors_watch(running, getpid());
    monitors_watch(running, getpid());
    monitors_watch(running, UNRECORDED_PID);
    collect();
    assert_int_equal(count(METRIC_MEMORY_TOTAL, 0), 1);
    assert_int_equal(count(METRIC_PROCESS_RESIDENT, getpid()), 1);
    assert_int_equal(count(METRIC_PROCESS_SHARED, getpid()), 1);
    assert_int_equal(count(METRIC_PROCESS_RESIDENT, 0), 0);
    assert_int_equal(count(METRIC_CPU_USE, 0), 0);

    sleep_ns(50 * MILLISECOND);
    monitors_finish(running, 0);
    collect();
    assert_int_equal(count(METRIC_PROCESS_CPU_USE, getpid()), 1);
    assert_int_equal(notes(""), 0);
}

TEST(a_busy_process_shows_until_it_is_unwatched) {
    start("20ms" NO_GPU);
    monitors_watch(running, getpid());
    for (int64_t end = now_ns() + PATIENCE;
         readings(METRIC_PROCESS_CPU_USE, "", getpid()).highest < 10; collect()) /* it spins */
        assert_true(now_ns() < end);
    monitors_unwatch(running, getpid());
    collect();
    assert_in_range(readings(METRIC_PROCESS_CPU_USE, "", getpid()).highest, 10, 2000);
    int before = count(METRIC_PROCESS_RESIDENT, getpid());
    int rounds = count(METRIC_MEMORY_FREE, 0);
    COLLECT_UNTIL(count(METRIC_MEMORY_FREE, 0) > rounds + 2);
    assert_int_equal(count(METRIC_PROCESS_RESIDENT, getpid()), before);
}

TEST(inactive_monitors_rest_and_the_shortest_activation_is_read) {
    start("off,memory=1ms");
    monitors_set_active(running, false);
    collect();
    int before = count(METRIC_MEMORY_FREE, 0);
    sleep_ns(30 * MILLISECOND);
    monitors_finish(running, 0);
    collect();
    assert_int_equal(count(METRIC_MEMORY_FREE, 0), before);
    monitors_set_active(running, true);
    monitors_set_active(running, false);
    COLLECT_UNTIL(count(METRIC_MEMORY_FREE, 0) > before);
}

TEST(monitors_that_are_off_say_nothing) {
    start("off");
    monitors_watch(running, getpid());
    monitors_finish(running, PATIENCE);
    collect();
    assert_int_equal(captured.events.count, 0);
}

TEST(overflow_is_counted) {
    reading_queue queue;
    queue_init(&queue);
    for (int i = 0; i < QUEUE_MAX_READINGS + 7; i++)
        queue_add(&queue, (reading){.time = i, .value = 1, .metric = METRIC_CPU_USE});
    monitor_sink sink = capture_sink();
    queue_drain(&queue, &sink);
    queue_drain(&queue, &sink);
    queue_free(&queue);
    assert_int_equal(captured.events.count, QUEUE_MAX_READINGS + 1);
    const tape_event *loss = &captured.events.items[QUEUE_MAX_READINGS];
    assert_int_equal(tape_kind_of(captured.dict, loss->site), TAPE_LOSS);
    assert_int_equal(loss->value, 7);
    assert_int_equal(loss->start, QUEUE_MAX_READINGS);
    assert_int_equal(loss->end, QUEUE_MAX_READINGS + 6);
}

TEST(the_cpu_and_its_cores_are_read) {
    if (!read_cpu_ticks().total)
        skip(); /* some sandboxes count no ticks */
    start("off,cpu=20ms,cores=20ms");
    COLLECT_UNTIL(count(METRIC_CPU_USE, 0) >= 2 && count(METRIC_CORE_USE, 0) >= 2);
    assert_in_range(readings(METRIC_CPU_USE, "", 0).highest, 0, 1000);
    assert_in_range(readings(METRIC_CORE_USE, "", 0).highest, 0, 1000);
}

int main(void) {
#define CASE(name) cmocka_unit_test_teardown(name, stop)
    const struct CMUnitTest tests[] = {
        CASE(periods_are_parsed_in_order),
        CASE(bad_periods_name_the_cause_and_change_nothing),
        CASE(each_monitor_keeps_its_own_period_and_never_bursts),
        CASE(rapid_activations_are_spaced),
        CASE(the_shortest_job_has_readings),
        CASE(a_busy_process_shows_until_it_is_unwatched),
        CASE(inactive_monitors_rest_and_the_shortest_activation_is_read),
        CASE(monitors_that_are_off_say_nothing),
        CASE(overflow_is_counted),
        CASE(the_cpu_and_its_cores_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
