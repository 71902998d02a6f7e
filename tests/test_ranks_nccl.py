"""The plug-in for NCCL, under stand-ins for NCCL and the GPU; nccl_job.c describes the scripts."""

import contextlib
import json
import os
import shutil
import signal

import pytest
from running import Running, recorders_of, run_command
from standin_cuda.driving import ENV, KILLED, NEEDS_STANDIN, US
from support import BUILD, gputape, report, wait_until

pytestmark = NEEDS_STANDIN
FOLDER = BUILD / "tests" / "ranks"
JOB = FOLDER / "nccl_job"
STEP = "AllReduce 256; run 10;"
THEIRS = "the user's plug-in saw a collective\n"


def record(tape, script, *options, **env):
    return gputape("run", "-o", tape, *options, "--", JOB, script, env=ENV | env)


def collectives(tape):
    """Each as its operation, bytes, number, peer and duration."""
    lines = gputape("export", tape, "--format", "ndjson").stdout.splitlines()
    rows = [row for row in map(json.loads, lines) if row["kind"] == "collective"]
    return [
        (row["name"], row["bytes"], row.get("value"), row.get("peer"), row.get("duration_ns"))
        for row in rows
    ]


@pytest.mark.parametrize("version", ["4", "5", "6"])
def test_each_collective_is_joined_to_its_kernel(tape, version):
    script = """join 1 4 2 data; AllReduce 100; run 300; kernel gemm 7;
        AllGather 10 0 ncclBfloat16; Broadcast 7 3 Unknown; run 50;
        Send 8 3; Recv 8 1; run 20; Send 8 3; run 30; sync; leave"""
    record(tape, script, STANDIN_NCCL=version)
    assert sorted(collectives(tape), key=str) == [
        ("all_gather", 80, 1, None, 50 * US),
        ("all_reduce", 400, 0, None, 300 * US),
        ("broadcast", 7, 2, 3, 50 * US),
        ("recv", 32, 0, 1, 20 * US),
        ("send", 32, 0, 3, 20 * US),
        ("send", 32, 1, 3, 30 * US),
    ]
    assert report(tape)["verdicts"] == []


def test_an_all_to_all_is_its_transfers_and_a_graph_nothing(tape):
    script = f"join 1 4 0; AlltoAll 5; run 40; AllReduce 9; Send 1 1; capture 0; {STEP} sync"
    record(tape, script)
    assert sorted(collectives(tape)) == [
        ("all_reduce", 1024, 0, None, 10 * US),
        *((way, 20, 0, peer, 40 * US) for way in ("recv", "send") for peer in range(4)),
    ]


def test_version_4_stops_numbering_once_a_graph_is_replayed(tape):
    script = f"join 1 2 0; {STEP} AllReduce 9; capture 0; {STEP} sync"
    record(tape, script, STANDIN_NCCL="4")
    assert [row[2] for row in collectives(tape) if row[1] == 1024] == [0, None]


@pytest.mark.parametrize("options", [("--backend", "none"), ()])
def test_a_collective_without_a_kernel_of_its_own_has_no_timing(tape, options):
    script = "join 1 2 0; AllReduce 1; join 2 2 0; AllReduce 2; run 10; sync"
    record(tape, script, *options)
    assert [(row["count"], row["timed"]) for row in report(tape)["collectives"]] == [(1, 0)] * 2


@pytest.mark.parametrize("version", ["4", "6"])
def test_a_send_does_not_take_the_timing_of_an_earlier_kernel(tape, version):
    script = f"join 1 2 0; {STEP} Send 8 1; unseen; Send 8 1; run 20; Send 8 1; unseen; sync"
    record(tape, script, STANDIN_NCCL=version)
    sends = sorted(row[2:] for row in collectives(tape) if row[0] == "send")
    assert [(number, bool(took)) for number, _, took in sends] == [
        (0, False),
        (1, True),
        (2, False),
    ]


def test_turned_off_nothing_is_loaded_into_nccl(tape):
    script = 'test -z "$NCCL_PROFILER_PLUGIN" && exec "$0" "$1"'
    job = ("sh", "-c", script, JOB, f"join 1 2 0; {STEP} sync")
    gputape("run", "-o", tape, "--collectives", "off", *job, env=ENV)
    result = report(tape)
    assert (result["collectives"], result["overlap"][0]["communication_ns"]) == ([], 10 * US)


def test_an_old_nccl_is_explained(tape):
    assert "needs NCCL 2.27" in record(tape, f"join 1 2 0; {STEP}", STANDIN_NCCL="3").stderr


@pytest.mark.parametrize("how", ["variable", "library path", "network plug-in"])
@pytest.mark.parametrize("version", [4, 7, 8])
def test_a_users_own_plug_in_keeps_working(tape, how, version):
    folder = FOLDER / f"users_{version}"
    env = {"NCCL_PROFILER_PLUGIN": str(folder / "libnccl-profiler.so")}
    if how == "library path":
        env = {"LD_LIBRARY_PATH": f"{ENV['LD_LIBRARY_PATH']}:{folder}"}
    if how == "network plug-in":
        network = shutil.copy(env["NCCL_PROFILER_PLUGIN"], tape.parent / "libnccl-net-mine.so")
        env = {"NCCL_NET_PLUGIN": str(network)}
    assert record(tape, f"join 1 2 0; {STEP * 2} sync", **env).stdout == THEIRS * 2
    (note,) = [note for note in report(tape)["notes"] if "collectives" in note]
    assert "NCCL takes only one profiler" in note


def test_a_plug_in_named_in_nccls_configuration_is_left_in_place(tape, tmp_path):
    (tmp_path / ".nccl.conf").write_text("NCCL_DEBUG=WARN\nNCCL_PROFILER_PLUGIN=mine\n")
    command = ["sh", "-c", 'test -z "$NCCL_PROFILER_PLUGIN"']
    done = gputape("run", "-o", tape, *command, env={"HOME": str(tmp_path)})
    assert "collectives" not in done.stderr  # a job without NCCL misses none


@contextlib.contextmanager
def ranks(tape, *scripts, version="6", traced=True):
    """Runs each script as a rank, and keeps it alive at its end. Gives launchers and pids."""
    with contextlib.ExitStack() as stack:
        jobs = []
        for rank, script in enumerate(scripts):
            env = {"RANK": str(rank), "WORLD_SIZE": str(len(scripts)), "STANDIN_NCCL": version}
            env |= {} if traced else {"GPUTAPE_CUPTI": "/nonexistent/libcupti.so"}
            whole = f"join 1 {len(scripts)} {rank}; {STEP * 3} sync; {script}; pause"
            command = run_command(tape, [JOB, whole], "--hang-timeout", "100ms")
            jobs.append(stack.enter_context(Running(command, env=os.environ | ENV | env)))
        yield [(job, job.paused()) for job in jobs]


def kill_all(job):
    for _, pid in job:
        os.kill(pid, signal.SIGKILL)
    for launcher, _ in job:
        launcher.finish(KILLED)


def await_hangs(tape, count):
    def all_are_named():
        result = report(tape)
        return sum(row["kind"] == "hang" for row in result["findings"]) == count and result

    return wait_until(all_are_named, timeout=60)


def gist(result):
    return [(row["cause"], row["ranks"], row["waiting_ranks"]) for row in result["verdicts"]]


STUCK = "AllReduce 256; run -1;"


@pytest.mark.parametrize("version", ["4", "6"])
def test_an_absent_rank_is_named_while_the_job_hangs_and_after_a_kill(tape, version):
    with ranks(tape, STUCK + STEP * 100, "push save", STUCK, version=version) as job:
        wait_until(lambda: gist(await_hangs(tape, 2)) == [("absent", [1], [0, 2])], timeout=60)
        kill_all(job)
    (verdict,) = report(tape)["verdicts"]
    assert (verdict["ranks"], verdict["culprit"]["scope"]) == ([1], "save")
    assert verdict["collective"]["sequence"] == 3
    assert len(collectives(tape)) == 3 * 3 + 102


def test_a_new_recorder_goes_on_with_the_open_collectives(tape):
    with ranks(tape, STUCK + STEP, "") as job:
        await_hangs(tape, 1)
        for recorder in (old := recorders_of(tape)):
            os.kill(recorder, signal.SIGKILL)
        wait_until(lambda: len(set(recorders_of(tape)) - set(old)) == 2)
        wait_until(lambda: gist(report(tape)) == [("absent", [1], [0])], timeout=60)
        kill_all(job)
    assert sorted(row[2] for row in collectives(tape)) == [0, 0, 1, 1, 2, 2, 3, 4]


def test_a_call_that_never_launches_its_kernel_survives_a_kill(tape):
    with ranks(tape, "AllReduce 256; block", "AllGather 256; block") as job:
        kill_all(job)
    assert gist(report(tape)) == [("mismatch", [1], [0])]


CASES = {
    "a size that differs": ([STUCK, "AllReduce 255; run -1", STUCK], ("mismatch", [1], [0, 2])),
    "a stuck kernel before it": ([STUCK, "kernel spin -1;" + STEP], ("stuck_gpu", [1], [0])),
    "a stuck kernel behind it": ([STUCK + "kernel gemm 1"] * 2, ("transfer", [], [0, 1])),
    "a rank that waits in a smaller group": (
        ["join 2 2 0; " + STUCK, "join 2 2 1; push save", STUCK],
        ("absent", [1], None),
    ),
    "a rank that waits to receive": (
        ["Recv 8 2; run -1", STUCK, "push save"],
        ("absent", [2], None),
    ),
    "two that send first": (["Send 8 1; run -1", "Send 8 0; run -1"], ("deadlock", None, None)),
    "two communicators in opposite orders": (
        [f"join 2 2 0; {STUCK} use 1; {STEP}", f"join 2 2 1; use 1; {STUCK} use 2; {STEP}"],
        ("deadlock", None, None),
    ),
}


@pytest.mark.parametrize("traced", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_the_first_cause_is_named(tape, case, traced):
    """Whether work is known to be unfinished comes and goes on a busy machine, so this waits."""
    scripts, expected = CASES[case]

    def is_named():
        verdicts = gist(await_hangs(tape, sum("-1" in script for script in scripts)))
        parts = zip(verdicts[0], expected, strict=True) if len(verdicts) == 1 else [(1, 2)]
        return all(wanted in (None, part) for part, wanted in parts)

    with ranks(tape, *scripts, traced=traced) as job:
        wait_until(is_named, timeout=60)
        kill_all(job)
