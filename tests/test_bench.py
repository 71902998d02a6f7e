"""The benchmark's own logic: its intervals, its verdicts, and tools that fail."""

import gzip
import json
import random
import subprocess
import sys

import pytest
from support import ROOT

sys.path.insert(0, str(ROOT / "bench"))
from overhead import fleet
from overhead.estimates import time_above
from overhead.gpuflight import count_kernels
from overhead.processes import divide_cores
from overhead.results import Period, Results, WorkerResult
from overhead.targets import all_targets
from overhead.tools import all_tools
from overhead.workloads import all_programs


def simulated(chance, costs, spread):
    """Each worker has a bias of its own, and each round slows all workers alike."""
    rounds = [chance.gauss(0, 3e5) for _ in range(8)]
    results = Results("simulated")
    for tool, cost in costs.items():
        for bias in (chance.gauss(0, spread) for _ in range(4)):
            slices = [9e6 + cost + bias + drift + chance.gauss(0, spread / 3) for drift in rounds]
            results.workers.append(WorkerResult("small", tool, {"small": slices}))
    return results


def test_intervals_cover_the_truth_19_times_in_20():
    chance = random.Random(1)
    runs = (simulated(chance, {"none": 0, "gputape": 5e5}, spread=1e5) for _ in range(600))
    found = [time_above(results, "small", "gputape", none=1) for results in runs]
    covered = sum(abs(estimate.mean - 5e5) <= estimate.margin for estimate in found)
    assert 0.93 <= covered / len(found) <= 0.985


def in_blocks(chance, cost):
    """Brief slow spells hit both workers of a block, which run back to back."""
    results = Results("simulated")
    for _ in range(12):
        spells = [chance.expovariate(1 / 1e6) for _ in range(8)]
        for tool, added in (("none", 0), ("gputape", cost)):
            bias = chance.gauss(0, 5e4)
            slices = [9e6 + added + bias + spell for spell in spells]
            results.workers.append(WorkerResult("small", tool, {"small": slices}))
    return results


def test_blocks_narrow_the_interval_and_it_still_covers_the_truth():
    chance = random.Random(3)
    found = [time_above(in_blocks(chance, 5e4), "small", "gputape", none=1) for _ in range(600)]
    covered = sum(abs(estimate.mean - 5e4) <= estimate.margin for estimate in found)
    assert 0.93 <= covered / len(found) <= 0.985
    assert max(estimate.margin for estimate in found) < 1e5  # unpaired it is about 3e5


def steady(tool, steps, program="small", timed=None):
    return [WorkerResult(program, tool, {program: [ns]}, timed=timed) for ns in steps]


def judged(workers):
    return {t.text: t for t in all_targets(Results("made up", workers)) if t.measured}


@pytest.mark.parametrize(
    ("percent", "spread", "verdict"),
    [
        (0.8, 0.5, "met"),
        (0.8, 2, "within the noise"),
        (1.2, 0.5, "within the noise"),
        (2, 0.5, "MISSED"),
    ],
)
def test_the_mean_must_be_within_one_percent_and_the_interval_within_two(percent, spread, verdict):
    ours = [1e5 * (100 + percent + sign * spread) for sign in (1, -1) * 3]
    workers = steady("none", [1e7] * 6) + steady("gputape", ours)
    assert judged(workers)["gputape above no tool"].verdict == verdict


@pytest.mark.parametrize(("timed_percent", "expected"), [(0, 0.8), (0.1, 0.7), (5, 0.5)])
def test_windows_are_topped_up_to_their_share_of_a_long_run(timed_percent, expected):
    def costing(percent):
        return Period(1, windows=1, windows_ns=3 * 1.005e7 * percent / 100)

    workers = steady("none", [1e7] * 6)
    workers += steady("gputape", [1.005e7] * 6, timed=costing(timed_percent))
    workers += steady("gputape", [1.005e7], "small-alone", costing(0.3))
    whole = judged(workers)["the same with a long run's windows"]
    assert whole.measured.mean == pytest.approx(expected)


def test_the_default_mode_is_compared_with_full_mode_step_for_step():
    workers = steady("full", [1e7], "small-alone", Period(2, {"a": 600, "b": 400}))
    workers += steady("gputape", [1e7] * 2, "small-alone", Period(2, {"a": 620, "b": 420}))
    found = judged(workers)
    assert found["GPU time a step, error"].measured.mean == pytest.approx(4)
    assert found["top ten shares, worst error"].measured.mean == pytest.approx(60 - 6200 / 104)


def test_a_failing_tool_costs_only_its_own_row(tmp_path):
    broken = tmp_path / "gputape"
    broken.write_text("#!/bin/sh\necho out of order >&2\nexit 1\n")
    broken.chmod(0o755)
    saved = tmp_path / "saved.json"
    command = [sys.executable, ROOT / "bench" / "run"]
    options = ["--build", tmp_path, "--workloads=cpu", "--tools=none,gputape", "--rounds=2"]
    options += ["--workers=gputape=3,2"]
    done = subprocess.run([*command, *options, "--json", saved], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "FAILED: 3 x cpu under gputape: ended early: out of order" in done.stdout
    workers = json.loads(saved.read_text())["workers"]
    assert (
        sorted((w["tool"], len(w["slices"].get("cpu", []))) for w in workers)
        == [("gputape", 0)] * 3 + [("none", 2)] * 2
    )
    shown = subprocess.run([*command, "--show", saved], capture_output=True, text=True)
    assert shown.stdout == done.stdout


def test_a_hanging_gpuflight_costs_only_its_own_row(tmp_path, monkeypatch):
    hanging = tmp_path / "gpufl"
    hanging.write_text("#!/bin/sh\necho reply=$$\nexec sleep 600\n")
    hanging.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(fleet, "SLICE_SECONDS", 0.1)
    monkeypatch.setattr(fleet, "GRACE_SECONDS", 60)
    tools = all_tools(tmp_path)
    setting = fleet.Setting(tmp_path, tmp_path, divide_cores(), random.Random(0))
    program = all_programs(tmp_path)[-1]
    workers = fleet.Fleet(setting, program, {tools["none"]: 3, tools["gpufl"]: 3})
    workers.prepare()
    assert len(workers.working()) == 6
    hung = next(worker for worker in workers.working() if worker.tool.name == "gpufl")
    workers.run_slice(hung, program.workloads[0])
    assert [worker.tool.name for worker in workers.working()] == ["none"] * 3
    workers.finish()


def test_gpuflights_kernels_are_counted_over_all_its_files(tmp_path):
    def line(kind, rows):
        batch = {"version": 1, "type": kind, "columns": ["a", "b"], "rows": [[1, 2]] * rows}
        return json.dumps(batch, separators=(",", ":")) + "\n"

    first = line("kernel_event_batch", 3) + line("memcpy_event_batch", 5)
    (tmp_path / "session").mkdir()
    for number, text in enumerate([first, line("kernel_event_batch", 1)]):
        (tmp_path / "session" / f"device.{number}.log.gz").write_bytes(gzip.compress(text.encode()))
    assert count_kernels(tmp_path) == 4
