"""Allocations and stacks on a real GPU."""

import json

import pytest
from gpu.recording import ON_SHARED_GPU, program, script
from support import by, gputape, report

pytestmark = ON_SHARED_GPU
MIB = 1 << 20


def mebibytes(moment):
    return {row["scope"]: row["bytes"] / MIB for row in moment["scopes"]}


def stacks_of(tape, kernel):
    return json.loads(gputape("report", tape, "--kernel", kernel, "--json").stdout)["stacks"]


@pytest.mark.parametrize("mode", ["full", "budget"])
def test_each_kind_of_memory(tape, mode):
    gputape(
        "run", "-o", tape, "--allocations", "--mode", mode, "--", *program("memory", "each_kind")
    )
    pools = by("memory", report(tape)["memory"])
    assert mebibytes(pools["device"]["peak"]) == {
        "leaked": 2,
        "plain": 4,
        "async": 8,
        "virtual": 16,
    }
    assert mebibytes(pools["device"]["end"]) == {"leaked": 2}
    for name, size in (("managed", 32), ("pinned", 64)):
        assert (mebibytes(pools[name]["peak"]), pools[name]["end"]["bytes"]) == ({name: size}, 0)
    (failure,) = pools["device"]["failures"]
    assert (failure["refused"]["scope"], failure["bytes"]) == ("greedy", 30 * MIB)


def test_native_stacks_pass_through_the_driver(tape):
    gputape("run", "-o", tape, "--stacks", "native", "--", *program("memory", "stacks"))
    stacks = stacks_of(tape, "traced")
    assert sum(stack["count"] for stack in stacks) == 100
    assert all("known_caller" in [frame["function"] for frame in s["frames"]] for s in stacks)


@pytest.mark.parametrize(
    "allocator", ["backend:native", "expandable_segments:True"], ids=["plain", "expandable"]
)
def test_the_peak_is_what_pytorch_reserved(tape, allocator):
    options = ("--allocations", "--stacks", "both", "--", *script("torch_memory.py"))
    said = gputape("run", "-o", tape, *options, env={"PYTORCH_CUDA_ALLOC_CONF": allocator}).stdout
    pool = by("memory", report(tape)["memory"])["device"]
    assert [pool["peak"]["bytes"], pool["end"]["bytes"]] == list(map(int, said.split()))
    assert list(mebibytes(pool["peak"])) == ["scratch", "weights"]
    frames = stacks_of(tape, "FillFunctor")[0]["frames"]
    assert "make_weights" in [frame["function"] for frame in frames]
