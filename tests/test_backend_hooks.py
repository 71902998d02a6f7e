"""The hooks on the driver see every launch, and CUPTI comes and goes safely behind them."""

import pytest
from gpu.recording import assert_complete, kernel_counts
from standin_cuda.driving import (
    FOLDER,
    NEEDS_STANDIN,
    US,
    graph_of,
    launch_counts,
    recorded,
    run,
    thread,
    times,
)
from support import by

pytestmark = NEEDS_STANDIN
NO_CUPTI = {"GPUTAPE_CUPTI": "/no/libcupti.so"}
WAYS = "linked in_register on_stack in_data on_heap looked_up_later handed_out_later"


def cycling(launches):
    return {"GPUTAPE_CYCLE_WINDOWS": str(launches)}


def tally(job):
    return dict(zip(("detaches", "unsafe", "markers"), map(int, job.stdout.split()), strict=True))


@pytest.mark.parametrize("env", [NO_CUPTI, {}], ids=["hooks_alone", "with_cupti"])
def test_every_way_to_the_driver_is_hooked(tape, env):
    result = recorded(tape, "", program=FOLDER / "reaching", env=env)
    assert launch_counts(result) == dict.fromkeys(WAYS.split(), 1)
    assert not any("past gputape's hooks" in note for note in result["notes"])


def test_a_short_program_is_traced_whole(tape):
    job, result = run(tape, "init;" + times(2000, "kernel k 3") + "sync; tally")
    (kernel,) = result["kernels"]
    assert (kernel["count"], kernel["total_ns"]) == (2000, 2000 * 3 * US)
    assert kernel["estimated_total_ns"] is None
    assert tally(job) == {"detaches": 0, "unsafe": 0, "markers": 0}


def test_a_gpu_bound_job_is_never_detached(tape):
    job, result = run(tape, "init;" + times(40, times(400, "kernel k 150") + "sync") + "tally")
    assert tally(job)["detaches"] == 0 and result["kernels"][0]["estimated_count"] is None


def test_full_mode_is_never_detached(tape):
    script = "init;" + times(600, times(100, "kernel k 1") + "sync") + "tally"
    job, result = run(tape, script, "--mode", "full")
    assert tally(job) == {"detaches": 0, "unsafe": 0, "markers": 0}
    assert (result["kernels"][0]["total_ns"], result["budget"]) == (60_000 * US, None)


def test_cupti_goes_only_from_an_idle_gpu_with_no_thread_in_the_driver(tape):
    step = times(10, "kernel a 5; kernel b 9; upload 64 2") + "sync; sleep 100"
    workers = "".join(thread("w", f"stream {n};" + times(300, step)) for n in (1, 2, 3))
    graphs = "stream 4;" + times(100, graph_of(times(3, "kernel node 4")) + "graph; graph; sync")
    job, result = run(tape, f"init; {workers} {graphs} join; tally", env=cycling(97))
    assert tally(job)["detaches"] >= 10 and tally(job)["unsafe"] == 0
    assert launch_counts(result) == {"a": 9000, "b": 9000, "node": 600}
    assert sum(row["count"] for row in result["transfers"]) == 9000
    assert result["notes"] == [] and result["loss"]["dropped_events"] == 0


def test_cupti_never_goes_between_a_graphs_update_and_its_launch(tape):
    token = "update; kernel between 1; graph; sync"
    script = f"init; stream 1; {graph_of('kernel node 2')} graph; {times(300, token)} tally"
    job, result = run(tape, script, env=cycling(7))
    assert tally(job)["detaches"] >= 10 and tally(job)["unsafe"] == 0
    assert launch_counts(result) == {"node": 301, "between": 300}


def test_a_resident_kernel_keeps_the_window_open_and_the_job_moving(tape):
    resident = thread("resident", "stream 2; kernel resident -1") + "join;"
    script = f"init; {resident} stream 1;" + times(20, times(50, "kernel k 1") + "sync") + "tally"
    job, result = run(tape, script, env=cycling(100))
    assert tally(job)["detaches"] == 0 and kernel_counts(result) == {"k": 1000}


def test_markers_are_sparse_in_a_loop_of_few_kernels(tape):
    loop = times(200, times(50, "kernel a 1; kernel b 1") + "sync")
    job, result = run(tape, f"init; {loop} tally", env=NO_CUPTI)
    assert launch_counts(result) == {"a": 10_000, "b": 10_000}
    assert 0 < tally(job)["markers"] < 20_000 / 32


def test_launches_past_the_hooks_are_noticed_counted_and_traced(tape):
    loop = times(300, times(100, "kernel hidden 1") + "sync")
    job, result = run(tape, f"init; bypass 1; {loop} tally")
    (note,) = result["notes"]
    assert "past gputape's hooks" in note and job.stderr.count(note) == 1
    assert kernel_counts(result) == {"hidden": 30_000} and tally(job)["detaches"] == 0
    assert_complete(result | {"notes": []})


def test_launches_past_the_hooks_between_windows_are_noticed_by_the_next(tape):
    seen = times(100, "kernel seen 1") + "sync;"
    hidden = "bypass 1;" + times(1000, "kernel hidden 1") + "sync; bypass 0;"
    result = recorded(tape, f"init; {seen} {seen} {hidden} {seen} {seen}", env=cycling(150))
    assert any("past gputape's hooks" in note for note in result["notes"])


def test_a_child_forked_before_cuda_starts_has_hooks(tape):
    job, result = run(tape, "push parent; pop; fork; init; leave_window; sync; tally; done")
    assert result["notes"] == [] and tally(job)["detaches"] > 0


def test_a_graph_with_a_conditional_node_opens_the_window_for_good(tape):
    graph = graph_of("kernel head 5; kernel body 1 in_body")
    result = recorded(
        tape, f"init; stream 1; leave_window; sync; {graph} {times(50, 'graph')} sync"
    )
    kernels = by("name", result["kernels"])
    assert (kernels["head"]["count"], kernels["body"]["count"]) == (50, 50)
    assert any("conditional nodes" in note for note in result["notes"])


def test_an_older_driver_is_traced_throughout_and_one_line_says_so(tape):
    older = {"STANDIN_CUDA_VERSION": "12020", "GPUTAPE_CUPTI": str(FOLDER / "libcupti.so.13")}
    script = "init;" + times(300, times(100, "kernel k 1") + "sync") + "tally"
    job, result = run(tape, script, env=older)
    (note,) = result["notes"]
    assert "older than 555" in note and tally(job)["detaches"] == 0
    assert kernel_counts(result) == {"k": 30_000}


def test_a_window_that_cannot_close_is_noted(tape):
    stale = f"stream 1; {graph_of('kernel node 1')} graph; update;"
    script = f"init; {stale}" + times(2200, times(100, "kernel k 0; spin 13") + "sync")
    job, result = run(tape, script + "tally")
    (note,) = result["notes"]
    assert "beyond the budget" in note and tally(job)["detaches"] == 0


def test_a_context_that_was_reset_is_followed_anew(tape):
    work = times(100, "kernel k 2") + "sync;"
    result = recorded(tape, f"init; {times(3, work + 'reset; init')}", env=cycling(30))
    assert launch_counts(result) == {"k": 300}


def test_finished_kernels_keep_their_times_at_a_sudden_exit(tape):
    (kernel,) = recorded(tape, f"init; {times(5, 'kernel k 100')} sync; exit_now")["kernels"]
    assert (kernel["count"], kernel["total_ns"], kernel["estimated_count"]) == (5, 500 * US, None)


@pytest.mark.parametrize("cupti", [{}, NO_CUPTI])
@pytest.mark.parametrize("call", ["attributes", "cig", "recapture"])
def test_the_calls_of_later_drivers_are_watched(tape, call, cupti):
    script = f"init; stream 1; upload 64 30; {graph_of('kernel node 1')} graph; graph; sync"
    _, result = run(tape, script, env={"STANDIN_LATER_CALL": call} | cupti)
    assert launch_counts(result) == {"node": 2}
    assert [(row["count"], row["bytes"]) for row in result["transfers"]] == [(1, 64)]
