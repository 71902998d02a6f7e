"""The Python package on a real GPU."""

import pytest
from gpu.recording import (
    ON_SHARED_GPU,
    assert_complete,
    kernel_counts,
    running,
    script,
    shown_report,
)
from python_support import PACKAGE, needs_package
from support import by

pytestmark = [*ON_SHARED_GPU, needs_package]


@pytest.mark.parametrize("start", ["early", "late"])
def test_record_twice_with_module_scopes(tmp_path, start):
    job = script("python_record.py", tmp_path, start)
    with running(["env", f"PYTHONPATH={PACKAGE}", *job]) as process:
        errors = process.communicate(timeout=90)[1]
    assert process.returncode == 0, errors
    for number in 1, 2:
        result = shown_report(tmp_path / str(number))
        kernels = {path: row["kernels"] for path, row in by("path", result["scopes"]).items()}
        print(kernels)
        assert_complete(result)
        assert kernels["sines"] == 10 * number
        assert not [name for name in kernel_counts(result) if "cos_kernel" in name]
        assert kernels["step/net/1"] == kernels["step/net (backward)/1 (backward)"] == 1
        assert kernels["step/net (backward)/2 (backward)"] >= 1
        # The weights' gradient and the bias's; the input needs none.
        assert kernels["step/net (backward)/0 (backward)"] >= 2
