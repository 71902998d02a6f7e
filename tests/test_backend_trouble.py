"""Hangs and faults on the stand-in GPU are named; slow, idle and stopped jobs are left alone."""

import os
import signal
import time

import pytest
from gpu.recording import assert_complete, findings, kernel_counts, troubles
from running import stopped
from standin_cuda.driving import (
    GUEST,
    KILLED,
    NEEDS_STANDIN,
    US,
    graph_of,
    hangs,
    recorded,
    recording,
    run,
    scope,
    thread,
    times,
    untimed_counts,
)
from support import by, report, wait_until

pytestmark = NEEDS_STANDIN
EAGER = ("--hang-timeout", "200ms")
PATIENT = ("--hang-timeout", "1s", "--kill-on-hang")  # longer than a busy machine stalls
STUCK = "kernel before 1; kernel stuck -1; kernel behind 1"
BYSTANDERS = "stream 2; kernel bystander 1; stream 1;"


def hang_of(tape, script, named, *options):
    """Kills the job once its hang is both on stderr and in the tape."""
    with recording(tape, f"init; stream 1; pause; {script}", *EAGER, *options) as job:
        job.pass_pause()
        wait_until(lambda: named in job.stderr)
        job.await_report(hangs)
        time.sleep(0.15)  # for a second, false hang to show
        (hang,) = hangs(job.kill())
    assert hang["age_ns"] >= 200_000 * US
    return hang, job.stderr


@pytest.mark.parametrize(
    ("work", "wait", "call"),
    [
        (STUCK, "sync", "cuStreamSynchronize"),
        (STUCK, "download 4 1", "cuMemcpyAsync"),
        (graph_of(STUCK) + "graph; graph", "sync_device", "cuCtxSynchronize"),
        (thread("pt_autograd_0", STUCK) + "join; kernel next 1", "sync", "cuStreamSynchronize"),
    ],
    ids=["direct", "in_a_copy", "in_a_graph", "two_threads"],
)
def test_the_stuck_kernel_is_named(tape, work, wait, call):
    script = scope("step", BYSTANDERS + work) + BYSTANDERS + scope("wait", wait)
    hang, said = hang_of(tape, script, "stuck on stream")
    assert f"stuck on stream {hang['stream']}, launched in scope step, has not finished" in said
    assert f"waits in {call}, in scope wait" in said
    assert (hang["name"], hang["scope"], hang["certainty"]) == ("stuck", "step", "unfinished")
    assert (hang["thread"], hang["call"], hang["thread_scope"]) == (hang["pid"], call, "wait")


def test_a_stuck_copy_in_a_graph_is_not_named_for_the_kernel_before_it(tape):
    script = graph_of("kernel before 100000; upload 8 -1") + "graph; sync"
    assert hang_of(tape, script, "copy on stream")[0]["name"] == "copy"


def test_a_hang_is_named_though_the_flush_blocks(tape):
    script = "kernel before 1; sync; block_flush 1; kernel stuck -1; kernel behind 1; sync"
    hang, said = hang_of(tape, script, "stuck on stream")
    assert (hang["name"], hang["certainty"]) == ("stuck", "unknown")
    assert "is the oldest not known to have finished" in said


def test_a_hang_in_the_body_of_a_conditional_node_names_its_graph(tape):
    script = graph_of("kernel head 1; kernel body -1 in_body") + scope("step", "graph") + "sync"
    hang, _ = hang_of(tape, script, "cuGraphLaunch on stream")
    assert (hang["scope"], hang["call"]) == ("step", "cuStreamSynchronize")


def test_a_hang_while_tracing_is_paused_names_the_waiting_thread(tape):
    script = "kernel stuck -1;" + scope("wait", "download 4 1")
    hang, _ = hang_of(tape, script, "was not traced", "--capture-range")
    assert (hang["name"], hang["call"], hang["thread_scope"]) == (None, "cuMemcpyAsync", "wait")


def test_a_hang_stays_while_a_debugger_stops_the_job(tape):
    script = "init; pause; block_flush 1; kernel stuck -1; sync"
    with recording(tape, script, *EAGER) as job:
        job.pass_pause()
        (hang,) = hangs(job.await_report(hangs))
        with stopped(job.pid):
            stopped_at = report(tape)["duration_ns"]
            job.await_report(lambda live: live["duration_ns"] > stopped_at + 300_000 * US)
            result = job.kill()
    assert [each["start_ns"] for each in hangs(result)] == [hang["start_ns"]]
    assert "moving again" not in job.stderr


def test_kill_on_hang(tape):
    job, result = run(tape, f"init; {STUCK}; sync", *EAGER, "--kill-on-hang", status=KILLED)
    assert "as --kill-on-hang asks" in job.stderr
    assert len(hangs(result)) == 1 and "stuck" in [row["name"] for row in result["in_flight"]]


def test_a_long_healthy_kernel_keeps_its_timing(tape):
    result = recorded(tape, "init; kernel slow 600000; kernel behind 1; sync", *EAGER)
    totals = {row["name"]: row["total_ns"] for row in result["kernels"]}
    assert totals == {"slow": 600_000 * US, "behind": US}
    assert_complete(result)


def test_waiting_in_a_queue_that_moves_is_no_hang(tape):
    queue = thread("pt_autograd_0", times(150, "kernel queued 10000"))
    job, result = run(tape, f"init; {queue} join; kernel last 1; sync", *PATIENT)
    assert kernel_counts(result) == {"queued": 150, "last": 1}
    assert "hang" not in job.stderr.replace(str(tape), "")


def test_an_idle_job_is_no_hang(tape):
    script = "init; kernel k 1; upload 0 1; kernel k 1 dropped; sleep 1400000"
    assert hangs(recorded(tape, script, *PATIENT)) == []


def test_a_thread_that_was_cancelled_in_a_wait_is_no_hang(tape):
    waiter = thread("waiter", "kernel k 200000; cancel; sync")
    assert_complete(recorded(tape, f"init; {waiter} join; sleep 1500000", *PATIENT))


def test_work_whose_timing_was_dropped_is_no_hang(tape):
    flood = thread("flood", "stream 2;" + times(25, times(10_000, "kernel other 0") + "sync"))
    script = f"init; pause; stream 1; kernel slow 2000000; sleep 100000; {flood} join;"
    with recording(tape, script + "sleep 2000000; pause; sleep 600000", *PATIENT) as job:
        job.stall_recorder_between_pauses()
        result = job.finish()
    assert result["loss"]["dropped_events"] > 0 and hangs(result) == []


def test_a_resident_kernel_given_up_on_is_no_hang_when_correlation_ids_wrap(tape):
    guest = f"call {GUEST} guest_start; call {GUEST} guest_stop; await_tracing 1; sleep 1200000;"
    later = f"stream 2; skip_ids {2**31}; kernel later 400000; sync"
    result = recorded(tape, f"init; stream 1; kernel resident -1; {guest} {later}", *PATIENT)
    assert kernel_counts(result) == {"later": 1} and hangs(result) == []


@pytest.mark.parametrize("with_recorder", [False, True], ids=["alone", "with_recorder"])
def test_a_stopped_job_is_no_hang(tape, with_recorder):
    with recording(tape, "init; kernel k 500000; pause; sync; pause", *PATIENT) as job:
        job.await_pause()
        job.await_report(lambda live: live["kernels"])
        stopped = [job.pid] + [job.recorder()] * with_recorder
        job.resume()
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(1.3)
        for pid in stopped:
            os.kill(pid, signal.SIGCONT)
        job.pass_pause()
        assert_complete(job.finish())


def test_a_kernel_that_never_ends_stays_named_and_its_buffers_are_freed(tape):
    storm = times(16, times(10_000, "kernel other 0") + "sleep 10000")  # more than 32 MiB
    script = f"init; stream 1; kernel stuck -1; stream 2; {storm}" + times(1000, "pause")
    with recording(tape, script, *EAGER) as job:

        def holds_nothing():
            job.pass_pause()
            time.sleep(0.05)
            return job.buffer_bytes == 0

        wait_until(holds_nothing, timeout=30)
        job.await_report(lambda live: kernel_counts(live) == {"other": 160_000})
        time.sleep(0.3)
        result = job.kill()
    assert [(hang["name"], hang["certainty"]) for hang in hangs(result)] == [("stuck", "unknown")]
    assert [row["name"] for row in result["in_flight"]] == ["stuck"]


def test_work_given_up_on_is_no_hang_once_it_is_known_to_have_finished(tape):
    guest = f"call {GUEST} guest_start; call {GUEST} guest_stop;"
    script = f"init; kernel slow 700000; sleep 100000; {guest} sync; pause"
    with recording(tape, script, *EAGER) as job:
        job.launcher.stdout.readline()
        job.pass_pause()
        result = job.finish()
    assert kernel_counts(result).keys() | untimed_counts(result).keys() == {"slow"}
    assert result["in_flight"] == troubles(result) == []


@pytest.mark.parametrize("in_graph", [False, True], ids=["direct", "graph"])
def test_a_fault_and_its_suspects(tape, in_graph):
    work = "kernel near 1; kernel wild 20000 faults; kernel after 1"
    script = "init; stream 1;" + times(200, "kernel cleared 1") + "sync;"
    script += scope("step", graph_of(work) + "graph" if in_graph else work)
    job, result = run(tape, script + scope("wait", "sync") + "kernel refused 1; sync")
    assert job.stdout == "sync: error 700\nkernel: error 700\nsync: error 700\n"
    (fault,) = (finding["evidence"] for finding in findings(result, "fault"))
    assert (fault["error"], fault["code"]) == ("CUDA_ERROR_ILLEGAL_ADDRESS", 700)
    assert (fault["call"], fault["scope"]) == ("cuStreamSynchronize", "wait")
    suspects = by("name", fault["suspects"])
    assert "wild" in suspects and set(suspects) <= {"near", "wild", "after"}
    assert {(row["scope"], row["certainty"]) for row in suspects.values()} == {("step", "unknown")}
    launched = {row["name"]: row["count"] + row["untimed"] for row in result["kernels"]}
    assert launched.pop("after", 1) == 1  # a busy machine launches it after the error shows
    assert launched == {"cleared": 200, "near": 1, "wild": 1}


@pytest.mark.parametrize(("code", "is_fault"), [(710, 1), (810, 1), (911, 1), (1, 0), (801, 0)])
def test_only_an_error_that_ends_the_context_is_a_fault(tape, code, is_fault):
    _, result = run(tape, "init; kernel wild 1 faults; sync", env={"STANDIN_FAULT_CODE": str(code)})
    assert [each["evidence"]["code"] for each in findings(result, "fault")] == [code] * is_fault


def test_a_fault_that_a_later_launch_reports(tape):
    script = "init; kernel wild 1 faults;" + times(100, "kernel blind 1; sleep 1000")
    job, result = run(tape, script)
    (fault,) = (finding["evidence"] for finding in findings(result, "fault"))
    assert fault["call"].startswith("cuLaunchKernel") and fault["suspects"][0]["name"] == "wild"
    assert untimed_counts(result).get("blind", 0) == 100 - job.stdout.count("error 700")


def test_work_on_another_device_is_no_suspect(tape):
    script = "device 1; kernel elsewhere -1; device 0; kernel wild 1 faults; sync"
    _, result = run(tape, script, env={"STANDIN_CUDA_DEVICES": "0,1"})
    (fault,) = (finding["evidence"] for finding in findings(result, "fault"))
    assert [suspect["name"] for suspect in fault["suspects"]] == ["wild"]
    assert untimed_counts(result) == {"elsewhere": 1, "wild": 1}
