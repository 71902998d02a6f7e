"""The plug-in in the real NCCL, as far as one GPU allows."""

import sys

import pytest
from gpu.recording import (
    assert_complete,
    children,
    findings,
    kill_tree,
    recorded,
    recording,
    run,
    running,
    script,
    shown_report,
)
from support import report, wait_until

pytestmark = pytest.mark.gpu
ROUNDS = 20
RANKS = 3
alone = pytest.mark.usefixtures("whole_gpu")


def torchrun(cause):
    launcher = (sys.executable, "-m", "torch.distributed.run", "--standalone")
    return [*launcher, f"--nproc-per-node={RANKS}", *script("nccl_ranks.py", cause)[1:]]


def all_reduces(result):
    (row,) = [row for row in result["collectives"] if row["bytes"] == 4 << 16]
    assert (row["operation"], row["ranks"]) == ("all_reduce", RANKS)
    return row


@pytest.mark.usefixtures("shared_gpu")
def test_sends_are_numbered_and_timed_by_their_kernels(tape):
    done, result = run(tape, script("nccl_job.py", ROUNDS), timeout=120)
    assert "not recorded" not in done.stderr
    (sends,) = result["collectives"]
    assert (sends["operation"], sends["bytes"]) == ("send", 4 << 20)
    assert (sends["count"], sends["timed"]) == (ROUNDS, ROUNDS)
    assert sends["transfer_ns"] == pytest.approx(result["overlap"][0]["communication_ns"], rel=0.01)
    assert result["verdicts"] == []


@pytest.mark.usefixtures("shared_gpu")
def test_without_the_plug_in_its_kernels_count_as_communication(tape):
    result = recorded(tape, script("nccl_job.py", ROUNDS), "--collectives", "off", timeout=120)
    assert result["collectives"] == []
    assert result["overlap"][0]["communication_ns"] > 0


@alone
@pytest.mark.parametrize(("cause", "calls"), [("healthy", ROUNDS), ("graph", ROUNDS + 1)])
def test_healthy_ranks_get_no_verdict(tape, cause, calls):
    result = recorded(tape, torchrun(cause), timeout=120)
    assert_complete(result)
    assert (all_reduces(result)["count"], all_reduces(result)["timed"]) == (calls, calls)
    assert (result["verdicts"], findings(result, "late_rank")) == ([], [])


@alone
def test_a_late_rank_is_named_with_its_scope(tape):
    (late,) = findings(recorded(tape, torchrun("late"), timeout=120), "late_rank")
    assert (late["evidence"]["rank"], late["evidence"]["scope"]) == (1, "step/augment")


@alone
@pytest.mark.parametrize("cause", ["absent", "mismatch"])
def test_the_rank_that_hangs_the_others_is_named(tape, cause):
    command = [*recording(tape, "--hang-timeout", "1s"), *torchrun(cause)]
    with running(command) as launcher:
        wait_until(lambda: list(tape.glob("*.live")) and report(tape)["verdicts"], timeout=40)
        (job,) = [pid for pid in children(launcher.pid) if children(pid)]
        kill_tree(job)
        launcher.communicate(timeout=30)
    (verdict,) = shown_report(tape)["verdicts"]
    assert (verdict["cause"], verdict["ranks"]) == (cause, [1])
    if cause == "absent":
        assert verdict["culprit"]["scope"] == "step/checkpoint"
