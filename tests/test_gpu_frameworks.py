"""Unchanged PyTorch, Triton, CuPy and JAX jobs."""

import json
import sys

import pytest
from gpu.recording import (
    GPU_LOCK,
    assert_complete,
    kernel_counts,
    recorded,
    run,
    running,
    script,
)
from support import ROOT, by

pytestmark = pytest.mark.gpu
LONGEST_WAIT_FOR_THE_GPU = 180


def test_pytorch_agrees_with_torch_profiler(tape, tmp_path):
    trace = tmp_path / "trace.json"
    job = script("torch_training.py", GPU_LOCK)
    with running([*job, trace]) as reference:
        result = recorded(tape, job, timeout=LONGEST_WAIT_FOR_THE_GPU)
        errors = reference.communicate(timeout=LONGEST_WAIT_FOR_THE_GPU)[1]
    assert reference.returncode == 0, errors
    events = json.loads(trace.read_text())["traceEvents"]
    theirs = [event["dur"] * 1000 for event in events if event.get("cat") == "kernel"]
    count = sum(kernel_counts(result).values())
    total = sum(kernel["total_ns"] for kernel in result["kernels"])
    scopes = by("name", result["scopes"])
    forward, backward = scopes["forward"]["gpu_ns"], scopes["backward"]["gpu_ns"]
    print(f"kernels: {count} and {len(theirs)}; ns: {total} and {sum(theirs):.0f}")

    assert count == len(theirs) > 1000
    assert total == pytest.approx(sum(theirs), rel=0.02)
    assert_complete(result)
    # Autograd launches from a thread of its own, and has twice the work of the forward pass.
    assert backward > 1.3 * forward > 0
    assert forward + backward > 0.98 * total


@pytest.mark.usefixtures("shared_gpu")
def test_the_example_trains(tape):
    done, result = run(tape, [sys.executable, ROOT / "examples" / "train.py", "--steps", 20])
    assert done.stdout.startswith("step 20: loss ")
    assert sum(kernel_counts(result).values()) > 20 * 100
    assert_complete(result)


@pytest.mark.usefixtures("shared_gpu")
@pytest.mark.parametrize(
    ("job", "kernel"), [("triton", "add_one"), ("cupy", "add_one"), ("jax", "add")]
)
def test_other_frameworks_record(tape, job, kernel):
    done, result = run(tape, script(f"{job}_job.py", 25))
    assert done.stdout == "25\n"
    assert sum(count for name, count in kernel_counts(result).items() if kernel in name) == 25
    assert_complete(result)
