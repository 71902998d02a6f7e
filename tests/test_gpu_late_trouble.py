"""Hangs, faults and kills that come between detail windows, when CUPTI is not attached."""

import os
import signal
import time

import pytest
from gpu.recording import (
    ON_SHARED_GPU,
    children,
    findings,
    has_untraced_stretch,
    launch_counts,
    program,
    recording,
    run,
    running,
    script,
    shown_report,
)
from support import report

pytestmark = ON_SHARED_GPU
MOST_SUSPECTS = 32
PATIENCE_SECONDS = 4  # the stuck kernel spins for 8
HANGS = [(kind, n) for kind in ("newcomer", "familiar", "graph", "behind_event") for n in range(4)]


def accused(hang):
    evidence = hang["evidence"]
    return {each["name"] for each in ([evidence] if evidence["name"] else evidence["suspects"])}


def hang_and_kill(tape, log, job):
    """Gives the words of the job's first line, of which the first is its pid, and the report."""
    command = [*recording(tape, "--hang-timeout=500ms", mode=None), *job]
    with log.open("w") as stderr, running(command, stderr) as launcher:
        words = launcher.stdout.readline().split()
        assert words, log.read_text()
        deadline = time.monotonic() + PATIENCE_SECONDS
        time.sleep(0.5)
        while not findings(report(tape), "hang") and time.monotonic() < deadline:
            time.sleep(0.1)
        for pid in [int(words[0]), *children(int(words[0]))]:
            os.kill(pid, signal.SIGKILL)
        launcher.wait(timeout=20)
    print(log.read_text())
    return words, shown_report(tape)


def assert_accused(result, culprit):
    lists = [accused(hang) for hang in findings(result, "hang")]
    print(f"{culprit} among {list(map(len, lists))}")
    assert lists, "no hang was reported"
    for names in lists:
        assert any(culprit in name for name in names), names
        assert len(names) <= MOST_SUSPECTS
    assert has_untraced_stretch(result), "the job never left its opening window"


@pytest.mark.parametrize(("kind", "seed"), HANGS)
def test_the_stuck_kernel_is_named_or_among_few(tape, tmp_path, kind, seed):
    job = program("late_trouble", kind, 4 * HANGS.index((kind, seed)) + seed)
    (_, culprit), result = hang_and_kill(tape, tmp_path / "stderr", job)
    assert_accused(result, culprit)


def test_a_graph_of_many_kernels_says_that_its_suspects_are_not_all_listed(tape, tmp_path):
    _, result = hang_and_kill(tape, tmp_path / "stderr", program("late_trouble", "varied_graph", 0))
    (hang,) = findings(result, "hang")
    assert hang["evidence"]["suspect_count"] > len(accused(hang)) == MOST_SUSPECTS


@pytest.mark.parametrize("kind", ["eager", "graph"])
def test_a_stuck_collective_is_named_or_among_few(tape, tmp_path, kind):
    _, result = hang_and_kill(tape, tmp_path / "stderr", script("nccl_hang.py", kind))
    assert_accused(result, "ncclDevKernel_AllReduce")


@pytest.mark.parametrize("seed", range(2))
def test_a_killed_job_keeps_its_last_launches(tape, seed):
    job = program("late_trouble", "killed", seed)
    done, result = run(tape, job, mode=None, status=-signal.SIGKILL)
    last = done.stdout.split()[1]
    assert last in max(result["last_launches"], key=lambda launch: launch["start_ns"])["name"]
    in_last_step = int(last.removeprefix("stage<").removesuffix(">")) + 1
    assert sum(launch_counts(result).values()) == 400 * 100 + in_last_step
    assert has_untraced_stretch(result)


@pytest.mark.parametrize("seed", range(2))
def test_a_faults_suspects_hold_the_culprit(tape, seed):
    done, result = run(tape, program("late_trouble", "fault", seed), mode=None, status=3)
    (fault,) = findings(result, "fault")
    assert "ILLEGAL_ADDRESS" in fault["evidence"]["error"]
    suspects = " ".join(launch["name"] for launch in fault["evidence"]["suspects"])
    # Stage 101 ran just before the last wait that succeeded.
    assert done.stdout.split()[1] in suspects and "stage<101>" not in suspects
    assert has_untraced_stretch(result)
