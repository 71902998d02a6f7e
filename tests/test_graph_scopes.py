"""Kernels of a replayed graph under the scopes of its capture, on the stand-in GPU."""

from standin_cuda.driving import (
    NEEDS_STANDIN,
    US,
    gpu_times,
    graph_of,
    recorded,
    recording,
    scope,
    thread,
    times,
)
from support import by

pytestmark = NEEDS_STANDIN

LAYERS = scope("attention", "kernel k 2; upload 8 3") + scope("mlp", scope("up", "kernel k 7"))
MODEL = graph_of(f"kernel embed 1; {LAYERS}")
DECODE = times(10, scope("decode", "graph")) + "sync;"
BY_LAYER = {
    "decode": 130 * US,
    "decode/attention": 50 * US,
    "decode/mlp": 70 * US,
    "decode/mlp/up": 70 * US,
}


def with_gpu_time(result):
    return {path: ns for path, ns in gpu_times(result).items() if ns}


def test_each_node_counts_once_under_its_replay_and_its_capture(tape):
    result = recorded(tape, f"init; stream 1; {MODEL} {DECODE}")
    assert with_gpu_time(result) == BY_LAYER
    assert by("name", result["kernels"])["k"]["count"] == 20
    layer = by("path", result["scopes"])["decode/attention"]
    assert (layer["count"], layer["p50_ns"]) == (0, None)


def test_turned_off_the_replay_owns_them(tape):
    result = recorded(tape, f"init; stream 1; {MODEL} {DECODE}", "--graph-scopes", "off")
    assert with_gpu_time(result) == {"decode": 130 * US}


def test_scopes_around_both_are_named_once(tape):
    result = recorded(tape, "init; stream 1;" + scope("serve", MODEL + DECODE))
    inside = {f"serve/{path}": ns for path, ns in BY_LAYER.items()}
    assert with_gpu_time(result) == {"serve": 130 * US} | inside


def test_the_scope_of_instantiation_is_not_that_of_capture(tape):
    script = "init; stream 1;" + graph_of("kernel k 1") + scope("first", "graph")
    result = recorded(tape, script + scope("second", "graph") + "sync")
    assert with_gpu_time(result) == {"first": US, "second": US}


def test_another_thread_may_instantiate_it(tape):
    capturing = thread("builder", f"stream 1; {MODEL}") + "join;"
    script = f"init; {capturing} " + thread("server", f"stream 1; {DECODE}") + "join"
    assert with_gpu_time(recorded(tape, script)) == BY_LAYER


def test_a_new_capture_has_its_own_scopes(tape):
    again = graph_of(scope("head", "kernel k 4"))
    result = recorded(tape, f"init; stream 1; {MODEL} {DECODE} {again} graph; sync")
    assert with_gpu_time(result) == BY_LAYER | {"head": 4 * US}


def test_a_capture_before_the_capture_range_keeps_its_scopes(tape):
    script = f"init; stream 1; {MODEL} profile 1; {DECODE} profile 0"
    assert with_gpu_time(recorded(tape, script, "--capture-range")) == BY_LAYER


def test_a_killed_jobs_last_replays_have_them(tape):
    with recording(tape, f"init; stream 1; {MODEL} {DECODE} pause") as job:
        job.await_pause()
        job.await_report(lambda result: gpu_times(result).get("decode") == 130 * US)
        assert with_gpu_time(job.kill()) == BY_LAYER


def test_nodes_that_find_the_rings_full_are_counted(tape):
    flood = times(40_000, graph_of(times(100, "kernel k 1")))
    with recording(tape, f"init; stream 1; pause; {flood} pause") as job:
        job.stall_recorder_between_pauses()
        lost = by("what", job.finish()["loss"]["dropped"])
    # The hooks and CUPTI each give a node an id.
    assert 0 < lost["scopes of graph nodes"]["count"] < 2 * 4_000_000
