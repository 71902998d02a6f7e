"""On a real GPU, occupancy is what CUDA's API says."""

import pytest
from gpu.recording import ON_SHARED_GPU, program, recorded
from support import by, gputape, report

pytestmark = ON_SHARED_GPU


def test_it_equals_the_occupancy_api(tape):
    said = gputape("run", "-o", tape, "--", *program("occupancy", "each_limit")).stdout
    fits = {name: row["occupancy"] for name, row in by("name", report(tape)["kernels"]).items()}
    assert {name: fit["blocks_per_sm"] for name, fit in fits.items()} == {
        name: int(blocks) for name, blocks in map(str.split, said.splitlines())
    }
    limits = [fits[name]["limit"] for name in ("many_registers", "huge_shared", "tiny_blocks")]
    assert limits == ["registers", "shared_memory", "block_size"]


@pytest.mark.parametrize(
    ("scenario", "kind"), [("register_limited", "low_occupancy"), ("small_grid", "small_grid")]
)
def test_the_planted_cause_is_the_first_finding(tape, scenario, kind):
    findings = recorded(tape, program("occupancy", scenario))["findings"]
    assert next(each["kind"] for each in findings if each["kind"] != "throttling") == kind
