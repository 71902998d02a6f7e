"""The steps of a job of several processes: each one's totals, and the choice of one to follow."""

import pytest
from support import gputape, report
from traces import imported, launched, op, step, write

STEP_NS = [1_600_000, 3_000_000, 2_000_000]
STEPS, SLOW_STEP, SLOW_RANK = 40, 20, 2


def events_of_rank(rank, annotate):
    """Every rank launches the same kernels. One step of one rank takes ten times as long."""
    events, start = [], 1000
    for number in range(STEPS):
        took = STEP_NS[rank] * (10 if (rank, number) == (SLOW_RANK, SLOW_STEP) else 1)
        events += annotate(number, start, took)
        for place, name in enumerate(["embed", "gemm", "norm", "gemm", "multi_tensor_adam"]):
            events += launched(name, number * 10 + place + 1, start + 1000 + place * 150_000)
        start += took
    return events


def ranks_tape(folder, annotate, *more):
    files = [events_of_rank(rank, annotate) for rank in range(len(STEP_NS))] + list(more)
    paths = [write(folder / f"{rank}.json", each, rank=rank) for rank, each in enumerate(files)]
    return imported(folder, *paths)[0]


SOURCES = {
    "marks": lambda number, start, took: [step(number, start, took)],
    "scope": lambda number, start, took: [op("train_step", start, took)],
    "kernels": lambda *_: [],
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_rank_is_added_up_and_any_can_be_followed(tmp_path, source):
    tape = ranks_tape(tmp_path, SOURCES[source])
    first, chosen = report(tape)["steps"], report(tape, "--steps-of", "rank=2")["steps"]
    assert (first["source"], first["rank"], first["slow"]["count"]) == (source, 0, 0)
    assert (chosen["source"], chosen["rank"], chosen["slow"]["count"]) == (source, SLOW_RANK, 1)
    assert chosen["slow"]["examined"][0]["ns"] == 20_000_000
    for steps in first, chosen:
        rows = steps["by_process"]
        assert [(row["rank"], row["count"]) for row in rows] == [(n, STEPS) for n in range(3)]
        assert [row["p50_ns"] for row in rows] == pytest.approx([1.6e6, 3e6, 2e6], rel=0.01)
        assert [row["p99_ns"] for row in rows] == pytest.approx([1.6e6, 3e6, 20e6], rel=0.01)
        assert [row["mean_ns"] for row in rows[:2]] == STEP_NS[:2]
    text = gputape("report", tape).stdout
    table = text.split("Steps of each process")[1].splitlines()[2:5]
    assert [line.split("rank ")[1][0] for line in table] == ["1", "2", "0"]
    assert "(rank 0)" in text.split("They were followed in")[1].splitlines()[0]


def test_a_chosen_process_has_steps_of_its_own_kind_or_none(tmp_path):
    evaluator = [op("eval_batch", 1000 + 500_000 * number, 500_000) for number in range(10)]
    tape = ranks_tape(tmp_path, SOURCES["marks"], evaluator, [op("idle", 1000, 10)])
    steps = report(tape, "--steps-of", "rank=3")["steps"]
    assert (steps["scope"], steps["count"], steps["mean_ns"]) == ("eval_batch", 10, 500_000)
    assert report(tape, "--steps-of", "rank=4")["steps"]["rank"] is None
    assert "None were found in rank 4" in gputape("report", tape, "--steps-of", "rank=4").stdout
    pid = report(tape)["processes"][0]["pid"]
    assert report(tape, "--steps-of", f"pid={pid}")["steps"]["pid"] == pid


def test_a_choice_that_cannot_be_met(tmp_path):
    tape = ranks_tape(tmp_path, SOURCES["marks"])
    assert "has the rank 9" in gputape("report", tape, "--steps-of", "rank=9", status=1).stderr
    for bad in "3", "rank=", "rank=-1", "pid=1x", "":
        assert "like rank=3" in gputape("report", tape, "--steps-of", bad, status=2).stderr
    gputape("report", tape, "--steps-of", "rank=1", "--summary", status=2)
