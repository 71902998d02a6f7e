"""SIGKILL at a random moment loses no launch, and only the last timings."""

import contextlib
import mmap
import os
import random
import signal
import time
from pathlib import Path

import pytest
from gpu.recording import (
    ON_SHARED_GPU,
    children,
    program,
    recording,
    running,
    shown_report,
)
from support import by, wait_until

pytestmark = ON_SHARED_GPU
PID, LAUNCHED, BATCHES, FINISHED_AT = range(4)  # struct Progress of victim.cu
MOST_UNTIMED_NS = 100_000_000


def mapped_progress(path):
    wait_until(lambda: path.exists() and path.stat().st_size)
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)).cast("q")


def recorder_of(launcher):
    commands = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in children(launcher)}
    (recorder,) = (pid for pid, words in commands.items() if b"\0recorder\0" in words)
    return recorder


def is_gone(pid):
    try:
        state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
        return state == b"Z" and len(os.listdir(f"/proc/{pid}/task")) == 1
    except OSError:
        return True


@pytest.mark.parametrize("seed", range(50))
def test_a_killed_job_keeps_its_launches(tape, tmp_path, seed):
    chance = random.Random(seed)
    batch, delay = chance.choice([1, 7, 60, 400]), chance.uniform(0, 0.4)
    killed = ("job", "job and recorder", "job", "everything")[seed % 4]
    print(f"killing {killed} after {delay:.3f} s, in batches of {batch}")
    command = [*recording(tape), *program("victim", tmp_path / "progress", batch)]
    with running(command) as launcher:
        progress = mapped_progress(tmp_path / "progress")
        wait_until(lambda: progress[LAUNCHED] or launcher.poll() is not None)
        assert progress[LAUNCHED], launcher.communicate(timeout=20)
        others = [] if killed == "job" else [recorder_of(launcher.pid)]
        victims = [launcher.pid] * (killed == "everything") + others + [progress[PID]]
        time.sleep(delay)
        for pid in victims:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        print(launcher.communicate(timeout=20)[1])
        wait_until(lambda: all(map(is_gone, victims)))
    result = shown_report(tape)

    kernel = by("name", result["kernels"])["until_killed"]
    timed, launched = kernel["count"], progress[LAUNCHED]
    assert launched <= timed + kernel["untimed"] <= launched + 1
    finished_at = progress[FINISHED_AT : FINISHED_AT + progress[BATCHES]]
    if untimed_batches := finished_at[timed // batch :].tolist():
        assert untimed_batches[-1] - untimed_batches[0] <= MOST_UNTIMED_NS
    assert (result["loss"]["dropped_events"], result["loss"]["damaged_segments"]) == (0, 0)
    assert by("name", result["scopes"])["launching"]["unfinished"] == 1
    if killed == "job":
        end = by("pid", result["processes"])[progress[PID]]["end"]
        assert (end["kind"], end["code"]) == ("signal", signal.SIGKILL)
        assert launcher.returncode == -signal.SIGKILL
