"""All that a job starts is in one tape, and nothing is there twice."""

import os
import sys

import pytest
from gpu.recording import troubles
from running import (
    ACTS,
    Running,
    acts,
    counts,
    ends,
    execute,
    run_command,
    sessions_of,
    unshare,
)
from support import record, report, wait_until


def check_clean(recorded):
    assert not recorded["misuse"] and not troubles(recorded) and not recorded["open_scopes"]
    assert not recorded["loss"]["dropped_events"]


@pytest.mark.parametrize("fork", ["fork", "_Fork", "clone"])
def test_fork_inside_a_scope(tape, fork):
    script = f"push outer scopes before 3 {fork} [ scopes child 2 pop ] reap scopes after 1 pop"
    recorded = record(tape, *acts(script))
    assert counts(recorded) == {"outer": 1, "outer/before": 3, "child": 2, "outer/after": 1}
    check_clean(recorded)


@pytest.mark.parametrize("child", ["", "distinct 1", "_Fork [ distinct 1 ] reap"])
def test_a_fork_without_handlers_leaves_the_parents_names_and_end_alone(tape, child):
    script = f"mark a _Fork [ {child} exit 3 ] reap scopes parent 1000 _exit 0"
    recorded = record(tape, *acts(script))
    assert counts(recorded) == {"parent": 1000} | ({"request 0": 1} if child else {})
    assert ends(recorded)[0] == ("exit", 0) and len(ends(recorded)) == 1 + bool(child)


@pytest.mark.skipif(os.geteuid(), reason="only root can change user")
@pytest.mark.parametrize("script", ["{0} {1}", "{0} exec [ {2} {1} ]"])
def test_children_that_change_user_are_counted(tape, script):
    if execute(["setpriv", "--reuid=65534", ACTS]).returncode:
        pytest.skip("other users cannot run the build")
    child = script.format("setuid 65534", "scopes other 5 _exit 0", ACTS)
    recorded = record(tape, *acts(f"repeat 3 [ fork [ {child} ] ] reap"))
    lost = recorded["loss"]["dropped"]
    assert sum(loss["count"] for loss in lost) == 3 and "another user" in lost[0]["cause"]


@pytest.mark.skipif(os.geteuid(), reason="only root can change user")
def test_a_process_that_has_joined_may_change_user(tape):
    script = "mark a setuid 65534 distinct 9000 scopes a 300000 _exit 0"
    totals = counts(record(tape, *acts(script)))
    assert len(totals) == 9001 and totals["a"] == 300000


@pytest.mark.parametrize("script", ["exec [ {} ]", "spawn [ {} ] reap"])
def test_a_process_that_clears_its_environment_still_joins(tape, script):
    cleared = f"env -i ASAN_OPTIONS=detect_leaks=0 {ACTS} scopes found 2"
    assert counts(record(tape, *acts(script.format(cleared)))) == {"found": 2}


def test_an_empty_variable_keeps_a_process_out(tape):
    assert not record(tape, "env", "GPUTAPE_TAPE=", *acts("scopes out 1"))["scopes"]


def test_a_gpu_job_that_lost_its_environment_is_named(tape, tmp_path):
    device = tmp_path / "dev/nvidia-uvm"
    device.parent.mkdir()
    device.write_text("x")
    code = f"import mmap; f = open('{device}', 'r+'); m = mmap.mmap(f.fileno(), 1); input('\\n')"
    with Running(run_command(tape, ["env", "-i", sys.executable, "-c", code])) as job:
        job.stdout.readline()
        (loss,) = wait_until(lambda: report(tape)["loss"]["dropped"])
        job.resume()
        assert "uses a GPU but is not recorded" in job.finish()[1]
    assert (loss["what"], loss["count"]) == ("whole processes", 1)


def test_a_child_that_records_nothing_is_left_out(tape):
    assert len(record(tape, *acts("mark a fork [ exec [ true ] ] reap"))["processes"]) == 1


def test_threads_fork_while_others_write(tape):
    forker = "thread forker [ repeat 15 [ scopes own 500 fork [ scopes child 3000 _exit 0 ] ] ]"
    writer = "thread writer [ repeat 50 [ distinct 100 scopes busy 2000 ] ]"
    recorded = record(tape, *acts(f"repeat 2 [ {forker} {writer} ] join reap"))
    totals = counts(recorded)
    assert (totals["own"], totals["child"], totals["busy"]) == (15000, 90000, 200000)
    assert len(recorded["processes"]) == 31
    check_clean(recorded)


@pytest.mark.parametrize("variable", ["RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"])
def test_spawned_ranks(tape, variable):
    ranks = "".join(f"spawn [ env {variable}={n} {ACTS} scopes step {n + 1} ] " for n in range(4))
    recorded = record(tape, *acts(ranks + "reap"))
    assert [process["rank"] for process in recorded["processes"]] == [0, 1, 2, 3, None]
    assert counts(recorded) == {"step": 10} and ends(recorded) == [("exit", 0)] * 5


@pytest.mark.parametrize(
    "daemon",
    [
        "fork [ detach mark joined await-file {go} scopes late 2 ] sleep 300",
        "fork [ detach await-file {go} scopes late 2 ]",
        "fork [ detach await-file {go} exec [ {acts} scopes late 2 ] ]",
    ],
    ids=["joined in time", "joins after the session ended", "starts after the session ended"],
)
def test_a_daemon_holds_up_nothing_and_is_recorded(tape, tmp_path, daemon):
    go = tmp_path / "go"
    record(tape, *acts("scopes early 1 " + daemon.format(go=go, acts=ACTS)))
    go.touch()
    wait_until(lambda: ends(report(tape)) == [("exit", 0)] * 2 and not sessions_of(tape))
    assert counts(report(tape)) == {"early": 1, "late": 2}


def test_many_join_at_once_after_the_session_ended(tape):
    record(tape, "true")
    latecomers = f"for i in $(seq 12); do {ACTS} scopes late 10 & done; wait"
    execute(["sh", "-c", latecomers], env=os.environ | {"GPUTAPE_TAPE": str(tape)})
    wait_until(lambda: not sessions_of(tape))
    recorded = report(tape)
    assert counts(recorded) == {"late": 120} and len(recorded["processes"]) == 13


def test_a_job_that_closes_all_descriptors(tape):
    script = "mark a close-all sleep 250 scopes a 200000 close-all fork [ scopes b 1 ] sleep 250"
    recorded = record(tape, *acts(script))
    assert counts(recorded) == {"a": 200000, "b": 1} and ends(recorded) == [("exit", 0)] * 2


@pytest.mark.parametrize("own_proc", [["--mount-proc"], []])
def test_one_pid_in_two_namespaces_is_two_processes(tape, own_proc):
    inside = " ".join(unshare("--pid", "--fork", *own_proc))
    both = "".join(f"spawn [ {inside} {ACTS} scopes step 1 sleep 200 exit {n} ] " for n in (3, 4))
    recorded = record(tape, *acts(both + "reap"))
    first = [process for process in recorded["processes"] if process["pid"] == 1]
    assert sorted((p["command"], p["end"]["code"]) for p in first) == [("acts", 3), ("acts", 4)]
    assert counts(recorded) == {"step": 2}


def test_as_a_containers_first_process_run_reaps_orphans(tape):
    script = "orphan=$(true & echo $!); while test -e /proc/$orphan; do sleep 0.01; done; exit 3"
    container = unshare("--pid", "--fork", "--mount-proc")
    with Running([*container, *run_command(tape, ["sh", "-c", script])]) as job:
        job.finish(status=3)
    assert ends(report(tape)) == [("exit", 3)]
