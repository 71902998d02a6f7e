"""Steps and diff on a real GPU."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from gpu.recording import GPU_LOCK, assert_complete, recorded, script
from support import by, gputape

pytestmark = pytest.mark.gpu

PAIRS = 20
PRODUCTS = 40  # in a step; two more are 5%


def run_of(tape, products):
    result = recorded(tape, script("repeated.py", products, GPU_LOCK), timeout=240)
    assert_complete(result)
    assert (result["steps"]["source"], result["steps"]["count"]) == ("kernels", 60)
    return tape


def test_a_planted_regression_of_five_percent_is_flagged(tmp_path):
    tapes = run_of(tmp_path / "a", PRODUCTS), run_of(tmp_path / "b", PRODUCTS + 2)
    result = json.loads(gputape("diff", *tapes, "--json", "--fail-above", "5%", status=1).stdout)
    gpu_time = by("kind", result["overall"])["gpu_time"]
    assert result["verdict"] == "regression" and gpu_time["regressed"]
    assert gpu_time["change"] == pytest.approx(0.05, abs=0.015)
    assert "gemm" in result["kernels"][0]["name"]


def test_identical_runs_have_none(tmp_path):
    """The jobs import PyTorch side by side, and then take turns on the GPU."""
    with ThreadPoolExecutor(4) as pool:
        tapes = list(pool.map(lambda at: run_of(tmp_path / str(at), PRODUCTS), range(2 * PAIRS)))
    for pair in zip(tapes[:PAIRS], tapes[PAIRS:], strict=True):
        done = gputape("diff", *pair, "--fail-above", "5%", status=None)
        print(done.stdout)
        assert done.returncode == 0
