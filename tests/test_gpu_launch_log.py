"""However a job reaches the driver, the default mode counts its launches as CUPTI does."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from gpu.recording import (
    ON_SHARED_GPU,
    assert_no_loss,
    cycling,
    has_untraced_stretch,
    launch_counts,
    program,
    run,
    running,
    script,
    window_count,
)

pytestmark = ON_SHARED_GPU
PATIENCE_SECONDS = 150
ALWAYS_TRACED = {"large", "conditional"}  # one can afford it; only CUPTI sees the other's kernels


def bare_output(command):
    with running(command) as process:
        stdout, stderr = process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == 0, f"it fails with no tool: {stderr[-2000:]}"
    return stdout


def differences(ours, exact):
    names = ours.keys() | exact.keys()
    return {n: (ours.get(n), exact.get(n)) for n in names if ours.get(n) != exact.get(n)}


def assert_modes_agree(folder, command, cycle_launches, compiles=False):
    """No tool, full mode, the default, and windows that open and close all the time."""
    modes = {
        "full": {},
        "default": {"mode": None},
        "cycling": {"mode": None, "env": cycling(cycle_launches)},
    }
    with ThreadPoolExecutor(4) as pool:
        bare = pool.submit(bare_output, command)
        if compiles:
            bare.result()  # the others find the same kernels in the cache
        runs = {
            name: pool.submit(run, folder / name, command, timeout=PATIENCE_SECONDS, **how)
            for name, how in modes.items()
        }
    output = bare.result()
    done, results = ({name: each.result()[part] for name, each in runs.items()} for part in (0, 1))
    assert output.strip() and {name: done[name].stdout for name in modes} == dict.fromkeys(
        modes, output
    )
    exact = launch_counts(results.pop("full"))
    wrong = {name: differences(launch_counts(result), exact) for name, result in results.items()}
    assert exact and wrong == {"default": {}, "cycling": {}}
    for result in results.values():
        assert_no_loss(result)
    if not ALWAYS_TRACED.intersection(command):
        # On a GPU that others share, the default may rightly find that tracing costs nothing.
        assert has_untraced_stretch(results["cycling"])
        assert window_count(results["cycling"]) >= 3


@pytest.mark.parametrize(
    ("name", "cycle_launches"),
    [
        ("small", 3000),
        ("generate", 3000),
        ("decode", 40),
        ("large", 300),
        ("compile", 3000),
        ("jax", 21),
        ("nccl", 1500),
    ],
)
def test_the_benchmarks_jobs(tmp_path, name, cycle_launches):
    job = script("workload.py", name)
    assert_modes_agree(tmp_path, job, cycle_launches, compiles=name in ("compile", "jax"))


@pytest.mark.parametrize("name", ["triton", "cupy", "numba"])
def test_kernels_written_in_python(tmp_path, name):
    assert_modes_agree(tmp_path, script(f"{name}_job.py", 30_000), 3000)


@pytest.mark.parametrize("name", ["routes", "routes_shared", "routes_per_thread"])
@pytest.mark.parametrize("scenario", ["default_stream", "threads", "launch_kinds"])
def test_the_runtime(tmp_path, name, scenario):
    assert_modes_agree(tmp_path, program(name, scenario), 4000)


@pytest.mark.parametrize(
    "scenario", ["captured", "updated", "built", "nested", "disabled", "conditional"]
)
def test_graphs(tmp_path, scenario):
    assert_modes_agree(tmp_path, program("routes", scenario), 700)


@pytest.mark.parametrize("found_by", ["linked", "dlsym", "proc_address"])
@pytest.mark.parametrize("kept_in", ["locals", "table"])
def test_the_driver(tmp_path, found_by, kept_in):
    name = "driver_linked" if found_by == "linked" else "driver"
    assert_modes_agree(tmp_path, program(name, found_by, kept_in), 4000)
