"""An option that had no effect says so, and one that had says nothing."""

import pytest
from running import acts, execute
from standin_cuda.driving import NEEDS_STANDIN, recorded
from support import gputape, record, report

NEED_A_GPU = [
    "--pc-sampling",
    "--pc-period 2^10",
    "--allocations",
    "--stacks both",
    "--counters",
    "--counters-period 1ms",
    "--measure gemm",
    "--mode full",
    "--budget 2%",
    "--kill-on-hang",
    "--hang-timeout 5s",
    "--graph-scopes on",
    "--collectives on",
    "--backend cuda",
]


def complaints(result):
    return [note for note in result["notes"] if "--" in note and "no GPU readings" not in note]


@pytest.mark.parametrize(
    "options", [*NEED_A_GPU, "--warmup 1h", "--capture-range", "--sample-when scopes"]
)
def test_on_stderr_and_in_the_tape(tape, options):
    said = gputape("run", "-o", tape, *options.split(), *acts("mark a")).stderr
    (complaint,) = complaints(report(tape))
    assert options.split()[0] in complaint and complaint in said


def test_options_that_turn_something_off_or_were_used_say_nothing(tape):
    options = "--backend none --stacks off --collectives off --hang-timeout 0 --sample-when scopes"
    assert not complaints(record(tape, *acts("scopes a 1"), options=options.split()))


@NEEDS_STANDIN
def test_with_gpu_work_only_the_unused_are_named(tape):
    options = "--mode", "full", "--kill-on-hang", "--allocations"
    (complaint,) = complaints(recorded(tape, "init; kernel a 5; sync", *options))
    assert complaint.startswith("--allocations had no effect")


def test_the_options_of_a_program_that_records_itself(tape):
    said = execute(acts(f"init output={tape},pc-sampling,snapshot-last=1s shutdown")).stderr
    assert "--snapshot-last does nothing" in said
    assert complaints(report(tape)) == ["--pc-sampling had no effect: no GPU work was seen"]


@pytest.mark.parametrize(("options", "ignored"), [("mode=full", True), (",", False)])
def test_the_options_of_a_program_that_is_already_recorded(tape, options, ignored):
    notes = record(tape, *acts(f"init {options} shutdown"))["notes"]
    assert any("had no effect" in note for note in notes) == ignored
