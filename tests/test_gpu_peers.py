"""Other profilers work as if gputape were not there, and the launch log goes on beside them."""

import json

import pytest
from gpu.recording import (
    NSYS_KERNELS,
    ON_SHARED_GPU,
    cycling,
    has_untraced_stretch,
    launch_counts,
    run,
    script,
    under_nsys_too,
)

pytestmark = ON_SHARED_GPU
# How many launches come before the peer's start, and the job's environment.
MOMENTS = {"opening": (0, {}), "between": (24_000, {}), "cycling": (100, cycling(9))}


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize(
    ("peer", "seen"),
    [("torch.profiler", [30, 40]), ("proton", [30]), ("late-proton", [30]), ("jax", [30])],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_profiler_in_the_job(tape, tmp_path, peer, seen, moment):
    earlier, env = MOMENTS[moment]
    start = ["jax_beside_peer.py"] if peer == "jax" else ["torch_beside_peer.py", peer]
    done, result = run(tape, script(*start, tmp_path, earlier), mode=None, env=env, timeout=90)
    said = json.loads(done.stdout)
    ours = sum(count for name, count in launch_counts(result).items() if "add" in name)
    assert (said["seen"], ours) == (seen, said["ran"])
    assert moment != "between" or has_untraced_stretch(result)


@pytest.mark.parametrize("env", [{}, cycling(5000)], ids=["default", "cycling"])
@pytest.mark.parametrize("outer", ["gputape", "nsys"])
def test_nsight_systems(tape, outer, env):
    result = under_nsys_too(tape, outer, mode=None, env=env)
    assert launch_counts(result) == {"third": NSYS_KERNELS}
