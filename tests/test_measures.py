"""--measure, on the stand-in GPU, which aborts if a measure shares the GPU with other work."""

import json
import re
import subprocess

import pytest
from sampled import NVCC, NVDISASM, PLANTED, kernel_json, kernel_text, planted_line
from standin_cuda.driving import NEEDS_STANDIN, graph_of, recorded, thread, times, untimed_counts
from support import ROOT, by, gputape

pytestmark = NEEDS_STANDIN

# Offset, warps, threads, sectors and their ideal, wavefronts and theirs.
COUNTS = {"STANDIN_COUNTS": "0 10 320 0 0 0 0,16 10 320 320 40 0 0,32 10 80 0 0 64 2"}
STEPS = "init;" + times(6, "kernel fast_gemm 300; kernel relu 300") + "sync"


def measured(tape, script, *options, env=None):
    return recorded(tape, script, "--measure", *options, env=COUNTS | (env or {}))


def noted(result, words):
    return sum(words in note for note in result["notes"])


def test_instructions_are_counted_and_those_launches_are_left_untimed(tmp_path):
    tape = tmp_path / "tape"
    result = measured(tape, STEPS, "gemm", "--measure-launches", "2")
    kernels = by("name", result["kernels"])
    assert (kernels["fast_gemm"]["count"], kernels["relu"]["count"]) == (4, 6)
    assert untimed_counts(result) == {"fast_gemm": 2}
    assert "untimed" not in gputape("report", tape).stdout.split("Recorded for")[0]
    found = kernel_json(tape, "gemm")["measures"]
    assert (found["sass"]["launches"], found["replay"]) == (2, None)
    assert {
        kind: (row["spent"], row["needed"], [place["offset"] for place in row["worst"]])
        for kind, row in found["sass"].items()
        if kind != "launches"
    } == {
        "divergence": (1920, 1440, [32]),
        "uncoalesced": (640, 80, [16]),
        "bank_conflicts": (128, 4, [32]),
    }
    assert "640 sectors where 80 would do (8.00x)" in kernel_text(tape, "gemm")
    assert kernel_json(tape, "relu")["measures"] is None
    lines = gputape("export", tape, "--format", "ndjson", "-o", "-").stdout.splitlines()
    events = [event for event in map(json.loads, lines) if event.get("cause") == "sectors"]
    assert [(event["pc"], event["value"]) for event in events] == [(16, 320)] * 2


def test_names_that_records_share_are_not_freed(tmp_path):
    measured(tmp_path / "tape", STEPS, "gemm", env={"STANDIN_PROFILER": "shared_names"})
    assert "320 sectors where 40 would do" in kernel_text(tmp_path / "tape", "gemm")


def test_a_thread_can_be_cancelled_after_its_measured_launch(tmp_path):
    doomed = thread("doomed", "cancel; kernel gemm 1; sleep 1; kernel never 1")
    result = measured(tmp_path / "tape", f"init; {doomed} join; kernel relu 1; sync", "gemm")
    assert by("name", result["kernels"]).keys() == {"gemm", "relu"}


def test_both_ways_take_turns(tmp_path):
    tape = tmp_path / "tape"
    env = {"STANDIN_METRICS": "memory_throughput=87.5,duration=1234,lts__t=nan"}
    result = measured(tape, STEPS, "f*gem", "--measure-by", "both", "--measure-after=3", env=env)
    assert untimed_counts(result) == {"fast_gemm": 2}
    found = kernel_json(tape, "gemm")["measures"]
    replay = found["replay"]
    assert (found["sass"]["launches"], replay["launches"]) == (1, 1)
    assert (replay["verdict"], replay["memory_permille"]) == ("memory_bound", 875)
    assert (replay["duration_ns"], replay["l2_hit_permille"]) == (1234, None)
    assert re.search(r"busiest memory unit +87.5%", kernel_text(tape, "gemm"))


@pytest.mark.parametrize("way", ["sass", "replay"])
def test_other_threads_are_held_while_a_kernel_is_measured(tmp_path, way):
    rival = "stream {};" + times(200, "kernel other 20; fill 64 10; sleep 100; kernel gemm 300")
    script = "init;" + thread("a", rival.format(1)) + thread("b", rival.format(2))
    options = ("--measure-by", way, "--measure-launches", "100")
    result = measured(tmp_path / "tape", script + "join; sync_device", "gemm", *options)
    assert untimed_counts(result) == {"gemm": 100}
    assert by("name", result["kernels"])["other"]["count"] == 400


@pytest.mark.parametrize(
    ("script", "options", "words"),
    [
        ("kernel ncclDevKernel_AllReduce 5;" * 2, ["*"], "waits for other ranks"),
        ("kernel ncclDevKernel 5; kernel gemm 5", ["gemm", "--measure-by=replay"], "would undo"),
        ("stream 1;" + graph_of("kernel gemm 5") + "graph", ["gemm"], "inside its graph"),
        ("kernel gemm 5", ["conv"], "no traced launch has 'conv'"),
        ("kernel gemm 5", ["gemm", "--measure-after=1"], "--measure-after"),
        ("kernel gemm 5", ["gemm", "--pc-sampling"], "record twice"),
    ],
)
def test_a_refusal_has_its_cause_and_leaves_the_timings(tmp_path, script, options, words):
    result = measured(tmp_path / "tape", f"init; {script}; sync", *options)
    assert noted(result, words) == 1
    assert result["kernels"] and not untimed_counts(result)


@pytest.mark.parametrize("way", ["sass", "replay"])
def test_denied_counters_cost_only_the_measures(tmp_path, way):
    env = {"STANDIN_PROFILER": "denied"}
    result = measured(tmp_path / "tape", STEPS, "*", "--measure-by", way, env=env)
    assert noted(result, "NVreg_RestrictProfilingToAdminUsers") == 1
    assert [kernel["count"] for kernel in result["kernels"]] == [6, 6]


def test_a_kernel_that_runs_on_is_not_waited_for(tmp_path):
    script = "init; stream 1; kernel resident -1; stream 2; kernel gemm 5; kernel gemm 5; sync"
    result = measured(tmp_path / "tape", script, "gemm", "--measure-launches", "2")
    assert noted(result, "did not end within") == 1


def test_counts_that_are_all_zero_are_a_failure(tmp_path):
    result = measured(tmp_path / "tape", STEPS, "gemm", env={"STANDIN_COUNTS": "0 0 0 0 0 0 0"})
    assert noted(result, "counted no instruction") == 1


def test_an_ideal_that_the_chip_lacks_is_unknown(tmp_path):
    tape = tmp_path / "tape"
    measured(tape, STEPS, "gemm", env={"STANDIN_PROFILER": "no_ideal"})
    found = kernel_json(tape, "gemm")["measures"]["sass"]["uncoalesced"]
    assert found == {"spent": 320, "needed": None, "worst": []}


@pytest.mark.skipif(not (NVCC and NVDISASM), reason="needs nvcc and nvdisasm")
def test_counts_join_the_listing_of_a_real_binary(tmp_path):
    tape, cubin = tmp_path / "tape", tmp_path / "stalls.cubin"
    options = ["-cubin", "-arch=sm_90", "-lineinfo", f"-I{ROOT}/src"]
    subprocess.run([NVCC, *options, PLANTED, "-o", cubin], check=True)
    code = subprocess.check_output([NVDISASM, "-c", cubin], text=True)
    load = int(re.search(r"^\.text\.uncoalesced:$.*?/\*(\w+)\*/\s+LDG", code, re.S | re.M)[1], 16)
    script = f"init; module {cubin}; kernel uncoalesced 5; sync"
    measured(tape, script, "uncoal", env={"STANDIN_COUNTS": f"{load} 1000 32000 32000 4000 0 0"})
    detail = kernel_json(tape, "uncoalesced")
    (worst,) = detail["measures"]["sass"]["uncoalesced"]["worst"]
    assert (worst["file"], worst["line"]) == (str(PLANTED), planted_line(PLANTED, "uncoalesced"))
    (counted,) = (one for one in detail["disassembly"][0]["instructions"] if one["measured"])
    assert counted["text"].startswith("LDG") and counted["measured"]["sectors"] == 32000
    assert re.search(r"1,000 32\.0  8\.0x  \w{6}  LDG", kernel_text(tape, "uncoalesced"))


@pytest.mark.parametrize(
    "options",
    [
        ["--measure", ""],
        ["--measure-by", "replay"],
        ["--measure", "k", "--measure-by", "magic"],
        ["--measure", "k", "--measure-launches", "0"],
        ["--measure", "k", "--measure-after", "-1"],
    ],
)
def test_bad_usage(options):
    assert "--measure" in gputape("run", *options, "--", "true", status=2).stderr


def test_a_chip_without_counters_for_dram_is_replayed_for_the_rest(tmp_path):
    env = {"STANDIN_PROFILER": "gb10b", "STANDIN_METRICS": "lts__t_sector_hit_rate=70"}
    measured(tmp_path / "tape", STEPS, "gemm", "--measure-by", "replay", env=env)
    found = kernel_json(tmp_path / "tape", "gemm")["measures"]["replay"]
    assert (found["dram_bytes"], found["dram_permille"]) == (None, None)
    assert (found["memory_permille"], found["l2_hit_permille"]) == (200, 700)
