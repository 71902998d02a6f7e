"""Findings on tapes from an H100, and on recordings of the stand-in GPU."""

import pytest
from running import stopped
from standin_cuda.driving import NEEDS_STANDIN, US, recording, run
from support import ROOT, gputape, report
from traces import call, imported, launched, step, work, write

TAPES = ROOT / "tests" / "fixtures" / "tapes"


@pytest.mark.parametrize(
    ("name", "kinds", "largest_part"),
    [
        ("eager", ["launch_bound", "host_work"], "launch_bound"),
        ("gpu_bound", [], "between_kernels"),
        ("graph", [], "between_kernels"),
    ],
)
def test_real_jobs(name, kinds, largest_part):
    result = report(TAPES / f"{name}.tape")
    (idle,), (device,) = result["idle"], result["devices"]
    parts = {cause: part["ns"] for cause, part in idle["parts"].items()}
    assert [finding["kind"] for finding in result["findings"]] == kinds
    assert sum(parts.values()) == idle["idle_ns"] == device["span_ns"] - device["busy_ns"]
    assert parts[largest_part] > 0.8 * idle["idle_ns"]
    power = next(metric for metric in result["metrics"] if metric["name"] == "gpu_power")
    assert power["min"] <= result["energy"][0]["mean_watts"] <= power["max"]


def test_a_summary_has_unknown_findings_and_the_same_totals():
    full, summary = (report(TAPES / "eager.tape", *options) for options in ([], ["--summary"]))
    assert summary["findings"] is summary["idle"] is summary["energy"] is None
    assert summary["kernels"] == full["kernels"]
    assert "Findings" in gputape("report", TAPES / "eager.tape").stdout
    assert "Findings" not in gputape("report", TAPES / "eager.tape", "--summary").stdout


@NEEDS_STANDIN
@pytest.mark.parametrize("pause", ["sleep 20000", "push data; sleep 20000; pop"])
def test_a_recorded_slow_loader(tape, pause):
    """A stall of the machine may take over any one gap; tests/unit has the exact figures."""
    step = f"push step; {pause}; upload 100000 10; kernel gemm 100; sync; pop"
    _, result = run(tape, f"init; repeat 12; {step}; done")
    waiting = result["idle"][0]["parts"]["waiting_for_data"]
    assert waiting["ns"] >= 20000 * US
    assert (waiting["scope"] == "step/data") == ("data" in pause)


@NEEDS_STANDIN
def test_a_recorded_readback(tape):
    _, result = run(tape, "init; repeat 12; kernel gemm 2000; download 4 2; sync; sleep 100; done")
    waits = result["idle"][0]["parts"]["synchronisation"]
    assert waits["count"] > 0 and waits["ns"] > 0


@NEEDS_STANDIN
def test_a_stopped_job_leaves_no_idle_time(tape):
    work = "kernel gemm 100; sync"
    with recording(tape, f"init; {work}; pause; {work}") as job:
        job.await_pause()
        with stopped(job.pid):
            job.await_report(lambda result: "stopped" in {gap["reason"] for gap in result["gaps"]})
        job.resume()
        (idle,) = job.finish()["idle"]
    assert idle["parts"]["stopped"]["ns"] == idle["idle_ns"] > 0


def report_of_trace(folder, events):
    return report(imported(folder, write(folder / "trace.json", events))[0])


def test_a_blocking_call_at_the_start_of_a_trace_is_no_start_up(tmp_path):
    events = launched("prepare", 1, 1000)
    events += [call("cudaMemcpy", 2, 5000, 300_000_000)]
    events += [work("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", 2, 300_000_000, 2000, bytes=8)]
    for number in range(20):
        events += launched("decode", 3 + number, 300_100_000 + number * 50_000, 49_000)
    (finding,) = report_of_trace(tmp_path, events)["findings"]
    assert finding["evidence"]["call"] == "cudaMemcpy"
    assert finding["cost_ns"] == pytest.approx(300e6, rel=0.01)


def test_a_profilers_steps_last_as_long_as_their_gpu_work(tmp_path):
    events = []
    for number in range(6):
        events += [step(number, 1000 + number * 2_000_000, 2_000_000)]
        events += [call("cudaLaunchKernel", number + 1, 2000 + number * 2_000_000)]
        events += [work("kernel", "gemm", number + 1, 9000 + number * 30_000_000, 30_000_000)]
    steps = report_of_trace(tmp_path, events)["steps"]
    assert (steps["count"], steps["p50_ns"], steps["host_ran_ahead"]) == (6, 30_000_000, True)
