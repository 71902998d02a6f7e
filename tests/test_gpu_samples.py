"""PC sampling on a real GPU. It samples one context at a time, so each test has the GPU alone."""

import csv
import json
import shutil
import signal
import subprocess
import sys

import pytest
from gpu.recording import assert_complete, kernel_counts, program, recorded, run, script
from python_support import needs_package
from python_support import recorded as recorded_python
from sampled import PLANTED, blamed, hottest, kernel_json, planted_line
from support import ROOT, by

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("whole_gpu")]
ON = "--pc-sampling"
LAUNCHES = 50
CAUSES = {
    "uncoalesced": {"long_scoreboard", "lg_throttle"},
    "bank_conflicts": {"short_scoreboard", "mio_throttle"},
    "barrier_imbalance": {"barrier"},
    "dependent_chain": {"wait"},
    "many_registers": {"long_scoreboard"},
}
STALL_METRIC = "smsp__pcsamp_warps_issue_stalled_"


def sampled(tape, name, *options):
    result = recorded(tape, program("stalls", name, LAUNCHES), ON, *options)
    assert kernel_counts(result) == {name: LAUNCHES}
    assert_complete(result)
    detail = kernel_json(tape, name)
    print(detail["pc_samples"], [listing["problem"] for listing in detail["disassembly"]])
    return detail


@pytest.mark.parametrize("name", CAUSES)
def test_the_planted_line_and_cause_come_first(tape, name):
    detail = sampled(tape, name)
    file, line = hottest(detail["disassembly"][0])
    assert detail["pc_samples"]["leading_stall"] in CAUSES[name]
    assert (file["path"], file["source"]) == (str(PLANTED), "found")
    assert blamed(line) == planted_line(PLANTED, name)
    if name == "many_registers":
        assert detail["kernel"]["occupancy"]["limit"] == "registers"


def ncu_table(profile, page):
    command = ["ncu", "--import", profile, f"--page={page}", "--csv", "--print-units=base"]
    text = subprocess.check_output(command, text=True, timeout=120)
    rows = csv.reader(line for line in text.splitlines() if line.startswith('"'))
    head, *body = [row for row in rows if len(row) > 5]
    return [dict(zip(head, row, strict=False)) for row in body]


def number(text):
    return float(text.replace(",", "") or 0)


@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
@pytest.mark.parametrize("name", CAUSES)
def test_nsight_compute_agrees(tape, name):
    detail = sampled(tape, name)
    (listing,) = detail["disassembly"]
    profile = tape.with_suffix(".ncu-rep")
    command = ["ncu", "--section=SourceCounters", "--clock-control=none", "--export", profile]
    subprocess.run([*command, *program("stalls", name, 1)], check=True, timeout=120)
    stalls = {
        metric.removeprefix(STALL_METRIC): number(value)
        for metric, value in ncu_table(profile, "raw")[-1].items()
        if metric.startswith(STALL_METRIC) and not metric.endswith("_not_issued")
    }
    assert detail["pc_samples"]["leading_stall"] == max(stalls, key=stalls.get)
    by_line = {}
    for ours, theirs in zip(listing["instructions"], ncu_table(profile, "source"), strict=False):
        line = ours["places"][0]["line"] if ours["places"] else None
        by_line[line] = by_line.get(line, 0) + number(theirs["# Samples"])
    assert hottest(listing)[1]["line"] == max(by_line, key=by_line.get)


@pytest.mark.parametrize(
    "options", [["--pc-mode=serialized"], ["--pc-period=2^14"], ["--pc-stalls=barrier"]], ids=str
)
def test_other_settings_find_the_same(tape, options):
    assert sampled(tape, "barrier_imbalance", *options)["pc_samples"]["leading_stall"] == "barrier"


def test_sampling_outlives_an_overflow(tape):
    job = program("stalls", "many_registers", 600)
    result = recorded(tape, job, "--pc-period=2^15", "--pc-buffer=2M")
    assert "buffers of PC samples" in [loss["what"] for loss in result["loss"]["dropped"]]
    assert result["pc_samples"]["total"] > 1_000_000


def test_a_stuck_kernel_is_sampled_while_it_hangs(tape):
    options = (ON, "--hang-timeout=2s", "--kill-on-hang")
    job = program("trouble", "hang", 1)
    result = recorded(tape, job, *options, status=-signal.SIGKILL)
    assert result["pc_samples"]["kernels"][0]["mangled"] == "stuck_kernel"


def test_tracing_resumes_for_each_capture_range(tape):
    result = recorded(tape, program("phases", "ranged"), ON, "--capture-range")
    assert kernel_counts(result) == {"inside": 14}


@pytest.mark.parametrize("options", [[ON], ["--capture-range"], [ON, "--capture-range"]], ids=str)
def test_a_kernel_that_waits_for_the_host_is_not_waited_for(tape, options):
    done, _ = run(tape, program("phases", "resident"), *options)
    assert done.stdout.splitlines() == ["running"] * 4


@pytest.mark.parametrize("option", ["--mode=full", "--budget=20%", "--capture-range"])
def test_sampling_under_threads_and_graphs_does_no_harm(tape, option):
    result = recorded(tape, program("churn", "churn", 1500), ON, option, timeout=10)
    assert {loss["what"] for loss in result["loss"]["dropped"]} <= {"launches' PC samples"}
    assert [kernel["untimed"] for kernel in result["kernels"]] == [0]
    assert [note for note in result["notes"] if "CUPTI_ERROR" in note] == []


def test_torch_profiler_works_beside_it(tape, tmp_path):
    done, result = run(tape, script("torch_beside_peer.py", "torch.profiler", tmp_path), ON)
    assert json.loads(done.stdout)["seen"] == [30, 40]
    assert by("name", result["scopes"])["after"]["gpu_ns"] > 0


def test_compiled_kernels_in_a_graph_have_their_lines(tape):
    done, result = run(tape, script("compiled_graphs.py"), ON, timeout=180)
    assert done.stdout == "0.0\n"
    assert_complete(result)
    assert any("triton_" in line["mangled"] for line in result["pc_samples"]["lines"])


def test_a_triton_kernel_maps_to_its_python_line(tape):
    source = ROOT / "tests/gpu/triton_stalls.py"
    recorded(tape, script(source.name), ON, timeout=120)
    file, line = hottest(kernel_json(tape, "gather")["disassembly"][0])
    assert (file["path"], blamed(line)) == (str(source), planted_line(source, "gather"))
    assert "tl.load" in line["text"]


@pytest.mark.parametrize("mode", ["full", "budget"])
def test_pytorch_is_sampled_and_only_its_used_binaries_are_kept(tape, mode):
    job = [sys.executable, ROOT / "examples/train.py", "--steps", 300]
    result = recorded(tape, job, ON, "--mode", mode, timeout=180)
    assert result["loss"]["dropped"] == []
    assert_complete(result)
    for kernel in result["pc_samples"]["kernels"][:5]:
        assert kernel_json(tape, kernel["mangled"])["disassembly"][0]["problem"] is None
    assert sum(path.stat().st_size for path in tape.glob("*.binary")) < 64 << 20


@needs_package
def test_a_region_has_its_own_totals(tape):
    code = """
        import torch
        x = torch.ones(8192, 8192, device="cuda")
        x @ x
        with gputape.pc_region("idle") as idle:
            pass
        with gputape.pc_region("product") as product:
            x @ x
        assert idle.samples == 0 and product.samples > 1000, (idle, product)
    """
    regions = recorded_python(tape, code, "--pc-when=regions")["pc_samples"]["regions"]
    assert [region["name"] for region in regions] == ["product"]
