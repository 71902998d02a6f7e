"""`gputape run` is transparent to the job, private, and clear about bad input."""

import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest
from running import (
    ACTS,
    Running,
    acts,
    counts,
    ends,
    execute,
    run_command,
    sessions_of,
    stopped,
    without_privileges,
    working_recorder_of,
)
from support import GPUTAPE, ROOT, gputape, record, report, wait_until

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPROF, signal.SIGRTMIN + 2]
LAST_SIGNAL = signal.SIGRTMAX  # of those that are pending, it is taken last


def signals_before(job, last):
    return list(iter(lambda: int(job.stdout.readline()), last))


def await_relay(job, launcher=None):
    """Waits until `run` has dealt with all signals so far, and gives those that the job got."""
    got = []
    for _ in range(2):  # handlers nest, so the first may overtake another
        os.kill(launcher or job.pid, LAST_SIGNAL)
        got += signals_before(job, LAST_SIGNAL)
    return got


def first_child(job):
    """Of `run`, that is the witness of its signals."""
    return int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()[0])


def test_input_output_and_status_pass_through(tape):
    script = "cat; echo complaint >&2; exit 7"
    done = gputape("run", "-o", tape, "--", "sh", "-c", script, input="a\0b\n", status=7)
    assert done.stdout == "a\0b\n"
    assert [line for line in done.stderr.splitlines() if "gputape: " not in line] == ["complaint"]
    assert ends(report(tape)) == [("exit", 7)]


def test_nothing_is_left_in_shared_memory(tape):
    with Running(run_command(tape, acts("fork [ mark child ] pause reap"))) as job:
        job.paused()
        (rings,) = sessions_of(tape)
        job.finish()
    assert not rings.exists()


def test_the_job_gets_the_descriptors_that_it_would_have(tape):
    listing = ["sh", "-c", "ls /proc/$$/fd"]
    assert execute(run_command(tape, listing)).stdout == execute(listing).stdout


@pytest.mark.parametrize("closed", ["0", "1", "2", "012"])
def test_closed_streams_stay_closed(tape, closed):
    checks = "".join(f"test -e /proc/$$/fd/{fd} && exit 1; " for fd in closed)
    job = ["sh", "-c", checks + f"exec {ACTS} scopes step 5 exit 3"]
    closing = " ".join(f"{fd}>&-" for fd in closed)
    done = execute(["sh", "-c", f'exec "$@" {closing}', "sh", *run_command(tape, job)])
    assert done.returncode == 3
    assert counts(report(tape)) == {"step": 5}


def test_a_broken_stderr_does_not_change_the_status(tape):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(run_command(tape, acts("exit 3")), stderr=writer).returncode == 3
    os.close(writer)


@pytest.mark.parametrize("number", SIGNALS)
def test_each_signal_arrives_once_however_it_is_sent(tape, number):
    senders = [os.kill, os.killpg, os.kill, os.killpg, os.killpg, os.kill]
    with Running(run_command(tape, acts("print-signals pause"))) as job:
        job.paused()
        for send in senders:
            send(job.pid, number)
            assert int(job.stdout.readline()) == number
            assert await_relay(job) == []
        assert job.finish()[0] == ""


def test_a_burst_to_the_group_does_not_swallow_a_later_signal(tape):
    number = signal.SIGRTMIN
    with Running(run_command(tape, acts("print-signals pause"))) as job:
        job.paused()
        for _ in range(4):
            os.killpg(job.pid, number)
        assert [int(job.stdout.readline()) for _ in range(4)] == [number] * 4
        assert await_relay(job) == []
        os.kill(job.pid, number)
        assert await_relay(job) == [number]
        job.finish()


def test_a_stopped_witness_neither_doubles_nor_swallows_a_signal(tape):
    with Running(run_command(tape, acts("print-signals pause"))) as job:
        job.paused()
        with stopped(first_child(job)):
            for send in os.killpg, os.kill:
                send(job.pid, signal.SIGTERM)
                assert int(job.stdout.readline()) == signal.SIGTERM
                assert await_relay(job) == []
        job.finish()


def test_a_job_in_a_group_of_its_own_gets_our_groups_signals(tape):
    with Running(run_command(tape, ["setsid", *acts("print-signals pause")])) as job:
        job.paused()
        os.killpg(job.pid, signal.SIGTERM)
        assert int(job.stdout.readline()) == signal.SIGTERM
        assert await_relay(job) == []
        job.finish()


def test_a_signal_to_every_process_arrives_once_and_spares_the_recorder(tape):
    with Running(run_command(tape, acts("print-signals pause scopes after 1"))) as job:
        job.paused()
        recorder = working_recorder_of(tape)
        os.killpg(job.pid, signal.SIGTERM)
        os.kill(recorder, signal.SIGTERM)
        assert int(job.stdout.readline()) == signal.SIGTERM and await_relay(job) == []
        assert "died" not in job.finish()[1]


def test_a_search_for_gputape_by_command_line_misses_the_witness(tape):
    with Running(run_command(tape, acts("pause"))) as job:
        job.paused()
        witness = Path(f"/proc/{first_child(job)}")
        wait_until(lambda: (witness / "comm").read_text() == "signal witness\n")
        wait_until(lambda: (witness / "cmdline").read_text().lstrip() == f"{ACTS}\0pause\0")
        job.finish()


def terminations_by_timeout(tape):
    with Running(["timeout", "600", *run_command(tape, acts("print-signals pause"))]) as job:
        job.paused()
        os.kill(job.pid, signal.SIGALRM)
        got = signals_before(job, signal.SIGCONT)  # which it sends last
        got += await_relay(job, first_child(job))
        return (got + list(map(int, job.finish(status=124)[0].split()))).count(signal.SIGTERM)


def test_timeout_signals_once(tmp_path):
    """It signals its child and then the group: that is two if it is held up in between."""
    assert any(terminations_by_timeout(tmp_path / str(attempt)) == 1 for attempt in range(10))


def test_ctrl_c_at_a_terminal_arrives_once(tape):
    terminal, its_end = pty.openpty()
    command = ["setsid", "--ctty", *run_command(tape, acts("print-signals pause"))]
    with subprocess.Popen(command, stdin=its_end, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout.readline().startswith("paused")
        os.write(terminal, b"\x03")
        assert int(job.stdout.readline()) == signal.SIGINT and await_relay(job) == []
        os.write(terminal, b"\n")
    assert job.returncode == 0
    os.close(terminal)
    os.close(its_end)


@pytest.mark.parametrize("ignored", ["", "HUP,INT,CHLD,PIPE,XFSZ"])
def test_ignored_and_blocked_signals_are_inherited(tape, ignored):
    setting = ["env", "--block-signal=USR1", *([f"--ignore-signal={ignored}"] if ignored else [])]
    show = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    recorded = execute([*setting, *run_command(tape, show)])
    assert recorded.returncode == 0
    assert recorded.stdout == execute([*setting, *show]).stdout


def test_the_job_and_its_recording_outlive_gputape(tape):
    with Running(run_command(tape, acts("pause scopes after 3 exit 4"))) as job:
        job.paused()
        job.kill()
        job.finish(status=-signal.SIGKILL)
    after = report(tape)
    assert counts(after) == {"after": 3} and ends(after) == [("exit", 4)]


def test_a_command_that_cannot_run_leaves_no_tape(tape, tmp_path):
    assert "command not found" in gputape("run", "-o", tape, "no-such-job", status=127).stderr
    assert "Permission denied" in gputape("run", "-o", tape, tmp_path, status=126).stderr
    assert not tape.exists() and not sessions_of(tape)


def test_an_unwritable_folder_is_refused_before_the_job_starts(tmp_path):
    tmp_path.chmod(0o500)
    done = execute(without_privileges(run_command(tmp_path / "t", ["echo", "ran"])))
    assert (done.returncode, done.stdout) == (1, "")
    assert "Permission denied" in done.stderr


def test_an_existing_tape_is_never_overwritten(tape):
    record(tape, *acts("scopes first 1"))
    done = gputape("run", "-o", tape, "echo", "ran", status=1)
    assert "already holds a tape" in done.stderr and not done.stdout
    assert counts(report(tape)) == {"first": 1}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "name a command"),
        ("--nonsense true", "unknown option --nonsense"),
        ("--mode fast true", "neither full nor budget"),
        ("--max-size 1K true", "at least"),
        ("--warmup soon true", "--warmup"),
        ("--budget 0% true", "more than 0%"),
        ("--snapshot-if step true", "not a rule"),
        ("--snapshot-if step>1x true", "more than 1x"),
        ("--snapshot-if step>1s --max-size 2M true", "must be at least"),
        ("--sample gpu true", "--sample"),
    ],
)
def test_bad_options(tape, arguments, cause):
    assert cause in gputape("run", "-o", tape, *arguments.split(), status=2).stderr
    assert not tape.exists()


@pytest.mark.parametrize("title", ["job", "job --password hunter2"])
def test_tapes_and_rings_are_private_and_hold_no_secrets(tape, title):
    arguments = "mark a repeat 0 [ --token=hunter2 hunter2 https://me:hunter2@example.sh ] pause"
    command = ["bash", "-c", f'exec -a "{title}" "$@"', "bash", *acts(arguments)]
    environment = os.environ | {"API_KEY": "hunter2"}
    with Running(run_command(tape, command), env=environment, umask=0) as job:
        job.paused()
        assert "hunter2" not in gputape("report", tape, "--json").stdout
        (rings,) = sessions_of(tape)
        for path in [tape, *tape.iterdir(), rings, *rings.iterdir()]:
            assert not path.stat().st_mode & 0o077, path
            assert path.is_dir() or b"hunter2" not in path.read_bytes(), path
        job.finish()


@pytest.mark.parametrize(
    "wrapper",
    [["env", "A=1"], ["bash", "-c", 'exec "$@"', "-"], ["sh", "-c", 'sleep 0.6; exec "$@"', "-"]],
)
def test_a_wrapper_that_execs_is_one_process_with_its_job(tape, wrapper):
    recorded = record(tape, *wrapper, *acts("scopes step 4 exit 2"), status=2)
    assert counts(recorded) == {"step": 4} and ends(recorded) == [("exit", 2)]


def check_one_process_of_rank(recorded, rank):
    (process,) = (p for p in recorded["processes"] if p["start_ns"] == 0)
    assert (process["rank"], process["end"]["kind"]) == (rank, "exit")
    assert [p for p in recorded["processes"] if p["pid"] == process["pid"]] == [process]
    own = [row["name"] for row in recorded["metrics"] if row["pid"] == process["pid"]]
    assert own and len(own) == len(set(own))


def test_a_process_that_sets_its_rank_before_it_joins_is_one_process(tape):
    with Running(run_command(tape, ["sh", "-c", f"read go; RANK=5 exec {ACTS} pause"])) as job:
        wait_until(lambda: sessions_of(tape) and any(row["pid"] for row in report(tape)["metrics"]))
        job.resume()
        job.paused()
        wait_until(lambda: [p["rank"] for p in report(tape)["processes"]] == [5])
        job.finish()
    check_one_process_of_rank(report(tape), 5)


def test_so_it_is_in_a_tape_of_the_first_release():
    check_one_process_of_rank(report(ROOT / "tests/fixtures/format1/late_rank.tape"), 5)


def test_a_shell_that_runs_two_jobs(tape):
    recorded = record(tape, "bash", "-c", f"{ACTS} scopes a 1; {ACTS} scopes b 2 exit 1; exit 0")
    assert counts(recorded) == {"a": 1, "b": 2}
    assert ends(recorded) == [("exit", 0), ("exit", 0), ("exit", 1)]


def test_a_nested_run_keeps_its_job_to_itself(tape, tmp_path):
    inner = tmp_path / "inner"
    script = f"scopes outer 1 spawn [ {GPUTAPE} run -o {inner} {ACTS} scopes inner 2 ] reap"
    assert counts(record(tape, *acts(script))) == {"outer": 1}
    assert counts(report(inner)) == {"inner": 2}
