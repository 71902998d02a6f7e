"""However a job or its recorder dies, what was published is in the tape, and the end is stated."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from gpu.recording import troubles
from running import (
    ACTS,
    Running,
    acts,
    counts,
    ends,
    execute,
    kill,
    open_scopes,
    recorder_of,
    recorders_of,
    run_command,
    sessions_of,
    stopped,
    unshare,
    with_mount,
    working_recorder_of,
)
from support import gputape, record, report, wait_until

KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
WORK = "push outer scopes step 5000 push last"
DEATHS = [
    ("die 9", -9, ("signal", 9)),
    ("die 11", -11, ("signal", 11)),
    ("die 6", -6, ("signal", 6)),
    ("_exit 5", 5, ("exit", 5)),
]


def check_work(recorded):
    assert counts(recorded)["outer/step"] == 5000
    assert open_scopes(recorded) == ["outer", "outer/last"]
    assert recorded["loss"]["dropped_events"] == recorded["loss"]["damaged_segments"] == 0


@pytest.mark.parametrize(("death", "status", "end"), DEATHS)
def test_the_root_dies_in_a_scope(tape, death, status, end):
    recorded = record(tape, *acts(f"{WORK} {death}"), status=status)
    check_work(recorded)
    assert ends(recorded) == [end]
    assert [finding["kind"] for finding in troubles(recorded)] == ["death"]


@pytest.mark.parametrize(("death", "status", "end"), DEATHS)
def test_a_child_dies_in_a_scope(tape, death, status, end):
    with Running(run_command(tape, acts(f"fork [ {WORK} {death} ] pause reap"))) as job:
        job.paused()
        wait_until(lambda: end in ends(report(tape)))
        job.finish()
    check_work(report(tape))


def end_a_child_unseen(tape, ending, launcher=()):
    script = f"pause fork [ scopes a 1 {ending} ] reap pause"
    with Running(run_command(tape, [*launcher, *acts(script)])) as job:
        job.paused()
        with stopped(working_recorder_of(tape)):
            job.resume()
            assert job.stdout.readline() == "reaped 1\n"
        job.finish()
    return report(tape)


@pytest.mark.skipif(KERNEL < (6, 16), reason="an older kernel forgets a process that is reaped")
@pytest.mark.parametrize(("death", "status", "end"), DEATHS)
def test_a_child_that_is_reaped_before_the_recorder_looks(tape, death, status, end):
    assert ends(end_a_child_unseen(tape, death)) == [("exit", 0), end]


def test_a_child_whose_status_nobody_saw_is_no_death(tape):
    recorded = end_a_child_unseen(tape, "_exit 0", unshare("--net"))
    assert ends(recorded) == [("exit", 0), ("unknown", 0)] and not troubles(recorded)


@pytest.mark.parametrize("successor", [f"{ACTS} scopes next 1 sleep 400", "sleep 0.5"])
@pytest.mark.parametrize("script", ["{}", "fork [ {} ] reap"])
def test_exec_in_a_scope(tape, script, successor):
    recorded = record(tape, *acts(script.format(f"{WORK} exec [ {successor} ]")))
    check_work(recorded)
    assert sum(process["end"]["replaced_by_exec"] for process in recorded["processes"]) == 1
    assert ("exit", 0) in ends(recorded) and not troubles(recorded)
    assert ("next" in counts(recorded)) == ("next" in successor)


def test_execs_faster_than_the_recorder_looks(tape):
    shell = f"exec {ACTS} scopes b 1 exec [ {ACTS} scopes c 1 exit 3 ]"
    recorded = record(tape, *acts("scopes a 1 exec [ sh -c"), shell, "]", status=3)
    assert counts(recorded) == {"a": 1, "b": 1, "c": 1}
    assert ends(recorded) == [("exit", 3), ("unknown", 0), ("unknown", 0)]


@pytest.fixture
def memory_cgroup():
    """Below the test's own, with 200 MiB."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {controllers: path for _, controllers, path in lines}
    version_1 = "memory" in own
    parent = f"memory{own['memory']}" if version_1 else f".{own.get('', '')}"
    folder = Path("/sys/fs/cgroup") / parent / f"gputape-test-{os.getpid()}"
    try:
        folder.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a memory cgroup: {error}")
    limit = folder / ("memory.limit_in_bytes" if version_1 else "memory.max")
    try:
        if not limit.exists() or len(Path("/proc/swaps").read_text().splitlines()) > 1:
            pytest.skip("a new cgroup has no memory controller, or there is swap")
        limit.write_text(str(200 << 20))
        yield folder
    finally:
        wait_until(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()


@pytest.mark.parametrize("script", ["{}", "fork [ {} ] sleep 1500 reap"])
def test_the_oom_killer(tape, memory_cgroup, script):
    command = run_command(tape, acts(script.format(f"{WORK} sleep 200 use-memory 1000")))
    execute(["sh", "-c", f'echo $$ >{memory_cgroup}/cgroup.procs && exec "$@"', "-", *command])
    recorded = report(tape)
    check_work(recorded)
    (death,) = troubles(recorded)
    assert death["evidence"]["end"]["out_of_memory"] and "SIGKILL" in death["text"]


def kill_everything(job, tape):
    pid = job.paused()
    kill(job.pid, recorder_of(tape), pid)


def test_a_report_recovers_the_rings_even_of_a_moved_tape(tape, tmp_path):
    with Running(run_command(tape, acts(f"{WORK} pause"))) as job:
        kill_everything(job, tape)
    (rings,) = sessions_of(tape)
    moved = tape.rename(tmp_path / "moved")
    record(tmp_path / "unrelated", "true")
    check_work(report(moved))
    assert not rings.exists()
    check_work(report(moved))


def test_a_recovery_follows_no_link_out_of_the_tape(tape, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    for day in range(1, 6):
        (elsewhere / f"2026010{day}T000000.000Z").mkdir(parents=True)
    before = set(elsewhere.iterdir())
    script = acts("pause scope step [ sleep 5 ] pause")
    with Running(run_command(tape, script, "--rings-in-tape", "--snapshot-if", "step>1ms")) as job:
        job.paused()
        with stopped(working_recorder_of(tape)):
            job.resume()
            kill_everything(job, tape)
    copy = shutil.copytree(tape, tmp_path / "copy")
    (copy / "snapshots").symlink_to(elsewhere)
    assert [trigger["snapshot"] for trigger in report(copy)["triggers"]] == [None]
    assert set(elsewhere.iterdir()) == before


def test_the_next_run_clears_old_rings(tmp_path):
    ages = {"kept": 600, "moved": 600, "removed": 7200, "older layout": 7200, "ancient": 10**6}
    rings = {}
    for name in ages:
        with Running(run_command(tmp_path / name, acts(f"{WORK} pause"))) as job:
            kill_everything(job, tmp_path / name)
        (rings[name],) = sessions_of(tmp_path / name)
    (tmp_path / "moved").rename(tmp_path / "elsewhere")
    shutil.rmtree(tmp_path / "removed")
    for name in "older layout", "ancient":
        os.truncate(rings[name] / "control", 100)
    for name, age in ages.items():
        os.utime(rings[name], (time.time() - age,) * 2)
    record(tmp_path / "next", "true")
    wait_until(lambda: {name for name in ages if rings[name].exists()} == {"moved", "older layout"})
    shutil.rmtree(rings["older layout"])
    check_work(report(tmp_path / "kept"))
    check_work(report(tmp_path / "elsewhere"))


def test_a_dead_recorder_is_replaced(tape):
    with Running(run_command(tape, acts("push outer scopes a 9 pause scopes a 9 pop"))) as job:
        job.paused()
        first = working_recorder_of(tape)
        kill(first)
        wait_until(lambda: set(recorders_of(tape)) - {first})
        assert "the recorder died" in job.finish()[1]
    recorded = report(tape)
    assert counts(recorded) == {"outer": 1, "outer/a": 18}
    assert [gap["reason"] for gap in recorded["gaps"]] == ["recorder"]


def test_a_stopped_recorder_holds_up_neither_the_job_nor_run(tape):
    with Running(run_command(tape, acts("scopes a 9 pause scopes a 9"))) as job:
        job.paused()
        os.kill(working_recorder_of(tape), signal.SIGSTOP)
        assert "stalled" in gputape("report", tape).stderr
        job.finish()
    recorded = report(tape)
    assert counts(recorded) == {"a": 18} and ends(recorded) == [("exit", 0)]
    (gap,) = recorded["gaps"]
    assert gap["reason"] == "recorder" and gap["total_ns"] > 2e9


def run_in_container_and_kill_it(tape, script, *options):
    command = with_mount("/dev/shm", "64m", run_command(tape, acts(script), *options))
    with Running([*unshare("--pid", "--fork", "--mount-proc"), *command]) as container:
        container.paused()
        wait_until(lambda: "outer/last" in open_scopes(report(tape)))
        container.resume()
        container.paused()
        os.killpg(container.pid, signal.SIGKILL)
        container.finish(status=-signal.SIGKILL)
    wait_until(lambda: not recorders_of(tape))


def contents(folder):
    return {file: file.read_bytes() for file in folder.iterdir()}


def test_rings_that_died_with_their_container(tape):
    run_in_container_and_kill_it(tape, f"{WORK} pause pause")
    before = contents(tape)
    recorded = report(tape)
    check_work(recorded)
    (process,) = recorded["processes"]
    assert process["end"]["kind"] == "unknown" and process["end"]["lost_sight"]
    text = " ".join(gputape("report", tape).stdout.split())
    assert "last seen" in text and "100 ms may be missing" in text and "running" not in text
    assert contents(tape) == before


def test_rings_in_the_tape_outlive_their_container(tape):
    run_in_container_and_kill_it(tape, f"{WORK} pause mark final pause", "--rings-in-tape")
    recorded = report(tape)
    check_work(recorded)
    assert [mark["name"] for mark in recorded["marks"]] == ["final"]
    assert ends(recorded) == [("unknown", 0)] and not (tape / "rings").exists()


@pytest.mark.parametrize("options", [[], ["--rings-in-tape"]])
def test_a_copy_does_not_claim_to_run_but_a_snapshot_does(tape, tmp_path, options):
    with Running(run_command(tape, acts(f"{WORK} pause"), *options)) as job:
        job.paused()
        snapshot = gputape("snapshot", tape).stdout.strip()
        with stopped(working_recorder_of(tape)):
            copy = shutil.copytree(tape, tmp_path / "copy")
        (copied,) = report(copy)["processes"]
        assert copied["end"]["kind"] == "unknown" and not copied["end"]["replaced_by_exec"]
        assert ends(report(tape)) == [("running", 0)]
        job.finish()
    check_work(report(snapshot))
    assert ends(report(snapshot)) == [("running", 0)]
