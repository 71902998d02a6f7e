"""SIGKILL loses no launch and doubles none, and the last ones are judged rightly."""

import os
import random
import signal
import time

import pytest
from gpu.recording import children, kernel_counts
from standin_cuda.driving import (
    NEEDS_STANDIN,
    graph_of,
    hangs,
    recording,
    scope,
    thread,
    times,
    untimed_counts,
)
from support import by, wait_until

pytestmark = NEEDS_STANDIN


def kill_recorder(job):
    recorder = job.recorder()
    os.kill(recorder, signal.SIGKILL)
    wait_until(lambda: recorder not in children(job.launcher.pid))


def certainties(result):
    return {row["name"]: row["certainty"] for row in result["last_launches"]}


@pytest.mark.parametrize("seed", range(16))
def test_a_kill_at_a_random_moment(tape, tmp_path, seed):
    chance, counter = random.Random(seed), tmp_path / "count"
    counter.write_bytes(bytes(8))
    threads, batch = chance.choice([1, 3]), chance.choice([1, 7, 60])
    work = times(10**9, times(batch, "kernel k 20") + chance.choice(["sync", "sleep 2000"]))
    script = f"init; count {counter};"
    script += "".join(thread("t", f"stream {n + 1};" + scope("s", work)) for n in range(threads))
    env = {"GPUTAPE_CYCLE_WINDOWS": "100"} if seed % 2 else {}
    with recording(tape, script + "pause", env=env) as job:
        job.await_pause()
        wait_until(lambda: any(counter.read_bytes()))
        for _ in range(seed % 3):
            time.sleep(chance.uniform(0, 0.15))
            kill_recorder(job)
        time.sleep(chance.uniform(0, 0.15))
        result = job.kill()
    launched = int.from_bytes(counter.read_bytes(), "little")
    (kernel,) = result["kernels"]
    assert launched <= kernel["count"] + kernel["untimed"] <= launched + threads
    assert (result["loss"]["dropped_events"], result["loss"]["damaged_segments"]) == (0, 0)
    assert (result["scopes"][0]["gpu_ns"] or 0) == (kernel["total_ns"] or 0)
    assert (kernel["traced_ns"] or 0) == kernel["traced_count"] * 20_000


def killed_while_stuck(tape, takeover):
    script = "init; stream 1; kernel timed 1; kernel stuck -1; kernel behind 1;"
    script += "stream 2; kernel awaited 1; sync; stream 3; kernel unseen 1; pause"
    with recording(tape, script, "--hang-timeout", "100ms") as job:
        job.await_pause()
        job.await_report(lambda live: [hang["certainty"] for hang in hangs(live)] == ["unfinished"])
        if takeover:
            kill_recorder(job)
            time.sleep(0.2)
        return job.kill()


@pytest.mark.parametrize("takeover", [False, True], ids=["one_recorder", "takeover"])
def test_last_launches_are_finished_unfinished_or_unknown(tmp_path, takeover):
    for attempt in range(10):  # a stall just before the kill rightly makes stuck work unknown
        result = killed_while_stuck(tmp_path / f"{attempt}.tape", takeover)
        if certainties(result)["stuck"] == certainties(result)["behind"] == "unfinished":
            break
    assert certainties(result) == {
        "timed": "finished",
        "stuck": "unfinished",
        "behind": "unfinished",
        "awaited": "finished",
        "unseen": "unknown",
    }
    assert set(by("name", result["in_flight"])) == {"stuck", "behind", "unseen"}
    assert kernel_counts(result) == {"timed": 1}
    assert untimed_counts(result) == dict.fromkeys(["stuck", "behind", "awaited", "unseen"], 1)
    assert [hang["name"] for hang in hangs(result)] == ["stuck"]


def test_a_new_recorder_joins_timings_to_the_launches_that_the_old_one_read(tape):
    script = "init; stream 1;" + graph_of("kernel node 600000; kernel body 1 in_body")
    script += scope("replay", "graph") + scope("eager", "kernel k 1") + "pause; sync"
    with recording(tape, script) as job:
        job.await_pause()
        job.await_report(lambda live: live["kernels"])
        kill_recorder(job)
        job.resume()
        result = job.finish()
    assert {row["name"]: row["kernels"] for row in result["scopes"]} == {"replay": 2, "eager": 1}
    assert untimed_counts(result) == {}


def test_an_exit_does_not_wait_for_a_kernel_that_never_ends(tape):
    with recording(tape, "init; kernel timed 1; kernel stuck -1; kernel behind 1") as job:
        result = job.finish()
    assert kernel_counts(result) == {"timed": 1}
    assert set(by("name", result["in_flight"])) == {"stuck", "behind"}
