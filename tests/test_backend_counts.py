"""On the stand-in GPU, known amounts of work are reported exactly, in the right scopes."""

import pytest
from gpu.recording import assert_complete, kernel_counts, troubles
from standin_cuda.driving import (
    NEEDS_STANDIN,
    US,
    gpu_times,
    graph_of,
    recorded,
    recording,
    run,
    scope,
    thread,
    times,
    untimed_counts,
)
from support import by

pytestmark = NEEDS_STANDIN


def test_threads_streams_and_graphs(tape):
    eager = "stream 0; kernel shared 1; stream -1; kernel own 2; stream {}; kernel made 3; graph"
    script = "init; stream 1;" + graph_of("kernel node 1; upload 10 1; fill 20 1; kernel node 1")
    for number in range(1, 5):
        script += thread("worker", scope(f"t{number}", times(1500, eager.format(number))))
    result = recorded(tape, script + "join; sync_device", "--mode", "full")
    assert kernel_counts(result) == {"shared": 6000, "own": 6000, "made": 6000, "node": 12000}
    assert {row["name"]: row["in_graph"] for row in result["kernels"] if row["in_graph"]} == {
        "node": 12000
    }
    assert gpu_times(result) == {f"t{number}": 1500 * 10 * US for number in range(1, 5)}
    (copies,) = result["transfers"]
    assert (copies["count"], copies["bytes"], result["memsets"]["bytes"]) == (6000, 60000, 120000)
    assert_complete(result)


def test_failed_and_captured_launches_run_nothing(tape):
    captured = graph_of("kernel captured 1; stream 2; kernel beside 1; stream 1")
    job, result = run(tape, f"init; stream 1; kernel refused 1 invalid; {captured} sync_device")
    assert job.stdout == "kernel: error 1\n"
    assert [(row["name"], row["count"]) for row in result["kernels"]] == [("beside", 1)]
    assert_complete(result)


def test_copies_of_nothing_and_empty_graphs_are_not_in_flight(tape):
    script = f"init; stream 1; {graph_of('')} upload 64 1; sync; upload 0 1; fill 0 1; graph"
    result = recorded(tape, script)
    assert [(row["count"], row["bytes"]) for row in result["transfers"]] == [(1, 64)]
    assert_complete(result)


def test_a_batch_of_copies_belongs_to_its_scope(tape):
    result = recorded(tape, f"init; stream 1; {scope('swap', 'upload 64 30 in_batch')} sync")
    assert gpu_times(result) == {"swap": 30 * US}


def test_a_reused_address_is_another_stream_or_kernel(tape):
    script = "init; stream 1; reload old 1; sync; destroy 1; stream 1; kernel stuck -1;"
    with recording(tape, script + "reload new 1; reload newer 1; pause") as job:
        job.await_pause()
        launches = by("name", job.kill()["last_launches"])
    assert set(launches) == {"old", "stuck", "new", "newer"}
    assert launches["old"]["stream"] != launches["stuck"]["stream"] == launches["new"]["stream"]


def test_an_autograd_thread_works_in_its_callers_scope(tape):
    backward = thread("pt_autograd_0", "kernel grad 20;" + scope("hook", "kernel reduce 300"))
    other = thread("loader", "kernel unrelated 4000")
    step = scope("forward", "kernel layer 1") + scope("backward", backward + other + "join")
    result = recorded(tape, "init;" + times(20, scope("step", step)) + "sync")
    assert gpu_times(result) == {
        "step": 20 * 321 * US,
        "step/forward": 20 * US,
        "step/backward": 20 * 320 * US,
        "step/backward/hook": 20 * 300 * US,
    }


def test_conditional_bodies_belong_to_their_launch_though_others_are_queued(tape):
    script = "init; stream 1;" + graph_of("kernel head 60000;" + times(3, "kernel body 7 in_body"))
    result = recorded(tape, script + "".join(scope(name, "graph") for name in "abc") + "sync")
    assert kernel_counts(result) == {"head": 3, "body": 9}
    assert gpu_times(result) == dict.fromkeys("abc", 60021 * US)
    assert_complete(result)


@pytest.mark.parametrize("used", [2**31, 2**32 - 5], ids=["half", "all"])
def test_work_is_counted_once_when_correlation_ids_wrap(tape, used):
    script = "init; stream 1;" + graph_of("kernel head 1; kernel body 300000 in_body")
    script += f"skip_ids {used}; {scope('s', 'graph;' + times(10, 'kernel behind 1'))} sync"
    result = recorded(tape, script)
    assert kernel_counts(result) == {"head": 1, "body": 1, "behind": 10}
    assert gpu_times(result) == {"s": 300_011 * US}
    assert_complete(result)


@pytest.mark.parametrize("flaw", ["zero", "reversed", "future", "past"])
@pytest.mark.parametrize("in_graph", [False, True], ids=["direct", "graph"])
def test_impossible_times_are_unknown(tape, flaw, in_graph):
    work = f"kernel sound 5; kernel odd 5 {flaw}; kernel sound 5"
    script = graph_of(work) + times(3, "graph") if in_graph else times(3, work)
    result = recorded(tape, f"init; stream 1; {script} sync")
    assert (kernel_counts(result), untimed_counts(result)) == ({"sound": 6}, {"odd": 3})
    (device,) = result["devices"]
    assert device["busy_ns"] == 30 * US and device["span_ns"] <= result["duration_ns"]
    assert result["in_flight"] == troubles(result) == []


def test_a_copy_that_lost_its_timing_is_counted(tape):
    result = recorded(tape, "init; upload 8 1; upload 8 1 zero; fill 8 1 reversed; sync")
    assert [row["count"] for row in result["transfers"]] == [1]
    assert result["loss"]["dropped_events"] == 2


@pytest.mark.parametrize("seconds", [3600, -3600, 30, -30])
def test_a_step_of_cuptis_clock_costs_no_timing(tape, seconds):
    # The kernel that still runs keeps completed records in a buffer while the clock steps.
    before = times(3000, "kernel before 1") + "kernel across 100000; sleep 75000;"
    script = f"init; {before} step_clock {seconds}000000; {times(3000, 'kernel after 1')} sync"
    result = recorded(tape, script)
    assert kernel_counts(result) == {"before": 3000, "across": 1, "after": 3000}
    (device,) = result["devices"]
    assert device["busy_ns"] == pytest.approx(106_000 * US, rel=0.01)
    assert device["span_ns"] <= result["duration_ns"]


def test_records_that_cupti_dropped_are_counted(tape):
    result = recorded(tape, f"init; {times(7, 'kernel lost 1 dropped')} kernel kept 1; sync")
    assert (kernel_counts(result), untimed_counts(result)) == ({"kept": 1}, {"lost": 7})
    (loss,) = result["loss"]["dropped"]
    assert loss["count"] == 7 and "tracing library" in loss["cause"]


@pytest.mark.parametrize(
    ("numbers", "uuids"),
    [("1,0", ["GPU-00000001", "GPU-00000000"]), ("102,100", ["MIG-00000066", "MIG-00000064"])],
    ids=["reordered", "mig"],
)
def test_work_and_readings_meet_on_a_device_by_uuid(tape, numbers, uuids):
    env = {"STANDIN_CUDA_DEVICES": numbers, "STANDIN_NVML_GPUS": "2"}
    env |= {"STANDIN_NVML_MIG": "2"} if "MIG" in uuids[0] else {}
    uuids = [f"{start}-0000-4000-8000-000000000000" for start in uuids]
    script = "device 0; kernel k 100; sync; device 1; kernel k 2000; sync; pause"
    with recording(tape, script, env=env) as job:
        job.await_pause()
        job.await_report(lambda live: set(uuids) <= {row["device"] for row in live["metrics"]})
        job.resume()
        devices = by("uuid", job.finish()["devices"])
    assert {uuid: row["busy_ns"] for uuid, row in devices.items() if row["busy_ns"]} == {
        uuids[0]: 100 * US,
        uuids[1]: 2000 * US,
    }
