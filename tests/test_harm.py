"""When there is no room to record, the job runs on and the loss is stated."""

import contextlib
import json
import shlex
import shutil

import pytest
from running import (
    ACTS,
    Running,
    acts,
    counts,
    ends,
    execute,
    recorder_of,
    run_command,
    sessions_of,
    stopped,
    with_mount,
    without_privileges,
    working_recorder_of,
)
from support import GPUTAPE, record, report, wait_until

MADE = 2_000_000
FLOOD = "repeat 20 [ scopes flood 100000 sleep 5 ] exit 3"


def causes(recorded):
    return " ".join(loss["cause"] for loss in recorded["loss"]["dropped"])


def check_all_is_kept_or_counted(recorded):
    """What the tape could not take includes readings, so that count is a little higher."""
    accounted = sum(counts(recorded).values()) + recorded["loss"]["dropped_events"]
    assert MADE <= accounted <= MADE + (2000 if "written" in causes(recorded) else 0)
    assert recorded["loss"]["damaged_segments"] == 0
    assert ends(recorded) in ([("exit", 3)], [("unknown", 0)], [])


def test_a_disk_that_fills_up(tmp_path):
    tape = tmp_path / "t"
    script = (
        f"{GPUTAPE} run -o {tape} {ACTS} {FLOOD}; test $? = 3 && {GPUTAPE} report {tape} --json"
    )
    done = execute(with_mount(tmp_path, "256k", ["sh", "-f", "-c", script]))
    assert done.returncode == 0 and done.stderr.count("No space left") == 1, done.stderr
    recorded = json.loads(done.stdout)
    assert "No space left" in causes(recorded)
    check_all_is_kept_or_counted(recorded)
    assert ends(recorded) == [("exit", 3)] and not sessions_of(tape)


@pytest.mark.parametrize("size", ["4k", "1m", "4200k"])
def test_small_shared_memory(tape, size):
    assert execute(with_mount("/dev/shm", size, run_command(tape, acts(FLOOD)))).returncode == 3
    recorded = report(tape)
    assert counts(recorded)["flood"] and not (tape / "rings").exists()
    check_all_is_kept_or_counted(recorded)


def test_rings_leave_half_of_shared_memory_to_the_job(tape):
    script = "mark a pause scopes flood 2000000 spawn [ fallocate -l 7M /dev/shm/batch ] reap"
    with Running(with_mount("/dev/shm", "16m", run_command(tape, acts(script)))) as job:
        job.paused()
        with stopped(recorder_of(tape)):
            job.resume()
            assert job.stdout.readline() == "reaped 1\n"
        assert "fallocate" not in job.finish()[1]
    assert report(tape)["loss"]["dropped_events"]


def test_shared_memory_that_the_job_fills(tape):
    fill = "spawn [ dd if=/dev/zero of=/dev/shm/all bs=4k ] reap"
    script = f"mark a {fill} fork [ scopes child 1 ] reap {FLOOD}"
    assert execute(with_mount("/dev/shm", "8m", run_command(tape, acts(script)))).returncode == 3
    recorded = report(tape)
    losses = {loss["what"]: loss["count"] for loss in recorded["loss"]["dropped"]}
    assert losses["whole processes"] == 1
    assert counts(recorded)["flood"] + losses.get("scopes", 0) == MADE


def test_a_limit_on_file_size_that_the_job_sets(tape):
    assert execute(run_command(tape, acts(f"limit-file-size 0 {FLOOD}"))).returncode == 3
    check_all_is_kept_or_counted(report(tape))


def test_a_limit_on_file_size_for_all(tape):
    assert execute(["prlimit", "--fsize=200000", *run_command(tape, acts(FLOOD))]).returncode == 3
    check_all_is_kept_or_counted(report(tape))


def test_a_limit_on_file_size_too_low_for_rings(tape):
    assert execute(["prlimit", "--fsize=32768", *run_command(tape, acts(FLOOD))]).returncode == 3
    assert "no room for their rings" in causes(report(tape))


@pytest.mark.parametrize("size", [0, 1000])
def test_a_limit_on_file_size_too_low_to_start(tape, size):
    done = execute(["prlimit", f"--fsize={size}", *run_command(tape, ["echo", "ran"])])
    assert (done.returncode, done.stdout) == (1, "") and "File too large" in done.stderr


@pytest.mark.parametrize("options", [[], ["--rings-in-tape"]])
def test_the_tape_is_deleted_under_the_run(tape, options):
    script = f"mark a pause fork [ mark b ] spawn [ {ACTS} mark c ] distinct 200000 {FLOOD}"
    with Running(run_command(tape, acts(script), *options)) as job:
        job.paused()
        with stopped(working_recorder_of(tape)):
            shutil.rmtree(tape)
        error = job.finish(status=3)[1]
    assert "was removed" in error and "to read it" not in error and "died" not in error
    assert not sessions_of(tape) and not tape.exists()


def test_the_tape_is_made_read_only_under_the_run(tape):
    with Running(without_privileges(run_command(tape, acts(f"pause {FLOOD}")))) as job:
        job.paused()
        working_recorder_of(tape)
        execute(["chmod", "-R", "a-w", tape])
        assert "Permission denied" in job.finish(status=3)[1]
    recorded = report(tape)
    assert "Permission denied" in causes(recorded)
    check_all_is_kept_or_counted(recorded)


@pytest.mark.parametrize(("workers", "runs"), [(64, 1), (200, 1), (8, 8)])
def test_many_workers_leave_shared_memory_to_the_job(tmp_path, workers, runs):
    """With the recorders stopped, so that the rings are as large as they can get."""
    go, end = tmp_path / "go", tmp_path / "end"
    worker = f"scopes flood 40000 spawn [ echo full ] await-file {end}"
    script = acts(f"pause await-file {go} repeat {workers} [ fork [ {worker} ] ] reap")
    tapes = [tmp_path / f"{number}.tape" for number in range(runs)]
    lines = "".join(shlex.join(map(str, run_command(tape, script))) + " & " for tape in tapes)
    with (
        Running(with_mount("/dev/shm", "64m", ["sh", "-c", lines + "wait"])) as job,
        contextlib.ExitStack() as stack,
    ):
        roots = [job.paused() for _ in tapes]
        shared_memory = f"/proc/{roots[0]}/root/dev/shm"
        for tape in tapes:
            stack.enter_context(stopped(working_recorder_of(tape)))
        go.touch()
        assert {job.stdout.readline() for _ in range(workers * runs)} == {"full\n"}
        assert shutil.disk_usage(shared_memory).free > 32 << 20
        stack.close()
        wait_until(lambda: shutil.disk_usage(shared_memory).used < workers * runs * (160 << 10))
        end.touch()
        job.finish()
    for recorded in map(report, tapes):
        losses = {loss["what"]: 0 for loss in recorded["loss"]["dropped"]}
        for loss in recorded["loss"]["dropped"]:
            losses[loss["what"]] += loss["count"]
        assert counts(recorded)["flood"] + losses["scopes"] == 40000 * (
            workers - losses.get("whole processes", 0)
        )


def test_memory_that_was_given_back_is_used_again(tape):
    burst = "pause scopes flood 200000 "
    with Running(with_mount("/dev/shm", "64m", run_command(tape, acts(burst * 3)))) as job:
        shared_memory = f"/proc/{job.paused()}/root/dev/shm"
        for _ in range(2):
            with stopped(working_recorder_of(tape)):
                job.resume()
                job.paused()
                assert shutil.disk_usage(shared_memory).used > 6 << 20
            wait_until(lambda: shutil.disk_usage(shared_memory).used < 4 << 20)
        job.finish()
    assert counts(report(tape)) == {"flood": 600000}


def test_a_job_without_descriptors_loses_nothing(tape):
    recorded = record(tape, *acts("mark a no-descriptors distinct 9000 scopes a 300000 _exit 0"))
    assert len(counts(recorded)) == 9001 and counts(recorded)["a"] == 300000


@pytest.mark.parametrize("what", ["folder", "files"])
@pytest.mark.parametrize("own", [False, True])
def test_shared_memory_is_cleared_under_the_job(tape, what, own):
    work = f"fork [ scopes child 1 ] spawn [ {ACTS} scopes spawned 1 ] distinct 9000 reap"
    script = f"mark a pause {work} pause scopes flood 300000"
    command = acts(f"init output={tape} {script} shutdown")
    with Running(command if own else run_command(tape, acts(script))) as job:
        for _ in range(2):
            job.paused()
            working_recorder_of(tape)
            (rings,) = wait_until(lambda: sessions_of(tape))
            with stopped(recorder_of(tape)):
                for file in rings.iterdir():
                    file.unlink()
                if what == "folder":
                    rings.rmdir()
            job.resume()
            assert job.stdout.readline() in ("reaped 2\n", "")
        job.finish()
    recorded = report(tape)
    totals = counts(recorded)
    assert (totals["flood"], totals["child"], totals["spawned"]) == (300000, 1, 1)
    assert len(totals) == 9003 and not recorded["loss"]["dropped_events"]
    wait_until(lambda: not rings.exists())
