"""Between detail windows, from the hooks to the report, on the stand-in GPU."""

import os
import signal

from gpu.recording import cycling, findings
from standin_cuda.driving import (
    NEEDS_STANDIN,
    US,
    graph_of,
    hangs,
    launch_counts,
    recorded,
    recording,
    scope,
    times,
)
from support import gputape, report, wait_until

pytestmark = NEEDS_STANDIN
STEP = "kernel gemm 300; kernel gelu 40; sync;"
LEARNED = f"init; stream 1; {times(5, STEP)} leave_window; sync;"


def kernels(result):
    return {row["name"]: row for row in result["kernels"]}


def asked_windows(result):
    windows = result["budget"] and result["budget"]["windows"]
    return windows and windows["by_reason"]["asked"]["count"]


def test_kernels_and_graphs_between_windows_are_counted_and_estimated(tape):
    graph = graph_of(scope("layer", "kernel gemm 300") + "kernel gelu 40")
    result = recorded(tape, f"{LEARNED} {graph} {times(20, STEP)} {times(20, 'graph; sync')}")
    gemm = kernels(result)["gemm"]
    assert (gemm["count"], gemm["untimed"]) == (45, 0)
    assert gemm["traced_count"] < 45
    assert gemm["mean_ns"] > 0.9 * 300 * US  # more if the job loses its core at each wait
    assert "layer" in [row["path"] for row in result["scopes"] if row["gpu_ns"]]


def test_a_kernel_that_turns_slower_is_found_from_the_window_after_it(tape):
    def steps(count, gemm_us):
        return times(count, f"kernel norm 20; kernel gemm {gemm_us}; kernel gelu 40; sync")

    # Ten steps are traced, and then ten are not. The pauses keep the windows apart.
    rest = "sleep 200000;"
    script = f"{steps(15, 300)} {rest} {steps(20, 300)} {rest} {steps(20, 390)}"
    result = recorded(tape, f"init; stream 1; {script}", env=cycling(30))
    assert result["budget"]["windows"]["count"] == 3
    (slower,) = [finding["evidence"] for finding in findings(result, "kernel_slowdown")]
    assert (slower["kernel"], slower["kernels"]) == ("gemm", 1)
    assert (slower["before_ns"], slower["after_ns"]) == (300 * US, 390 * US)


def test_a_hang_between_windows_lists_its_suspects(tape):
    script = f"{LEARNED} kernel gelu 40; kernel gemm -1; pause; sync"
    with recording(tape, script, "--hang-timeout", "100ms") as job:
        job.pass_pause()
        job.await_report(hangs)
        result = job.kill()
    assert launch_counts(result)["gemm"] == launch_counts(result)["gelu"] == 6
    # A marker may have come between the two.
    assert "suspect 1 of 2: gemm" in job.stderr or ": gemm on stream" in job.stderr


def test_a_new_recorder_counts_each_launch_between_windows_once(tape):
    burst = times(3000, "kernel gelu 1")
    with recording(tape, f"{LEARNED} {burst} pause; {burst} sync") as job:
        job.await_pause()
        os.kill(job.recorder(), signal.SIGKILL)
        job.resume()
        assert launch_counts(job.finish())["gelu"] == 6005


def test_launches_that_leave_a_crowded_ledger_are_counted_once(tape):
    burst = times(1000, "kernel small 0") + "sync"
    script = f"init; stream 1; kernel long -1; stream 2; {times(300, burst)}"
    with recording(tape, f"{script} pause", "--mode", "full", "--hang-timeout", "0") as job:
        job.await_pause()
        job.await_report(lambda live: launch_counts(live).get("small") == 300_000)
        job.resume()
        result = job.finish()
    assert launch_counts(result)["small"] == 300_000


def test_capture_opens_a_window_and_says_where_it_is(tape):
    script = f"{LEARNED} pause; {times(100_000, 'kernel late 5; sync; sleep 500')}"
    with recording(tape, script) as job:
        job.pass_pause()
        period = wait_until(lambda: gputape("capture", tape, "-d", "200ms", status=None).stdout)
        result = job.kill()
    assert kernels(report(tape, *period.split()))["late"]["traced_count"] > 0
    assert asked_windows(result)


def test_capture_says_why_nothing_was_traced(tape):
    with recording(tape, f"{LEARNED} pause") as job:
        job.await_pause()
        assert "launched no GPU work" in gputape("capture", tape, "-d", "1ms", status=1).stderr
        job.resume()
        job.finish()
    assert "is not being recorded" in gputape("capture", tape, status=1).stderr
    assert "longer than zero" in gputape("capture", tape, "-d", "0", status=2).stderr


def test_a_window_follows_a_rules_snapshot(tape):
    steps = times(100_000, "kernel late 5; sync; sleep 500")
    script = f"{LEARNED} {scope('step', 'sleep 20000')} pause; {steps}"
    with recording(tape, script, "--snapshot-if", "step>10ms") as job:
        job.pass_pause()
        job.await_report(lambda live: asked_windows(live))
        job.kill()
