"""What the report makes of whole jobs: no alarm when they are well, no zero for the unknown."""

import pytest
from gpu.recording import troubles
from python_support import command, environment, needs_package
from standin_cuda.driving import NEEDS_STANDIN, gpu_times, recorded, scope, times
from support import gputape, record, report

IDLE = scope("idle", "sleep 1")


def line_of(tape, start):
    """The first: a run that lasts for two power readings has a second table of devices."""
    lines = gputape("report", tape).stdout.splitlines()
    return next(line for line in lines if line.startswith(start)).split()


@NEEDS_STANDIN
def test_a_scope_without_gpu_work_has_zero(tape):
    result = recorded(tape, "init;" + scope("work", "kernel a 5; sync") + IDLE)
    assert gpu_times(result) == {"work": 5000, "idle": 0}


@NEEDS_STANDIN
def test_a_scope_whose_kernel_has_no_timing_is_unknown(tape):
    script = "init;" + scope("work", "kernel a 5; sync") + scope("stuck", "kernel b -1")
    assert gpu_times(recorded(tape, script)) == {"work": 5000, "stuck": None}
    assert line_of(tape, "  a ")[-1] == "0"


@NEEDS_STANDIN
def test_a_pause_is_not_called_idle_time(tape):
    recorded(tape, "init; profile 1; kernel a 5; sync; profile 0; sleep 50000", "--capture-range")
    assert "a capture range left out" in gputape("report", tape).stdout
    assert line_of(tape, "  device ") == ["device", "busy", "span", "of", "span"]


@NEEDS_STANDIN
def test_a_snapshot_covers_its_period(tape):
    whole = recorded(tape, "init;" + times(4, "kernel a 200000; sync"))
    snapshot = gputape("snapshot", tape, "--last", "300ms").stdout.strip()
    end = whole["duration_ns"]
    assert report(snapshot)["window"] == {"from_ns": end - 300_000_000, "to_ns": end}
    assert "The figures cover only" in gputape("report", snapshot).stdout


@needs_package
@pytest.mark.parametrize(("status", "deaths"), [(0, 0), (3, 2)])
def test_a_dismissed_worker_is_no_death_in_a_job_that_goes_well(tape, status, deaths):
    code = f"""
        import multiprocessing, sys, time

        def serve(ready):
            gputape.mark("ready")
            ready.set()
            time.sleep(60)

        context = multiprocessing.get_context("fork")
        ready = context.Event()
        worker = context.Process(target=serve, args=(ready,))
        worker.start()
        ready.wait()
        time.sleep(0.3)
        worker.terminate()
        time.sleep(0.3)
        worker.join()
        sys.exit({status})
    """
    result = record(tape, *command(tape.parent, code), env=environment(), status=status)
    if not any(process["end"]["signal"] for process in result["processes"]):
        pytest.skip("this kernel does not tell how another's child ended")
    assert [finding["kind"] for finding in troubles(result)] == ["death"] * deaths


@needs_package
def test_open_scopes_have_their_domain(tape):
    code = """
        import os
        with gputape.scope("outer"), gputape.scope("inner", domain="loader"):
            os._exit(0)
    """
    result = record(tape, *command(tape.parent, code), env=environment())
    domains = {row["scope"]: row["domain"] for row in result["open_scopes"]}
    assert domains == {"outer": None, "outer/inner": "loader"}
