"""Tracing in windows: a warm-up, a duration, a capture range and the budget."""

import pytest
from gpu.recording import assert_complete, kernel_counts
from standin_cuda.driving import (
    KILLED,
    NEEDS_STANDIN,
    US,
    gap_counts,
    gpu_times,
    graph_of,
    hangs,
    recorded,
    run,
    scope,
    thread,
    times,
)
from support import by

pytestmark = NEEDS_STANDIN
EARLY, LATE = (times(10, f"kernel {name} 1") + "sync;" for name in ("early", "late"))
START, STOP = (f"call libgputape.so.0 gputape_capture_{end};" for end in ("start", "stop"))


@pytest.mark.parametrize(
    ("option", "then", "kept"), [("warmup", 1, "late"), ("duration", 0, "early")]
)
def test_warmup_and_duration(tape, option, then, kept):
    result = recorded(tape, f"init; {EARLY} await_tracing {then}; {LATE}", f"--{option}", "1500ms")
    assert kernel_counts(result) == {kept: 10} and gap_counts(result) == {"paused": 1}
    assert_complete(result)


def test_capture_range(tape):
    inside = "profile 1; kernel inside 20000; graph; profile 0; kernel outside 1; graph;"
    script = f"init; stream 1; {graph_of('kernel node 1')} {EARLY} {times(3, inside)} {LATE}"
    result = recorded(tape, script, "--capture-range")
    assert kernel_counts(result) == {"inside": 3, "node": 3}
    assert gap_counts(result) == {"paused": 4}
    assert_complete(result)


def test_the_next_launch_of_a_graph_does_not_stretch_its_last_traced_one(tape):
    script = f"init; stream 1; {graph_of('kernel node 200000')} profile 1; graph; profile 0;"
    (node,) = recorded(tape, script + "graph; sync", "--capture-range")["kernels"]
    assert (node["count"], node["total_ns"]) == (1, 200_000 * US)


def test_a_wait_across_the_first_gap_costs_no_later_timing(tape):
    waiter = thread("waiter", f"kernel slow 500000; sync; {LATE}")
    result = recorded(tape, f"init; {waiter} sleep 150000; {STOP} {START} join")
    assert kernel_counts(result) == {"slow": 1, "late": 10}
    assert_complete(result)


def test_a_graph_launched_as_the_first_gap_opens_is_not_given_to_the_one_before(tape):
    script = (
        f"init; stream 1; {graph_of('kernel node 5')} {scope('before', 'graph')} block_flush 1;"
    )
    script += thread("t", STOP) + "sleep 10000; graph; sync; block_flush 0; join"
    assert gpu_times(recorded(tape, script)) == {"before": 5 * US}


def test_a_hang_at_the_end_of_a_window_is_seen(tape):
    # Activity stays on until the graph has run, so the kernel is traced but not in the ledger.
    script = f"init; stream 1; {graph_of('kernel node 150000')} profile 1; graph; profile 0;"
    options = ("--capture-range", "--hang-timeout", "500ms", "--kill-on-hang")
    result = recorded(tape, f"{script} kernel edge -1; sync", *options, status=KILLED)
    assert [(hang["name"], hang["call"]) for hang in hangs(result)] == [
        (None, "cuStreamSynchronize")
    ]


def test_the_bodies_of_a_graph_in_a_gap_are_left_out(tape):
    script = "init; stream 1;" + graph_of("kernel head 100000; kernel body 1 in_body")
    result = recorded(tape, script + "profile 1; graph; profile 0; graph; sync", "--capture-range")
    assert kernel_counts(result) == {"head": 1, "body": 1}


def test_a_thread_is_not_cancelled_while_it_switches_tracing(tape):
    cancelled = thread("t", "profile 1; cancel; profile 0; sleep 1000")
    result = recorded(tape, f"init; {cancelled} join; profile 1; {LATE}", "--capture-range")
    assert kernel_counts(result) == {"late": 10}


def test_tracing_stops_though_a_thread_was_cancelled_in_a_launch(tape):
    cancelled = thread("t", "cancel; download 4 50000")
    script = f"init; profile 1; {cancelled} join; profile 0; await_tracing 0"
    assert_complete(recorded(tape, script, "--capture-range"))


MIX = {"small": (7, 1), "medium": (2, 6), "large": (1, 20)}  # launches in a step, microseconds
STEP = "".join(times(count, f"kernel {name} {us}") for name, (count, us) in MIX.items())
STEPS = 24_000


@pytest.mark.parametrize(
    "script",
    [
        times(STEPS // 10, times(10, STEP + "spin 45") + "sync"),
        graph_of(STEP) + times(STEPS // 10, times(10, "graph; spin 45") + "sync"),
        "".join(
            thread("t", f"stream {n};" + times(STEPS // 20, times(10, STEP + "spin 90") + "sync"))
            for n in (1, 2)
        ),
    ],
    ids=["eager", "graph", "threads"],
)
def test_budget_mode_estimates_the_whole_run(tape, script):
    options = ("--budget", "2%", "--hang-timeout", "1s", "--kill-on-hang")
    result = recorded(tape, f"init; stream 1; {script} join", *options)
    assert "budget" not in gap_counts(result) and result["budget"]["traced_kernel_share"] < 0.9
    kernels, step_us = by("name", result["kernels"]), sum(n * us for n, us in MIX.values())
    for name, (count, us) in MIX.items():
        assert kernels[name]["count"] == STEPS * count
        assert kernels[name]["share"] == pytest.approx(count * us / step_us, abs=0.015)
        assert kernels[name]["traced_ns"] == kernels[name]["traced_count"] * us * US
    assert_complete(result)


def test_a_rule_opens_a_window(tape):
    script = "init; leave_window; kernel untraced 1; sync;" + scope("step", "sleep 20000")
    script += "enter_window;" + times(20_000, "kernel deep 0") + "sync"
    options = ("--budget", "0.01%", "--snapshot-if", "step>10ms", "--deep-window", "1h")
    result = recorded(tape, script, *options)
    kernels = by("name", result["kernels"])
    assert (kernels["deep"]["traced_count"], kernels["untraced"]["traced_count"]) == (20_000, 0)
    assert result["budget"]["windows"]["by_reason"]["asked"]["count"] == 1


def test_cupti_is_taken_away_when_the_duration_is_over(tape):
    job, _ = run(
        tape,
        f"init; {EARLY} await_tracing 0; {LATE} sleep 200000; {LATE} tally",
        "--duration",
        "500ms",
    )
    assert job.stdout.split()[0] == "1"
