"""On a real GPU, a planted cause is the first finding."""

import pytest
from gpu.recording import GPU_LOCK, assert_complete, recorded, script

pytestmark = pytest.mark.gpu


def findings_of(tape, cause):
    result = recorded(tape, script("planted.py", cause, GPU_LOCK), timeout=240)
    assert_complete(result)
    (idle,) = result["idle"]
    (device,) = (each for each in result["devices"] if each["busy_ns"])
    assert sum(part["ns"] for part in idle["parts"].values()) == idle["idle_ns"]
    assert idle["idle_ns"] == device["span_ns"] - device["busy_ns"]
    # Large matrix products may reach the power limit, which is true but not planted.
    return [finding for finding in result["findings"] if finding["kind"] != "throttling"]


@pytest.mark.parametrize(
    ("cause", "kind", "evidence"),
    [
        ("slow_loader", "waiting_for_data", {"known_by": "upload"}),
        ("item", "synchronisation", {"waited_for": "readback"}),
        ("pageable", "pageable_copies", {}),
        ("tiny_kernels", "launch_bound", {"in_graph": 0}),
        ("slowdown", "slowdown", {}),
    ],
)
def test_the_planted_cause_is_the_first_finding(tape, cause, kind, evidence):
    first = findings_of(tape, cause)[0]
    assert first["kind"] == kind
    assert evidence.items() <= first["evidence"].items()


def test_a_healthy_job_has_none(tape):
    assert findings_of(tape, "healthy") == []
