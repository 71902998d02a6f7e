"""Opening and closing detail windows does no harm, whatever the job's threads are doing."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE

import pytest
from gpu.recording import (
    assert_no_loss,
    cycling,
    launch_counts,
    program,
    recording,
    running,
    script,
    window_count,
)
from support import report

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("whole_gpu")]
MOST_BYTES_A_CYCLE = 300_000  # which CUPTI keeps; a week has some 200 windows
SETTLING_CYCLES = 20
BUSY, RESIDENT = program("cycles", "busy"), program("cycles", "resident")


def private_bytes(pid):
    match = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(match[1]) if match else 0


def cycle(tape, job, counts, cycles, seconds):
    """Runs the job until all jobs together have had so many windows."""
    log, sizes = tape.with_suffix(".log"), {}
    command = [*recording(tape, mode=None), *job]
    with log.open("w") as stderr, running(command, stderr, PIPE, cycling(100)) as launcher:
        pid = launcher.stdout.readline().strip()
        assert pid, log.read_text()
        start = time.monotonic()
        while sum(counts.values()) < cycles and time.monotonic() < start + seconds:
            time.sleep(1)
            counts[tape] = window_count(report(tape))
            assert Path(f"/proc/{pid}").exists(), log.read_text()
            if counts[tape] >= SETTLING_CYCLES:
                sizes[counts[tape]] = private_bytes(pid)
        ran = launcher.communicate("", timeout=20)[0]
        took = time.monotonic() - start
    assert launcher.returncode == 0, log.read_text()
    result = report(tape)
    counts[tape] = window_count(result)
    assert len(sizes) > 1, f"only {counts[tape]} windows in {took:.0f} s: {result['notes']}"
    (first, before), (last, after) = min(sizes.items()), max(sizes.items())
    growth = (after - before) * ranks_of(job) / (last - first)
    hold = result["budget"]["windows"]["longest_hold_ns"] / 1e6
    print(f"{tape.name}: {counts[tape]} cycles in {took:.0f} s, longest hold {hold:.1f} ms,")
    print(f"  {growth / 1000:.0f} KB a cycle, {ran.strip()}")
    ran, counted = json.loads(ran), launch_counts(result)
    assert {part: sum(n for name, n in counted.items() if part in name) for part in ran} == ran
    assert_no_loss(result)
    assert growth <= MOST_BYTES_A_CYCLE


def ranks_of(job):
    return 1 if job in (BUSY, RESIDENT) else 2


def assert_harmless(folder, jobs, cycles, seconds):
    counts = {folder / f"job{number}": 0 for number in range(len(jobs))}
    with ThreadPoolExecutor(len(jobs)) as pool:
        pairs = zip(list(counts), jobs, strict=True)
        runs = [pool.submit(cycle, tape, job, counts, cycles, seconds) for tape, job in pairs]
    print(f"{sum(counts.values())} cycles in all; failures: {[run.exception() for run in runs]}")
    for run in runs:
        run.result()
    assert sum(counts.values()) >= cycles


def test_the_stress_program_is_sound_with_no_tool():
    with running(RESIDENT, stdin=PIPE) as job:
        job.stdout.readline()
        time.sleep(1.5)
        ran, errors = job.communicate("", timeout=20)
    assert job.returncode == 0, errors
    assert all(json.loads(ran).values())


def test_one_process(tmp_path):
    """It has the GPU to itself, so its longest hold is a real job's."""
    assert_harmless(tmp_path, [RESIDENT], 150, seconds=12)


def test_five_thousand_cycles(tmp_path):
    assert_harmless(tmp_path, [RESIDENT, BUSY], 5000, seconds=150)


def test_pytorch(tmp_path):
    assert_harmless(tmp_path, [script("torch_cycles.py")], 400, seconds=20)
