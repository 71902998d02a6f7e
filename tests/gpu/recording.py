"""What the tests on a real GPU share. They may run side by side: pytest -m gpu -n 6"""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import BUILD, GPUTAPE, ROOT, report

# Tests hold this file's lock shared; a job that must have the GPU to itself holds it alone.
GPU_LOCK = Path(__file__)
PYTHON_ENV = {
    "PYTHONPATH": str(ROOT / "examples"),
    "OMP_NUM_THREADS": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
SHOWN_ROWS = 8
UNSHOWN = {
    "metrics",
    "throttling",
    "start",
    "window",
    "detail",
    "steps",
    "host",
    "mangled",
    "device",
}
ON_SHARED_GPU = [pytest.mark.gpu, pytest.mark.usefixtures("shared_gpu")]


def program(name, *arguments):
    return [str(BUILD / "tests" / "gpu" / name), *map(str, arguments)]


def script(name, *arguments):
    return [sys.executable, str(ROOT / "tests" / "gpu" / name), *map(str, arguments)]


def shortened(value):
    if isinstance(value, dict):
        shown = {key for key, item in value.items() if item not in (None, [])} - UNSHOWN
        return {key: shortened(item) for key, item in value.items() if key in shown}
    if isinstance(value, list):
        more = [f"{len(value) - SHOWN_ROWS} more"] if len(value) > SHOWN_ROWS else []
        return [*map(shortened, value[:SHOWN_ROWS]), *more]
    return value[:240] if isinstance(value, str) else value


def shown_report(tape):
    """Prints the report's gist, which pytest shows if the test fails: GPU time is scarce."""
    result = report(tape)
    for key, value in shortened(result).items():
        print(f"{key}:", json.dumps(value, separators=(",", ":")))
    return result


def run(tape, command, *options, status=0, timeout=40):
    """Records a command; gives the finished process and the report."""
    arguments = ("run", "-o", tape, *options, "--", *command)
    with running([GPUTAPE, *arguments]) as process:
        stdout, stderr = process.communicate(timeout=timeout)
    print(f"status {process.returncode}\nstdout: {stdout[-1000:]}\nstderr: {stderr[-2000:]}")
    result = shown_report(tape)
    assert process.returncode == status
    return subprocess.CompletedProcess(arguments, status, stdout, stderr), result


def recorded(tape, command, *options, **keywords):
    return run(tape, command, *options, **keywords)[1]


def children(parent):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == parent:
                found.append(int(stat.parent.name))
    return found


def kill_tree(pid):
    below = children(pid)
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    for child in below:
        kill_tree(child)


@contextlib.contextmanager
def running(command, stderr=subprocess.PIPE, stdin=subprocess.DEVNULL, env=PYTHON_ENV):
    """A failed test leaves nothing behind on the GPU."""
    with subprocess.Popen(
        list(map(str, command)),
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        env=os.environ | env,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_tree(process.pid)


def kernel_counts(result):
    """Kernels that have a timing, by name."""
    return {kernel["name"]: kernel["count"] for kernel in result["kernels"] if kernel["count"]}


def findings(result, kind):
    return [finding for finding in result["findings"] if finding["kind"] == kind]


def troubles(result):
    """Findings on speed are left out: they depend on the machine."""
    return [each for kind in ("fault", "hang", "death") for each in findings(result, kind)]


def assert_complete(result):
    assert (result["loss"]["dropped_events"], result["loss"]["damaged_segments"]) == (0, 0)
    assert result["in_flight"] == []
    assert [kernel["name"] for kernel in result["kernels"] if kernel["untimed"]] == []
    assert findings(result, "hang") + findings(result, "fault") == []
