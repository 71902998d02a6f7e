"""--allocations on the stand-in GPU; driver_memory.c there lists the calls."""

import itertools
import os
import random
import signal
from collections import Counter

import pytest
from gpu.recording import children, findings
from standin_cuda.driving import (
    NEEDS_STANDIN,
    graph_of,
    recorded,
    recording,
    run,
    scope,
    thread,
    times,
)
from support import by, gputape, report, wait_until
from traces import events_of

pytestmark = NEEDS_STANDIN
ON = "--allocations"
PAGE = 2 << 20
TOO_MUCH = 100 << 30
RESET = "memory reset; init;"


def calls(*statements):
    return "".join(f"memory {statement};" for statement in statements)


def scopes(moment):
    return {row["scope"]: row["bytes"] for row in moment["scopes"]}


def only_pool(result):
    (pool,) = result["memory"]
    return pool


TRAINING = (
    "init;"
    + scope("model", calls("alloc:0 1000", "alloc:1 500"))
    + scope("step", scope("forward", calls("alloc:2 4000")) + calls("alloc:3 70", "free:2"))
    + calls("free:1", "alloc:1 30")
)


def assert_training(pool):
    assert (pool["peak"]["bytes"], pool["peak"]["count"]) == (5570, 4)
    assert scopes(pool["peak"]) == {"step/forward": 4000, "model": 1500, "step": 70}
    assert scopes(pool["end"]) == {"model": 1000, "step": 70, None: 30}


@pytest.mark.parametrize("options", [(), ("--budget", "0.01%"), ("--warmup", "1h")])
def test_the_peak_and_what_was_never_freed(tape, options):
    pool = only_pool(recorded(tape, TRAINING, ON, *options))
    assert_training(pool)
    assert (pool["freed"], pool["held"], pool["failed"]) == (2, 3, 0)


def test_the_report_and_the_tables_show_them(tape):
    recorded(tape, TRAINING, ON)
    text = gputape("report", tape).stdout
    assert "Held at the peak" in text and "Never freed" in text and "hides tensors" in text
    assert events_of(tape, "allocation", "name", "scope", "value", "state")[1:4] == [
        ("device", "model", 500, "freed"),
        ("device", "step/forward", 4000, "freed"),
        ("device", "step", 70, "held"),
    ]
    assert_training(only_pool(report(tape, "--to", "1us")))


def test_full_mode_records_nothing_without_the_option(tape):
    assert recorded(tape, TRAINING, "--mode", "full")["memory"] == []


def test_the_default_records_them_and_makes_no_finding_of_a_refusal(tape):
    result = recorded(tape, TRAINING + calls(f"alloc:5 {TOO_MUCH}"))
    assert only_pool(result)["end"]["bytes"] == 1100
    assert findings(result, "out_of_memory") == []


def test_each_kind_of_memory_counts_in_its_place(tape):
    taken = calls("alloc:0 1", "pitch:1 2", "async:2 10", "pool:3 100", "create:0 10000")
    taken += calls("managed:4 7", "host:5 20", "register:6 300", "create_on_host:7 4000")
    taken += calls("create_on_second:8 5", "alloc:9 13")  # 13 bytes are invalid
    freed = calls("free:0", "free:1", "free_async:2", "free:3", "release:0", "free:4")
    freed += calls("free_host:5", "unregister:6", "release:7", "release:8", "free:77")
    result = recorded(tape, "init;" + taken + freed, ON, env={"STANDIN_CUDA_DEVICES": "0,1"})
    assert [(p["memory"], p["peak"]["bytes"], p["end"]["bytes"]) for p in result["memory"]] == [
        ("device", 1 + 2 * 512 + 10 + 100 + 10000, 0),
        ("device", 5, 0),
        ("managed", 7, 0),
        ("pinned", 4320, 0),
    ]
    assert len({pool["device"] for pool in result["memory"]}) == 3


def test_virtual_memory_lives_while_it_has_a_handle_or_a_mapping(tape):
    script = "init;"
    for slot, name in enumerate(["unmapped", "unmapped", "retained", "mapped"]):
        script += scope(
            name, calls(f"create:{slot} {PAGE}", f"map:{slot} {PAGE}", f"release:{slot}")
        )
    pool = only_pool(recorded(tape, script + calls("retain:2", f"unmap:0 {3 * PAGE}"), ON))
    assert pool["peak"]["bytes"] == 4 * PAGE
    assert scopes(pool["end"]) == {"retained": PAGE, "mapped": PAGE}


def test_what_a_context_takes_along_was_never_freed(tape):
    script = "init;" + scope("old", calls("alloc:0 900")) + RESET
    pool = only_pool(recorded(tape, script + scope("new", calls("alloc:0 1000")), ON))
    assert (scopes(pool["peak"]), scopes(pool["end"])) == ({"new": 1000}, {"new": 1000, "old": 900})


def test_a_capture_takes_no_memory(tape):
    job, result = run(tape, "init; stream 1;" + graph_of(calls("async:0 99")), ON)
    assert result["memory"] == [] and "nodes of CUDA graphs" in job.stderr


def test_one_thread_frees_what_another_took(tape):
    turn = thread("a", calls("alloc:0 10")) + "join;" + calls("free:0", "alloc:0 1")
    turn += thread("b", calls("free:0")) + "join"
    pool = only_pool(recorded(tape, "init;" + times(50, turn), ON))
    assert (pool["peak"]["bytes"], pool["end"]["bytes"], pool["freed"]) == (10, 0, 100)


def test_a_failure_shows_its_size_its_scope_and_the_holders(tape):
    script = TRAINING + scope("eval", times(20, calls(f"alloc:5 {TOO_MUCH}"))) + calls("free:0")
    result = recorded(tape, script, ON)
    (found,) = findings(result, "out_of_memory")
    evidence = found["evidence"]
    assert evidence["refused"] == {"scope": "eval", "bytes": TOO_MUCH, "stack": None}
    assert scopes(evidence) == {"model": 1000, "step": 70, None: 30}
    assert "refused 100 GiB" in found["text"] and "last of 20 failures" in found["text"]
    assert len(only_pool(result)["failures"]) == 8


@pytest.mark.parametrize("recorder_too", [False, True])
def test_a_kill_loses_nothing(tape, recorder_too):
    with recording(tape, TRAINING + "pause", ON) as job:
        job.await_pause()
        if recorder_too:
            os.kill(job.recorder(), signal.SIGKILL)
        assert_training(only_pool(job.kill()))


def test_a_snapshot_of_a_running_job_has_them(tape, tmp_path):
    with recording(tape, TRAINING + "pause", ON) as job:
        job.await_pause()
        job.await_report(lambda live: live["memory"] and live["memory"][0]["end"]["bytes"] == 1100)
        gputape("snapshot", tape, "-o", tmp_path / "copy.tape")
        assert "Held now" in gputape("report", tape).stdout
        job.resume()
        job.finish()
    assert_training(only_pool(report(tmp_path / "copy.tape")))


def test_the_size_cap_loses_nothing(tape):
    churn = times(100_000, calls("alloc:9 8", "free:9")) + "pause"
    with recording(tape, TRAINING + times(1000, churn), ON, "--max-size", "1M") as job:
        for freed in itertools.count(100_002, 100_000):
            job.await_pause()
            live = job.await_report(lambda r, n=freed: r["memory"] and r["memory"][0]["freed"] == n)
            if live["detail"]["summarized"]:
                break
            job.resume()
        pool = only_pool(job.kill())
    assert_training(pool)
    assert pool["freed"] == freed


@pytest.mark.parametrize("seed", range(3))
def test_random_jobs_match_a_model_across_deaths_of_the_recorder(tape, seed):
    chance = random.Random(seed)
    script, held, abandoned, peak, marks = "init;", {}, Counter(), Counter(), []

    def total():
        return sum((Counter({name: size}) for name, size, _ in held.values()), Counter())

    for step in range(1, 181):
        slot = chance.randrange(30)
        if slot in held:
            virtual = held.pop(slot)[2]
            script += calls(f"unmap:{slot} {PAGE}" if virtual else f"free:{slot}")
        else:
            held[slot] = (
                chance.choice("abcde"),
                chance.randrange(100, 9999),
                chance.random() < 0.3,
            )
            name, size, virtual = held[slot]
            script += scope(name, calls(f"{'create' if virtual else 'alloc'}:{slot} {size}"))
            script += calls(f"map:{slot} {PAGE}", f"release:{slot}") * virtual
        peak = max(peak, total(), key=Counter.total)
        if step == 100:
            before, held = total(), {slot: block for slot, block in held.items() if block[2]}
            abandoned = before - total()
            script += RESET
        if step in (60, 120):
            script += scope(f"mark{step}", "") + "pause;"
            marks.append(f"mark{step}")
    with recording(tape, script, ON) as job:
        for mark in marks:
            job.await_pause()
            job.await_report(lambda live, mark=mark: mark in by("path", live["scopes"]))
            recorder = job.recorder()
            os.kill(recorder, signal.SIGKILL)
            wait_until(lambda gone=recorder: gone not in children(job.launcher.pid))
            job.resume()
        pool = only_pool(job.finish())
    assert (scopes(pool["peak"]), pool["peak"]["bytes"]) == (peak, peak.total())
    assert scopes(pool["end"]) == total() + abandoned
