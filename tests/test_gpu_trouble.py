"""Hangs and GPU faults are named; slow and idle jobs are left alone."""

import os
import signal
import time

import pytest
from gpu.recording import (
    ON_SHARED_GPU,
    assert_complete,
    findings,
    kernel_counts,
    program,
    recorded,
    recording,
    run,
    running,
    shown_report,
)
from support import by

pytestmark = ON_SHARED_GPU
WATCHED = ("--hang-timeout", "500ms")
PATIENCE_SECONDS = 4  # the stuck kernel spins for 8


def said_while_hanging(tape, log, seed):
    command = [*recording(tape, *WATCHED), *program("trouble", "hang", seed)]
    with log.open("w") as stderr, running(command, stderr) as launcher:
        pid = launcher.stdout.readline()
        assert pid, log.read_text()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "stuck_kernel" not in (said := log.read_text()) and time.monotonic() < deadline:
            time.sleep(0.01)
        os.kill(int(pid), signal.SIGKILL)
        assert launcher.wait(timeout=20) == -signal.SIGKILL, log.read_text()
    print(log.read_text())
    return said


@pytest.mark.parametrize("seed", range(20))
def test_the_spinning_kernel_is_named(tape, tmp_path, seed):
    said = said_while_hanging(tape, tmp_path / "stderr", seed)
    result = shown_report(tape)
    assert "stuck_kernel" in said and "bystander" not in said
    (hang,) = findings(result, "hang")
    evidence = hang["evidence"]
    assert "stuck_kernel" in hang["text"]
    assert (evidence["name"], evidence["scope"]) == ("stuck_kernel", "stuck_scope")
    assert evidence["stream"] is not None and evidence["age_ns"] >= 500_000_000
    assert evidence["thread"] == evidence["pid"] and "Synchronize" in evidence["call"]
    assert "stuck_kernel" in [launch["name"] for launch in result["in_flight"]]


def test_a_long_healthy_kernel_keeps_its_timing(tape):
    result = recorded(tape, program("trouble", "slow", 1500), *WATCHED)
    assert kernel_counts(result) == {"bystander": 3, "slow_kernel": 1, "follower": 2}
    assert by("name", result["kernels"])["slow_kernel"]["total_ns"] == pytest.approx(1.5e9, 0.05)
    assert result["in_flight"] == []


def test_an_idle_job_is_no_hang(tape):
    done, result = run(tape, program("trouble", "idle", 1500), *WATCHED)
    assert kernel_counts(result) == {"bystander": 3}
    assert "bystander" not in done.stderr
    assert_complete(result)


@pytest.mark.parametrize(
    ("culprit", "error"), [("wild_write", "IllegalAddress"), ("false_claim", "Assert")]
)
def test_a_fault_has_few_suspects(tape, culprit, error):
    done, result = run(tape, program("trouble", culprit), status=3)
    assert f"cudaError{error}" in done.stdout
    (fault,) = findings(result, "fault")
    assert error.upper() in fault["evidence"]["error"].upper().replace("_", "")
    # Three kernels were launched since the last synchronisation, and 200 before it.
    suspects = [(launch["name"], launch["scope"]) for launch in fault["evidence"]["suspects"]]
    assert (culprit, "faulty_scope") in suspects
    assert len(suspects) <= 3 and ("bystander", None) not in suspects
