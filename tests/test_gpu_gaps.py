"""In full mode tracing stops when asked to, or for another profiler, and the report says so."""

import json
import re

import pytest
from gpu.recording import (
    ON_SHARED_GPU,
    assert_complete,
    kernel_counts,
    program,
    recorded,
    run,
    script,
    under_nsys_too,
)
from support import by

pytestmark = ON_SHARED_GPU


def gap_reasons(result):
    return {gap["reason"] for gap in result["gaps"]}


def test_torch_profiler_works_and_tracing_resumes(tape, tmp_path):
    done, result = run(tape, script("torch_beside_peer.py", "torch.profiler", tmp_path))
    assert json.loads(done.stdout)["seen"] == [30, 40]
    assert "profiler" in gap_reasons(result)
    for name in ("before", "between", "after"):
        assert by("name", result["scopes"])[name]["gpu_ns"] > 0


def test_proton_works_and_the_report_says_so(tape, tmp_path):
    done, result = run(tape, script("torch_beside_peer.py", "proton", tmp_path))
    assert json.loads(done.stdout)["seen"] == [30]
    assert any("Proton" in note for note in result["notes"])
    assert by("name", result["scopes"])["before"]["gpu_ns"] is None


@pytest.mark.parametrize("outer", ["gputape", "nsys"])
def test_nsys_works_and_the_gap_is_stated(tape, outer):
    result = under_nsys_too(tape, outer)
    noted = re.search("nsys|Nsight|another profiler", json.dumps(result["notes"]), re.IGNORECASE)
    assert "profiler" in gap_reasons(result) or noted


@pytest.mark.parametrize(
    ("option", "expected"), [("--warmup", (None, 20)), ("--duration", (10, None))]
)
def test_warmup_and_duration(tape, option, expected):
    # The early kernels run once CUDA has started, the late ones 3.5 s after them.
    result = recorded(tape, program("phases", "timed", 3500), option, "3s")
    counts = kernel_counts(result)
    assert (counts.get("early"), counts.get("late")) == expected
    assert gap_reasons(result) == {"paused"}


def test_capture_range(tape):
    result = recorded(tape, program("phases", "ranged"), "--capture-range")
    assert kernel_counts(result) == {"inside": 14}
    assert gap_reasons(result) == {"paused"}


@pytest.mark.parametrize("option", ["--mode=full", "--capture-range"])
def test_switching_under_threads_and_graphs_does_no_harm(tape, option):
    done, result = run(tape, program("churn", "churn", 3000), option)
    launched, (kernel,) = int(done.stdout), result["kernels"]
    assert_complete(result)
    if option == "--capture-range":
        assert 0 < kernel["count"] < launched
    else:
        assert kernel["count"] == launched
