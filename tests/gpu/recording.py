"""What the tests on a real GPU share. They may run side by side: pytest -m gpu -n 6"""

import contextlib
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support import BUILD, GPUTAPE, ROOT, report

sys.path.insert(0, str(ROOT / "bench"))
from overhead.tools import nsys_tool
from overhead.workloads import ENVIRONMENT

# Tests hold this file's lock shared; a job that must have the GPU to itself holds it alone.
GPU_LOCK = Path(__file__)
NSYS_KERNELS = 150_000
# An empty .qdstrm takes under 2 MB, and a kernel adds about 49 bytes. A .nsys-rep is compressed.
LEAST_NSYS_BYTES = {".qdstrm": 4_000_000, ".nsys-rep": 1_000_000}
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


def recording(tape, *options, mode="full"):
    """What comes before a job's command. With None for `mode` it runs in the default one."""
    chosen = not mode or any(str(option).startswith(("--mode", "--budget")) for option in options)
    return [GPUTAPE, "run", "-o", tape, *([] if chosen else ["--mode", mode]), *options, "--"]


def cycling(launches):
    """The environment in which a detail window opens or closes after so many launch calls."""
    return {"GPUTAPE_CYCLE_WINDOWS": str(launches)}


def run(tape, command, *options, status=0, timeout=40, mode="full", env=None):
    """Records a command; gives the finished process and the report."""
    arguments = [*recording(tape, *options, mode=mode), *command]
    with running(arguments, env=env) as process:
        stdout, stderr = process.communicate(timeout=timeout)
    print(f"{tape.name}: status {process.returncode}")
    print(f"stdout: {stdout[-1000:]}\nstderr: {stderr[-2000:]}")
    result = shown_report(tape)
    assert process.returncode == status
    return subprocess.CompletedProcess(arguments, status, stdout, stderr), result


def recorded(tape, command, *options, **keywords):
    return run(tape, command, *options, **keywords)[1]


def under_nsys_too(tape, outer, mode="full", env=None):
    """Checks that Nsight Systems has the job's kernels, and gives our report."""
    nsys = nsys_tool("nsys", "node")
    if not Path(nsys.needs).exists():
        pytest.skip("needs Nsight Systems")
    theirs = [word.replace("OUTPUT", str(tape.parent)) for word in nsys.wrapper]
    ours = recording(tape, mode=mode)
    wrappers = ours + theirs if outer == "gputape" else theirs + ours
    with running(wrappers + program("counted", "many", NSYS_KERNELS), env=env) as process:
        print(*(text[-1500:] for text in process.communicate(timeout=40)))
    result = shown_report(tape)
    assert process.returncode == 0
    (written,) = tape.parent.glob("nsys.*")
    assert written.stat().st_size > LEAST_NSYS_BYTES[written.suffix]
    return result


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
def running(command, stderr=subprocess.PIPE, stdin=subprocess.DEVNULL, env=None):
    """A failed test leaves nothing behind on the GPU."""
    with subprocess.Popen(
        list(map(str, command)),
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        env=os.environ | ENVIRONMENT | (env or {}),
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_tree(process.pid)


def kernel_counts(result):
    """Kernels that have a timing, by name."""
    return {kernel["name"]: kernel["count"] for kernel in result["kernels"] if kernel["count"]}


def launch_counts(result):
    """All launches, by name."""
    counts = Counter()
    for kernel in result["kernels"]:
        counts[kernel["name"]] += kernel["count"] + kernel["untimed"]
    return dict(counts)


def has_untraced_stretch(result):
    """Launches that never finished do not count."""
    return sum(kernel["count"] - kernel["traced_count"] for kernel in result["kernels"]) > 1000


def window_count(result):
    windows = (result["budget"] or {}).get("windows")
    return windows["count"] if windows else 0


def findings(result, kind):
    return [finding for finding in result["findings"] if finding["kind"] == kind]


def troubles(result):
    """Findings on speed are left out: they depend on the machine."""
    return [each for kind in ("fault", "hang", "death") for each in findings(result, kind)]


def assert_no_loss(result):
    assert (result["loss"]["dropped_events"], result["loss"]["damaged_segments"]) == (0, 0)
    assert findings(result, "hang") + findings(result, "fault") == []
    assert [note for note in result["notes"] if "hook" in note] == []


def assert_complete(result):
    assert_no_loss(result)
    assert result["in_flight"] == []
    assert [kernel["name"] for kernel in result["kernels"] if kernel["untimed"]] == []
