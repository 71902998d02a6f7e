"""Hardware counters and exact measures on a real GPU, which each test has alone."""

import subprocess
import sys

import pytest
from gpu.recording import assert_complete, program, recorded
from sampled import PLANTED, kernel_json, planted_line
from support import by, gputape

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("whole_gpu")]
VERDICTS = {"streaming": "memory_bound", "arithmetic": "compute_bound", "lonely": "neither"}


def test_doctor_can_sample():
    assert "sampling starts on every GPU" in gputape("doctor").stdout


@pytest.mark.parametrize("period", ["100us", "500us"])
def test_planted_limits_are_found(tape, period):
    result = recorded(tape, program("limits", "limits", 3), "--counters-period", period)
    assert_complete(result)
    kernels = by("name", result["bounds"]["kernels"])
    assert {name: row["verdict"] for name, row in kernels.items()} == VERDICTS | {"tiny": None}
    for name, verdict in VERDICTS.items():  # a clock that is off would mix the neighbours in
        assert kernels[name]["samples_by_verdict"][verdict] >= 0.95 * kernels[name]["samples"]


def test_tensor_cores_bound_a_large_matrix_product(tape):
    make = "import torch; x = torch.randn(8192, 8192, device='cuda').bfloat16()"
    job = [sys.executable, "-c", f"{make}; [(x @ x).max().item() for _ in range(1200)]"]
    product = recorded(tape, job, "--counters-period=200us")["bounds"]["kernels"][0]
    assert product["verdict"] == "compute_bound" and product["percent"]["tensor_active"] > 60


def test_the_sampler_has_no_context(tape):
    listing = "nvidia-smi --query-compute-apps=pid --format=csv,noheader"
    found = tape.with_suffix(".apps")
    job = f"{' '.join(program('limits', 'limits', 6))} & sleep 4; {listing} >{found}; wait"
    before = len(subprocess.check_output(listing.split(), text=True).split())
    assert recorded(tape, ["sh", "-c", job], "--counters")["bounds"]
    assert len(found.read_text().split()) <= before + 1


def test_a_replay_agrees(tape):
    recorded(tape, program("limits", "limits", 1), "--measure", "*", "--measure-by", "replay")
    found = {name: kernel_json(tape, name)["measures"]["replay"]["verdict"] for name in VERDICTS}
    assert found == VERDICTS


@pytest.mark.parametrize("name", ["uncoalesced", "bank_conflicts"])
def test_the_planted_line_wastes_most(tape, name):
    result = recorded(tape, program("stalls", name, 5), "--measure", name)
    (kernel,) = result["kernels"]
    assert (kernel["count"], kernel["untimed"]) == (4, 1)
    assert kernel["max_ns"] < 1.5 * kernel["min_ns"]  # it has its own code back
    waste = kernel_json(tape, name)["measures"]["sass"][name]
    assert waste["spent"] > 4 * waste["needed"]
    assert waste["worst"][0]["line"] == planted_line(PLANTED, name)


def test_both_ways_measure_several_kernels_and_leave_tracing_on(tape):
    options = ("--measure", "*", "--measure-by", "both")
    result = recorded(tape, program("limits", "limits", 6), *options)
    for kernel in result["kernels"]:
        measures = kernel_json(tape, kernel["name"])["measures"]
        assert (measures["sass"]["launches"], measures["replay"]["launches"]) == (1, 1)
        assert kernel["count"] > 0


@pytest.mark.parametrize("way", ["sass", "replay"])
def test_results_do_not_change(tape, way):
    """The program fails if a launch took effect twice, in device or in pinned memory."""
    options = ("--measure", "tallying", "--measure-by", way, "--measure-launches", "4")
    recorded(tape, program("limits", "tally", 3), *options)
    found = kernel_json(tape, "tallying")["measures"][way]
    assert found["launches"] == 4
    if way == "sass":
        assert found["divergence"]["spent"] > 3 * found["divergence"]["needed"]
