"""The plug-in in the real NCCL, as far as one GPU allows."""

import pytest
from gpu.recording import ON_SHARED_GPU, script, shown_report
from support import gputape

pytestmark = ON_SHARED_GPU
ROUNDS = 20


def test_sends_are_numbered_and_timed_by_their_kernels(tape):
    done = gputape("run", "-o", tape, "--collectives", "on", "--", *script("nccl_job.py", ROUNDS))
    result = shown_report(tape)
    assert "not recorded" not in done.stderr
    (sends,) = result["collectives"]
    assert (sends["operation"], sends["bytes"]) == ("send", 4 << 20)
    assert (sends["count"], sends["timed"]) == (ROUNDS, ROUNDS)
    assert sends["transfer_ns"] == pytest.approx(result["overlap"][0]["communication_ns"], rel=0.01)
    assert result["verdicts"] == []


def test_without_the_plug_in_its_kernels_count_as_communication(tape):
    gputape("run", "-o", tape, "--", *script("nccl_job.py", ROUNDS))
    result = shown_report(tape)
    assert result["collectives"] == []
    assert result["overlap"][0]["communication_ns"] > 0
