"""What the benchmarks of answers share: the build, generated tapes, and the cost of a command.

They need GNU time, and a build with -DGPUTAPE_TESTS=ON -DGPUTAPE_BENCH=ON in build/ or in
$GPUTAPE_BUILD.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUTAPE_BUILD", ROOT / "build")).resolve()
GPUTAPE = BUILD / "gputape"
RECORDED = {"h100-eager": "eager.tape", "h100-graph": "graph.tape"}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    output: bytes


def run(*command: str | Path) -> Cost:
    """Raises RuntimeError with the command's last words if it fails."""
    with tempfile.NamedTemporaryFile("r") as usage:
        # A child of Python would start with Python's peak of memory.
        timed: list[str | Path] = ["/usr/bin/time", "-f", "%U %S %M", "-o", usage.name, *command]
        began = time.perf_counter()
        done = subprocess.run(timed, capture_output=True)
        wall = time.perf_counter() - began
        if done.returncode:
            words = done.stderr.decode(errors="replace").strip().splitlines()
            raise RuntimeError(words[-1] if words else f"status {done.returncode}")
        user, system, kibibytes = map(float, usage.read().split())
    return Cost(wall, user + system, kibibytes * 1024 / 1e6, done.stdout)


def make_tape(shape: str, events: int, tape: Path) -> Path:
    """A shape of make_tape/shapes.c, a RECORDED tape repeated, or ranks of 100,000 events each:
    "ranks" have a track each and hang, "hosts" are eight to a track."""
    if shape in ("ranks", "hosts"):
        ranks = max(2, round(events * 1.024e-5))
        settings = {"ranks": ranks, "per_host": 8, "kernels": 92}
        settings["steps"] = min(1000, events // ranks // 90)
        if shape == "ranks":
            settings |= {"track_a_rank": 1, "absent_rank": ranks * 3 // 4, "late_rank": 0}
        run(BUILD / "tests/ranks/make_ranks", tape, *(f"{k}={v}" for k, v in settings.items()))
    else:
        source = ROOT / "tests/fixtures/tapes" / RECORDED[shape] if shape in RECORDED else shape
        run(BUILD / "bench/make_tape", source, str(events), tape)
    return tape
