"""A program that records itself with gputape_init, with no `gputape run`."""

import json
import shutil

import pytest
from gpu.recording import troubles
from running import (
    ACTS,
    JOBS,
    Running,
    acts,
    counts,
    ends,
    execute,
    kill,
    open_scopes,
    recorder_of,
    recorders_of,
    sessions_of,
    status_of,
)
from support import BUILD, gputape, record, report, wait_until


def perform(script, **options):
    done = execute(acts(script), **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_shutdown_completes_the_tape_and_is_no_death(tape):
    with Running(acts(f"init output={tape},name=mine push open scopes a 3 shutdown pause")) as job:
        job.paused()
        assert not sessions_of(tape)
        recorded = report(tape)
        job.finish()
    (process,) = recorded["processes"]
    assert process["command"] == "mine"
    assert process["end"]["kind"] == "unknown" and process["end"]["stopped_recording"]
    assert counts(recorded)["open/a"] == 3 and not troubles(recorded)
    assert "stopped recording" in gputape("report", tape).stdout


def test_the_default_tape_is_in_the_working_folder(tmp_path):
    perform("init , scopes a 1 shutdown", cwd=tmp_path)
    (tape,) = tmp_path.glob("gputape-*.tape")
    assert counts(report(tape)) == {"a": 1}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("mode=fast", "neither full nor budget"),
        ("nonsense", "--nonsense"),
        ("output=/nowhere/t", "No such file"),
    ],
)
def test_a_refused_init_says_why_and_can_be_repeated(tape, options, cause):
    assert cause in perform(f"init output={tape},{options} init output={tape} scopes a 1 shutdown")
    assert counts(report(tape)) == {"a": 1}


def test_the_recorder_is_no_child_and_sends_no_signal(tape):
    script = f"print-signals init output={tape} reap report /dev/null shutdown sleep 200 reap"
    assert perform(script) == "reaped 0\nreaped 0\n"


@pytest.mark.parametrize("ending", ["exit 3", "_exit 3", "die 9"])
def test_an_end_without_shutdown(tape, ending):
    with Running(acts(f"init output={tape} push last scopes a 3 pause {ending}")) as job:
        job.paused()
        job.resume()
        wait_until(lambda: not sessions_of(tape))
    recorded = report(tape)
    assert counts(recorded)["last/a"] == 3 and open_scopes(recorded) == ["last"]
    assert ends(recorded) == [("signal", 9) if "die" in ending else ("exit", 3)]


def test_reports_during_and_after_the_recording(tape, tmp_path):
    during = tmp_path / "during.json"
    text = perform(
        f"init output={tape} scopes early 2 report {during} scopes late 1 shutdown report -"
    )
    assert "early" in text and "late" in text
    recorded = json.loads(during.read_text())
    assert counts(recorded) == {"early": 2} and ends(recorded) == [("running", 0)]


def test_a_report_that_cannot_be_written_says_why(tape):
    assert "failed: " in perform("report -")
    assert "/nowhere" in perform(f"init output={tape} report /nowhere/r.json shutdown")


def test_recordings_come_and_go_while_threads_write(tmp_path):
    tapes = [tmp_path / f"{number}.tape" for number in range(20)]
    done = execute([JOBS / "cycles", *tapes])
    assert done.returncode == 0, (done.stdout, done.stderr)
    for tape in tapes:
        recorded = report(tape)
        assert counts(recorded)["own"] == 1000
        assert set(counts(recorded)) <= {"own", "burst", "burst/other", "other"}
        assert not recorded["loss"]["dropped_events"] and not sessions_of(tape)


def test_a_scope_from_an_earlier_recording_may_end(tape, tmp_path):
    second = tmp_path / "second"
    perform(f"init output={tape} push long shutdown init output={second} pop scopes a 1 shutdown")
    recorded = report(second)
    assert counts(recorded) == {"a": 1} and not recorded["misuse"]


def test_children_join_and_cannot_end_the_recording(tape):
    children = f"fork [ scopes forked 1 shutdown ] spawn [ {ACTS} init , scopes other 1 shutdown ]"
    assert perform(f"init output={tape} {children} reap scopes parent 1 shutdown") == "reaped 2\n"
    assert counts(report(tape)) == {"forked": 1, "other": 1, "parent": 1}


def test_under_run_init_joins_and_shutdown_ends_nothing(tape, tmp_path):
    unused = tmp_path / "unused"
    recorded = record(tape, *acts(f"init output={unused} scopes a 1 shutdown scopes b 1"))
    assert counts(recorded) == {"a": 1, "b": 1} and not unused.exists()


def test_with_every_descriptor_closed(tape):
    perform(f"close-all init output={tape} close-all scopes a 100000 shutdown")
    assert counts(report(tape)) == {"a": 100000}


def test_a_dead_recorder_is_replaced(tape):
    with Running(acts(f"init output={tape} scopes a 5 pause scopes a 5")) as job:
        job.paused()
        first = recorder_of(tape)
        kill(first)
        wait_until(lambda: set(recorders_of(tape)) - {first})
        job.finish()
    wait_until(lambda: not sessions_of(tape))
    assert counts(report(tape)) == {"a": 10}


def test_shutdown_recovers_what_a_dead_recorder_left(tape):
    with Running(acts(f"init output={tape} scopes a 5 pause sleep 300 scopes a 5 shutdown")) as job:
        job.paused()
        recorder = recorder_of(tape)
        kill(int(status_of(recorder, "PPid")), recorder)
        assert job.finish()[0] == ""
    assert not sessions_of(tape)
    recorded = report(tape)
    assert counts(recorded) == {"a": 10}
    assert [gap["reason"] for gap in recorded["gaps"]] == ["recorder"]


@pytest.mark.parametrize(
    "late", ["scopes late 5000", "fork [ scopes late 1 ]", f"spawn [ {ACTS} scopes late 1 ]"]
)
def test_nothing_is_written_to_a_tape_after_shutdown(tape, tmp_path, late):
    joined, go = tmp_path / "joined", tmp_path / "go"
    child = f"scopes early 1 spawn [ touch {joined} ] await-file {go} {late} reap"
    script = f"init output={tape} fork [ {child} ] await-file {joined} shutdown pause reap"
    with Running(acts(script)) as job:
        job.paused()
        assert not sessions_of(tape)
        finished = {file: file.read_bytes() for file in tape.iterdir()}
        go.touch()
        job.finish()
    assert {file: file.read_bytes() for file in tape.iterdir()} == finished
    recorded = report(tape)
    assert counts(recorded) == {"early": 1} and not troubles(recorded)
    assert [process["end"]["stopped_recording"] for process in recorded["processes"]] == [True] * 2


def test_a_child_of_an_ended_recording_can_start_its_own(tape, tmp_path):
    own, go = tmp_path / "own", tmp_path / "go"
    child = f"mark a await-file {go} init output={own} scopes mine 1 shutdown"
    perform(f"init output={tape} fork [ {child} ] shutdown spawn [ touch {go} ] reap")
    assert counts(report(own)) == {"mine": 1} and not report(tape)["scopes"]


@pytest.mark.parametrize("child", ["fork [ {} ]", f"spawn [ {ACTS} {{}} ]"])
@pytest.mark.parametrize("server_is_older", [False, True])
def test_a_fork_servers_children_join_the_current_recording(tape, tmp_path, child, server_is_older):
    second, go = tmp_path / "second", tmp_path / "go"
    server = f"fork [ await-file {go} {child.format('scopes work 1')} reap ]"
    first = f"init output={tape} {{}} shutdown"
    start = f"{server} {first.format('')}" if server_is_older else first.format(server)
    perform(f"{start} init output={second} spawn [ touch {go} ] reap shutdown")
    assert counts(report(second)) == {"work": 1} and not report(tape)["scopes"]


def test_a_second_copy_of_the_library_stands_aside(tape, tmp_path):
    copy = shutil.copy(BUILD / "libgputape.so.0", tmp_path / "copy.so")
    script = f"load-copy {copy} scopes parent 1 fork [ scopes child 1 ] reap"
    done = gputape("run", "-o", tape, *acts(script))
    assert "another copy" in done.stdout
    recorded = report(tape)
    assert counts(recorded) == {"parent": 1, "child": 1} and ends(recorded) == [("exit", 0)] * 2
