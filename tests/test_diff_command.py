"""gputape diff as a CI job would run it, on imported traces with known times."""

import json
import random

import pytest
from support import ROOT, by, gputape

TAPES = ROOT / "tests" / "fixtures" / "tapes"
ODD_NAME = 'gemm "x"\x1b[2J\n</script>'


def trace_of(seed, steps, slower, stalls=()):
    noise, events, now = random.Random(seed), [], 1000.0
    for step in range(steps):
        began = now
        now += dict(stalls).get(step, 0)
        for name, length in (("embed", 200), (ODD_NAME, 4000 * slower), ("softmax", 800)):
            shared = {"ph": "X", "args": {"correlation": len(events), "device": 0, "stream": 7}}
            took = length * noise.gauss(1, 0.01)
            launch = {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": now + 1, "dur": 5}
            kernel = {"cat": "kernel", "name": name, "ts": now + 10, "dur": took}
            events += [
                shared | launch | {"pid": 9, "tid": 9},
                shared | kernel | {"pid": 0, "tid": 7},
            ]
            now += took + 20
        scope = {"cat": "user_annotation", "name": f"ProfilerStep#{step}", "ph": "X"}
        events.append(scope | {"ts": began, "dur": now - began, "pid": 9, "tid": 9})
    return {"traceEvents": events}


@pytest.fixture
def run(tmp_path):
    def make(seed, steps=60, slower=1, stalls=()):
        trace, tape = tmp_path / f"{seed}.json", tmp_path / f"{seed}.tape"
        trace.write_text(json.dumps(trace_of(seed, steps, slower, stalls)))
        gputape("import", trace, "-o", tape)
        return tape

    return make


def test_only_a_regression_above_the_limit_fails(run):
    before, same, slower = run(1), run(2, steps=200), run(3, slower=1.1)
    passed = gputape("diff", before, same, "--fail-above", "5%")
    assert passed.stdout.startswith("No regression of 5% or more.\n")
    failed = gputape("diff", before, slower, "--fail-above", "5%", status=1)
    assert failed.stdout.startswith("Regression (the limit is 5%): step time +")
    assert "\x1b" not in failed.stdout
    assert gputape("diff", before, slower).stdout.startswith("Regression: ")
    assert "Beyond noise: step time +" in gputape("diff", before, slower, "--fail-above=20%").stdout
    assert "step time -" in gputape("diff", slower, before, "--fail-above", "5%").stdout


def test_json_names_the_kernel_and_the_log_gets_the_verdict(run, tmp_path):
    out = tmp_path / "diff.json"
    arguments = (run(1), run(2, slower=1.1), "--json", "-o", out, "--fail-above", "5%")
    done = gputape("diff", *arguments, status=1)
    assert done.stdout == "" and done.stderr.startswith("gputape: Regression")
    result = json.loads(out.read_text())
    kernels = by("name", result["kernels"])
    assert (result["verdict"], result["per"], result["limit"]) == ("regression", "step", 0.05)
    assert kernels[ODD_NAME]["change"] == pytest.approx(0.1, abs=0.01)
    assert [name for name, row in kernels.items() if row["regressed"]] == [ODD_NAME]


def test_a_window_and_top_apply_to_both_runs(run):
    tapes = run(1, steps=200), run(2, steps=100)
    result = json.loads(
        gputape("diff", *tapes, "--json", "--from", "100ms", "--to", "300ms").stdout
    )
    assert 37 <= result["a"]["steps"] <= 39 and 37 <= result["b"]["steps"] <= 39
    assert "and 2 more" in gputape("diff", *tapes, "--top", 1).stdout


def test_too_few_steps_to_tell_are_no_pass(run):
    tapes = run(1, steps=2), run(2, steps=2)
    assert gputape("diff", *tapes).stdout.startswith("Cannot tell whether B is 5% slower")
    done = gputape("diff", *tapes, "--json", "--fail-above", "5%", status=3)
    assert json.loads(done.stdout)["verdict"] == "unclear"
    assert done.stderr.startswith("gputape: Cannot tell")


@pytest.mark.parametrize("stalls", [{3: 600_000}, dict.fromkeys(range(12), 50_000)])
def test_time_that_hides_in_the_warm_up_is_no_pass(run, stalls):
    def compare(a, b, status):
        done = gputape("diff", a, b, "--json", "--fail-above", "5%", status=status)
        return [note["kind"] for note in json.loads(done.stdout)["notes"]]

    even, stalled = run(1), run(2, stalls=stalls)
    assert compare(even, stalled, 3) == ["longer_warm_up"]
    assert compare(stalled, even, 0) == compare(stalled, run(3, stalls=stalls), 0) == []
    assert compare(even, run(4, slower=0.7, stalls=stalls), 0) == ["longer_warm_up"]


def test_a_limit_that_cannot_be_checked_fails(run):
    tapes = TAPES / "eager.tape", TAPES / "graph.tape"
    assert "different jobs" in gputape("diff", *tapes).stdout
    gputape("diff", *tapes, "--fail-above", "5%", status=1)
    late = gputape("diff", run(1), run(2), "--from", "1h", "--fail-above", "5%", status=1)
    assert late.stdout.startswith("Nothing to compare")


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["a"], 2, "name two tapes"),
        (["a", "b", "c"], 2, "name two tapes"),
        (["a", "b", "--fail-above", "5"], 2, "not a percentage"),
        (["a", "b", "--from", "2s", "--to", "1s"], 2, "later than"),
        ([TAPES / "graph.tape", "missing.tape"], 1, "missing.tape"),
    ],
)
def test_bad_usage_and_missing_tapes(arguments, status, complaint):
    done = gputape("diff", *arguments, status=status)
    assert complaint in done.stderr and done.stdout == ""


def test_what_is_left_only_in_the_warm_up_has_vanished(tmp_path):
    for name, last_step in ("a", 60), ("b", 0):
        trace = trace_of(ord(name), 60, 1)
        events = trace["traceEvents"]
        early = events[1] | {"ts": 100, "args": {"device": 0, "stream": 7}}
        for event in [event for event in events if event["name"] == "embed"][last_step:]:
            event["name"] = "fused"
        events += [early, early | {"name": f"setup_{name}", "ts": 500}]
        (tmp_path / f"{name}.json").write_text(json.dumps(trace))
        gputape("import", tmp_path / f"{name}.json", "-o", tmp_path / name)
    result = json.loads(gputape("diff", tmp_path / "a", tmp_path / "b", "--json").stdout)
    kernels = by("name", result["kernels"])
    assert set(kernels) == {"embed", "fused", "softmax", ODD_NAME}
    assert (kernels["embed"]["verdict"], kernels["embed"]["b_ns"]) == ("vanished", None)
