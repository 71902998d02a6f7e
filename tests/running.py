"""Jobs that a test steers while they run, and the recorders and rings behind them."""

import contextlib
import functools
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import BUILD, GPUTAPE, by, report, wait_until

JOBS = BUILD / "tests" / "jobs"
ACTS = JOBS / "acts"


def acts(script):
    """The command for tests/jobs/acts.h's little language."""
    return [ACTS, *script.split()]


def run_command(tape, command, *options):
    return [GPUTAPE, "run", "-o", tape, *options, "--", *command]


def execute(command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


class Running(subprocess.Popen):
    """A command in a process group of its own, which is killed if the test leaves it running."""

    def __init__(self, command, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        super().__init__(command, text=True, **pipes | {"start_new_session": True} | options)

    def paused(self):
        """Waits for the job's next pause, and returns its pid."""
        line = self.stdout.readline()
        assert line.startswith("paused"), line or self.stderr.read()
        return int(line.split()[1])

    def resume(self):
        self.stdin.write("\n")
        self.stdin.flush()

    def finish(self, status=0):
        """Lets the job run to its end, and returns the rest of its stdout and stderr."""
        out, error = self.communicate(timeout=60)
        assert self.returncode == status, (out, error)
        return out, error

    def __exit__(self, *exception):
        if self.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        super().__exit__(*exception)


def recorders_of(tape):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            words = path.read_bytes().split(b"\0")
            if words[1:2] != [b"recorder"] or not any(bytes(tape) in word for word in words):
                continue
            if (path.parent / "comm").read_text() != "gputape keeper\n":
                found.append(int(path.parent.name))
    return found


def recorder_of(tape):
    return wait_until(lambda: recorders_of(tape))[0]


def working_recorder_of(tape):
    """Waits until it has made a pass, which states its cost."""
    wait_until(lambda: report(tape)["cost"]["recorder"]["ns"])
    return recorder_of(tape)


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: status_of(pid, "State") == "T")
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def status_of(pid, key):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{key}:"))


def is_dead(pid):
    try:
        return status_of(pid, "State") == "Z" and status_of(pid, "Threads") == "1"
    except OSError:
        return True


def kill(*pids):
    """All at one moment, so that none sees another die."""
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
    wait_until(lambda: all(map(is_dead, pids)))


def sessions_of(tape):
    """The tape's folders of rings in shared memory."""
    found = []
    for control in Path("/dev/shm").glob("gputape-*/control"):
        with contextlib.suppress(OSError):
            if bytes(tape) + b"\0" in control.read_bytes():
                found.append(control.parent)
    return found


def counts(recorded):
    """Finished scopes by path."""
    rows = by("path", recorded["scopes"])
    return {path: row["count"] - row["unfinished"] for path, row in rows.items()}


def ends(recorded):
    return sorted((p["end"]["kind"], p["end"]["code"] or 0) for p in recorded["processes"])


def open_scopes(recorded):
    return sorted(scope["scope"] for scope in recorded["open_scopes"])


@functools.cache
def can_unshare(*options):
    return execute(["unshare", *options, "true"]).returncode == 0


def unshare(*options):
    """The start of a command that runs in namespaces of its own."""
    options = ("--user", "--map-root-user", *options)
    if not can_unshare(*options):
        pytest.skip(f"unshare {' '.join(options)} is not allowed here")
    return ["unshare", *options]


def with_mount(folder, size, command):
    """The command, with a private tmpfs of that size on the folder."""
    script = 'mount -t tmpfs -o size="$1" tmpfs "$2" && shift 2 && exec "$@"'
    return [*unshare("--mount"), "sh", "-c", script, "sh", size, folder, *command]


def without_privileges(command):
    """Root ignores file modes unless it gives up its capabilities."""
    return command if os.geteuid() else ["setpriv", "--bounding-set=-all", *command]
