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
from overhead.results import Results, WorkerResult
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


@pytest.mark.parametrize(
    ("cost", "verdict"), [(2e4, "met"), (9e4, "within the noise"), (2e5, "MISSED")]
)
def test_verdicts(cost, verdict):
    chance = random.Random(2)
    runs = (simulated(chance, {"none": 0, "budget": cost}, spread=1e4) for _ in range(100))
    judged = [(t.text, t.verdict) for results in runs for t in all_targets(results) if t.measured]
    assert len(judged) == 100
    assert judged.count(("budget above no tool", verdict)) >= 90


def test_a_failing_tool_costs_only_its_own_row(tmp_path):
    broken = tmp_path / "gputape"
    broken.write_text("#!/bin/sh\necho out of order >&2\nexit 1\n")
    broken.chmod(0o755)
    saved = tmp_path / "saved.json"
    command = [sys.executable, ROOT / "bench" / "run"]
    options = ["--build", tmp_path, "--workloads=cpu", "--tools=none,gputape", "--rounds=2"]
    done = subprocess.run([*command, *options, "--json", saved], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "FAILED: 3 x cpu under gputape: ended early: out of order" in done.stdout
    workers = json.loads(saved.read_text())["workers"]
    assert [len(worker["slices"].get("cpu", [])) for worker in workers] == [2, 2, 2, 0, 0, 0]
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
    workers = fleet.Fleet(setting, program, [tools["none"], tools["gpufl"]])
    workers.prepare()
    assert len(workers.working()) == 6
    workers.run_slice(workers.working()[-1], program.workloads[0])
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
