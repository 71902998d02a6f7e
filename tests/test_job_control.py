"""To its parent and its terminal, `gputape run` stops, continues and dies as the job does."""

import contextlib
import os
import pty
import select
import shlex
import signal
import subprocess

import pytest
from running import Running, acts, ends, run_command, status_of
from support import report, wait_until

STOPS = [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU]


@contextlib.contextmanager
def shell_job(tape, script):
    """In a group of its own but in our session: the kernel does not stop an orphaned group."""
    command = run_command(tape, acts(script))
    with Running(command, start_new_session=False, process_group=0) as job:
        yield job, job.paused()


def await_stop(job):
    changed = wait_until(lambda: os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WNOHANG))
    return changed.si_status


def is_stopped(pid):
    return status_of(pid, "State") == "T"


class Terminal:
    def __init__(self, *command):
        self.end, its_end = pty.openpty()
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], its_end)
        # Tests that run in a script's background inherit an ignored SIGINT.
        launcher = ["env", "--default-signal", "setsid", "--ctty"]
        self.shell = subprocess.Popen([*launcher, *command], **streams)
        os.close(its_end)
        self.shown = ""

    def type(self, keys):
        os.write(self.end, keys.encode())

    def expect(self, text):
        while text not in self.shown:
            assert select.select([self.end], [], [], 60)[0], self.shown
            self.shown += os.read(self.end, 4096).decode()
        self.shown = self.shown.partition(text)[2]

    def close(self):
        os.close(self.end)
        self.shell.wait(60)


def shell_line(tape, script):
    return shlex.join(map(str, run_command(tape, acts(script))))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGPIPE])
def test_run_dies_of_the_jobs_signal_without_a_core(tape, number):
    command = ["sh", "-c", 'ulimit -c hard; exec "$@"', "-"]
    with Running([*command, *run_command(tape, acts(f"die {number}"))], cwd=tape.parent) as job:
        ended = os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
        job.finish(status=-number)
    assert ended.si_code == os.CLD_KILLED and ends(report(tape)) == [("signal", number)]


def test_ctrl_c_ends_a_loop(tape, tmp_path):
    lines = f"{shell_line(tape, 'pause')}; touch {tmp_path}/next"
    with contextlib.closing(Terminal("bash", "-c", lines)) as terminal:
        terminal.expect("paused")
        terminal.type("\x03")
        assert terminal.shell.wait(60) == -signal.SIGINT
    assert not (tmp_path / "next").exists()


def test_ctrl_z_and_fg(tape):
    shell = "env", "HISTFILE=", "bash", "--norc", "--noediting", "-i"
    with contextlib.closing(Terminal(*shell)) as terminal:
        terminal.type(shell_line(tape, "pause exit 7") + "\n")
        terminal.expect("paused")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.type("fg; echo status $?\n\n")
        terminal.expect("status 7")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", STOPS)
def test_a_stop_and_a_continuation_reach_the_job(tape, send, number):
    with shell_job(tape, "pause") as (job, pid):
        for _ in range(20):
            send(job.pid, number)
            assert await_stop(job) == number and is_stopped(pid)
            send(job.pid, signal.SIGCONT)
            wait_until(lambda: not is_stopped(pid))
        job.finish()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_job_that_handles_the_stop_gets_it_once_and_run_goes_on(tape, send):
    with shell_job(tape, "print-signals pause") as (job, _):
        for number, sender in (signal.SIGTSTP, send), (signal.SIGRTMAX, os.kill):
            sender(job.pid, number)
            assert int(job.stdout.readline()) == number
        assert job.finish()[0] == ""


@pytest.mark.parametrize(
    ("number", "to_run", "status"),
    [(signal.SIGCONT, True, 0), (signal.SIGCONT, False, 0), (signal.SIGKILL, False, -9)],
)
def test_run_follows_a_job_that_was_stopped_alone(tape, number, to_run, status):
    with shell_job(tape, "pause") as (job, pid):
        os.kill(pid, signal.SIGSTOP)
        assert await_stop(job) == signal.SIGSTOP
        os.kill(job.pid if to_run else pid, number)
        job.finish(status=status)
