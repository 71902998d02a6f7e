#include "../unit/monitor_capture.h"
#include "recorder/monitor/gpu.h"

#define GPU0 "GPU-00000000-0000-4000-8000-000000000000"
#define GPU1 "GPU-00000001-"
#define MIG0 "MIG-00000064-"
#define MIG1 "MIG-00000066-"
#define MIB (INT64_C(1) << 20)
#define FOREVER "=3600000"
#define SET(name, value) setenv("STANDIN_NVML_" name, value, 1)
#define TEST(name) static void name(__attribute__((unused)) void **state)

static int reset(void **state) {
    clearenv();
    return stop(state);
}

static int64_t last(tape_metric_id metric, const char *uuid) {
    return readings(metric, uuid, 0).last;
}

static void collect_rounds(int rounds) {
    COLLECT_UNTIL(readings(METRIC_GPU_SM_CLOCK, "", 0).count >= rounds);
}

static void read_once(void) {
    start("off,gpu=1h,gpu-memory=1h");
    monitors_finish(running, PATIENCE);
    collect();
}

TEST(each_gpu_gives_each_metric_even_in_a_short_recording) {
    SET("GPUS", "2");
    read_once();
    for (int gpu = 0; gpu < 2; gpu++) {
        const char *uuid = gpu ? GPU1 : GPU0;
        assert_int_equal(last(METRIC_GPU_USE, uuid), 800 + 10 * gpu);
        assert_int_equal(last(METRIC_GPU_MEMORY_USE, uuid), 300 + 10 * gpu);
        assert_int_equal(last(METRIC_GPU_MEMORY, uuid), (4096 + gpu) * MIB);
        assert_int_equal(last(METRIC_GPU_MEMORY_TOTAL, uuid), 81920 * MIB);
        assert_int_equal(last(METRIC_GPU_TEMPERATURE, uuid), 60 + gpu);
        assert_int_equal(last(METRIC_GPU_POWER, uuid), 300000 + gpu);
        assert_int_equal(last(METRIC_GPU_SM_CLOCK, uuid), 1700 + gpu);
        assert_int_equal(last(METRIC_GPU_MEMORY_CLOCK, uuid), 2600 + gpu);
        assert_int_equal(last(METRIC_GPU_THROTTLE, uuid), 0);
    }
    assert_int_equal(captured.events.count, 18);
}

TEST(throttle_reasons_are_translated) {
    static const struct {
        const char *nvml;
        int tape;
    } cases[] = {{"0x2", THROTTLE_CLOCK_SETTING},
                 {"0x5", THROTTLE_POWER},
                 {"0x10", THROTTLE_SYNC_BOOST},
                 {"0x200", THROTTLE_BOARD_LIMIT},
                 {"0x400", THROTTLE_RELIABILITY},
                 {"0x20", THROTTLE_THERMAL},
                 {"0x48", THROTTLE_THERMAL | THROTTLE_HARDWARE},
                 {"0x88", THROTTLE_POWER | THROTTLE_HARDWARE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SET("THROTTLE", cases[i].nvml);
        read_once();
        assert_int_equal(last(METRIC_GPU_THROTTLE, GPU0), cases[i].tape);
        stop(NULL);
    }
}

TEST(an_unsupported_field_is_left_out_and_the_others_go_on) {
    SET("ERRORS", "nvmlDeviceGetFieldValues=3,nvmlDeviceGetPowerUsage=3");
    start("off,gpu=1ms");
    collect_rounds(3);
    assert_int_equal(readings(METRIC_GPU_POWER, "", 0).count, 0);
    assert_int_equal(readings(METRIC_GPU_MEMORY, "", 0).count, 0);
    assert_int_equal(notes(""), 0);
}

TEST(a_driver_without_instant_power_gives_the_average) {
    SET("ERRORS", "nvmlDeviceGetFieldValues=3");
    read_once();
    assert_int_equal(last(METRIC_GPU_POWER, GPU0), 250000);
}

TEST(a_failing_gpu_is_noted_once) {
    SET("ERRORS", "nvmlDeviceGetUtilizationRates=15,nvmlDeviceGetTemperature=15");
    start("off,gpu=1ms");
    collect_rounds(5);
    assert_int_equal(notes(""), 1);
    assert_int_equal(notes("the use of " GPU0 " failed: stand-in error 15"), 1);
    assert_int_equal(readings(METRIC_GPU_USE, "", 0).count, 0);
}

TEST(only_watched_processes_get_their_gpu_memory) {
    SET("PIDS", "71,72");
    start("off,gpu-memory=1ms");
    monitors_watch(running, 72);
    COLLECT_UNTIL(readings(METRIC_PROCESS_GPU_MEMORY, GPU0, 72).count >= 2);
    assert_int_equal(readings(METRIC_PROCESS_GPU_MEMORY, GPU0, 72).last, 1024 * MIB);
    assert_int_equal(readings(METRIC_PROCESS_GPU_MEMORY, "", 71).count, 0);
}

TEST(early_535_drivers_list_every_process) {
    SET("DRIVER", "535.54.03");
    SET("PIDS", "71,72,73");
    start("off,gpu-memory=1ms");
    monitors_watch(running, 71);
    monitors_watch(running, 73);
    COLLECT_UNTIL(readings(METRIC_PROCESS_GPU_MEMORY, GPU0, 71).count >= 3);
    assert_int_equal(readings(METRIC_PROCESS_GPU_MEMORY, GPU0, 73).last, 1024 * MIB);
}

TEST(the_slow_process_list_is_not_asked_for_without_a_job) {
    SET("DELAYS", "nvmlDeviceGetComputeRunningProcesses_v3" FOREVER);
    start("off,gpu-memory=1ms");
    COLLECT_UNTIL(readings(METRIC_GPU_MEMORY, GPU0, 0).count >= 3);
}

TEST(mig_instances_have_memory_and_their_parent_has_the_sensors) {
    SET("MIG", "2");
    SET("PIDS", "71");
    start("off,gpu=1ms,gpu-memory=1ms");
    monitors_watch(running, 71);
    COLLECT_UNTIL(readings(METRIC_PROCESS_GPU_MEMORY, MIG1, 71).count);
    assert_int_equal(last(METRIC_GPU_MEMORY, MIG0), 4196 * MIB);
    assert_int_equal(last(METRIC_GPU_MEMORY_TOTAL, MIG1), 10240 * MIB);
    assert_int_equal(last(METRIC_GPU_TEMPERATURE, GPU0), 60);
    assert_int_equal(readings(METRIC_GPU_TEMPERATURE, "MIG", 0).count, 0);
    assert_int_equal(readings(METRIC_GPU_USE, "", 0).count, 0);
    assert_int_equal(readings(METRIC_PROCESS_GPU_MEMORY, GPU0, 71).count, 0);
    assert_int_equal(notes(""), 0);
}

TEST(a_gpu_of_another_job_is_skipped) {
    SET("GPUS", "2");
    SET("DENIED", "1");
    read_once();
    assert_int_equal(last(METRIC_GPU_USE, GPU0), -1);
    assert_int_equal(last(METRIC_GPU_USE, GPU1), 810);
    assert_int_equal(notes(""), 0);
}

static void expect_only_the_note(const char *text) {
    read_once();
    assert_int_equal(captured.events.count, 1);
    assert_int_equal(notes(text), 1);
    reset(NULL);
}

TEST(without_a_gpu_one_note_names_the_cause) {
    SET("ERRORS", "nvmlInit_v2=9");
    expect_only_the_note("(stand-in error 9): load the driver");
    SET("GPUS", "0");
    expect_only_the_note("sees no GPU");
    SET("DENIED", "1");
    expect_only_the_note("get access to /dev/nvidia*");
}

TEST(a_blocked_call_stops_nothing_else_and_is_noted) {
    SET("DELAYS", "nvmlDeviceGetTemperature" FOREVER);
    start("10ms");
    COLLECT_UNTIL(notes("did not answer"));
    int before = readings(METRIC_MEMORY_FREE, "", 0).count;
    monitors_watch(running, 71);
    COLLECT_UNTIL(readings(METRIC_MEMORY_FREE, "", 0).count > before + 2);
    assert_int_equal(readings(METRIC_GPU_USE, "", 0).count, 1);
    assert_int_equal(notes(""), 1);
}

TEST(a_slow_start_is_noted_and_cleans_up_when_it_ends) {
    SET("DELAYS", "nvmlInit_v2=1000");
    start("10ms");
    monitors_finish(running, 0);
    collect();
    assert_int_equal(notes("ended before the driver answered"), 1);
    stop(NULL);
    sleep_ns(1200 * MILLISECOND); /* the sanitizers watch the thread free what it was left */
}

TEST(a_slow_call_is_made_less_often) {
    assert_int_equal(gpu_rest_periods(20 * MICROSECOND, 20 * MICROSECOND), 0);
    assert_int_equal(gpu_rest_periods(SECOND, 20 * MICROSECOND), 0);
    assert_int_equal(gpu_rest_periods(450 * MICROSECOND, 500 * MICROSECOND), 4);
    assert_int_equal(gpu_rest_periods(SECOND, SECOND), 19);
    SET("DELAYS", "nvmlDeviceGetTemperature=3");
    start("off,gpu=1ms");
    COLLECT_UNTIL(readings(METRIC_GPU_TEMPERATURE, "", 0).count >= 4);
    assert_in_range(readings(METRIC_GPU_SM_CLOCK, "", 0).count, 20, INT32_MAX);
}

int main(void) {
#define CASE(name) cmocka_unit_test_teardown(name, reset)
    const struct CMUnitTest tests[] = {
        CASE(each_gpu_gives_each_metric_even_in_a_short_recording),
        CASE(throttle_reasons_are_translated),
        CASE(an_unsupported_field_is_left_out_and_the_others_go_on),
        CASE(a_driver_without_instant_power_gives_the_average),
        CASE(a_failing_gpu_is_noted_once),
        CASE(only_watched_processes_get_their_gpu_memory),
        CASE(early_535_drivers_list_every_process),
        CASE(the_slow_process_list_is_not_asked_for_without_a_job),
        CASE(mig_instances_have_memory_and_their_parent_has_the_sensors),
        CASE(a_gpu_of_another_job_is_skipped),
        CASE(without_a_gpu_one_note_names_the_cause),
        CASE(a_slow_call_is_made_less_often),
        CASE(a_blocked_call_stops_nothing_else_and_is_noted),
        CASE(a_slow_start_is_noted_and_cleans_up_when_it_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
