"""Records scripts on the stand-in GPU; job.c describes their statements."""

import contextlib
import os
import signal
import subprocess

import pytest
from gpu.recording import children, findings, running
from support import BUILD, GPUTAPE, report, wait_until

FOLDER = BUILD / "tests" / "standin_cuda"
JOB = FOLDER / "standin_job"
GUEST = FOLDER / "libguest_now.so"
ENV = {
    "LD_LIBRARY_PATH": f"{FOLDER}:{BUILD / 'tests' / 'standin_nvml'}",
    "GPUTAPE_CUPTI": "",
    "STANDIN_GUEST_CUPTI": "libcupti.so.13",
}
NEEDS_STANDIN = pytest.mark.skipif(not FOLDER.exists(), reason="built without CUDA support")
US = 1000
KILLED = -signal.SIGKILL


class Recording:
    def __init__(self, tape, launcher, log):
        self.tape, self.launcher, self.log = tape, launcher, log
        self.pid = self.buffer_bytes = self.stdout = None

    @property
    def stderr(self):
        return self.log.read_text()

    def await_pause(self):
        self.pid, self.buffer_bytes = map(int, self.launcher.stdout.readline().split())

    def resume(self):
        print(file=self.launcher.stdin, flush=True)

    def pass_pause(self):
        self.await_pause()
        self.resume()

    def await_report(self, condition):
        return wait_until(lambda: condition(result := report(self.tape)) and result)

    def recorder(self):
        """Of the launcher's children, it alone has left the job's session."""

        def found():
            return [pid for pid in children(self.launcher.pid) if os.getsid(pid) == pid]

        return wait_until(found)[0]

    def stall_recorder_between_pauses(self):
        self.await_pause()
        self.await_report(lambda live: live["processes"])
        os.kill(self.recorder(), signal.SIGSTOP)
        self.resume()
        self.await_pause()
        os.kill(self.recorder(), signal.SIGCONT)
        self.resume()

    def finish(self, status=0):
        self.stdout = self.launcher.communicate(timeout=60)[0]
        assert self.launcher.returncode == status, self.stderr
        assert "Sanitizer" not in self.stderr and "runtime error" not in self.stderr, self.stderr
        return report(self.tape)

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        return self.finish(KILLED)


@contextlib.contextmanager
def recording(tape, script, *options, env=None, program=JOB, standin=ENV):
    command = [GPUTAPE, "run", "-o", tape, *options, "--", program, script]
    log = tape.with_suffix(".log")
    keywords = {"stdin": subprocess.PIPE, "env": standin | (env or {})}
    with log.open("w") as stderr, running(command, stderr, **keywords) as launcher:
        yield Recording(tape, launcher, log)


def run(tape, script, *options, status=0, **keywords):
    """Gives the finished recording and its report."""
    with recording(tape, script, *options, **keywords) as job:
        return job, job.finish(status)


def recorded(tape, script, *options, **keywords):
    return run(tape, script, *options, **keywords)[1]


def run_alone(script, env=None):
    """Runs the job without `gputape run`, and gives its output."""
    done = subprocess.run(
        [JOB, script],
        env=os.environ | ENV | (env or {}),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def times(count, statements):
    return f"repeat {count}; {statements}; done;"


def scope(name, statements):
    return f"push {name}; {statements}; pop;"


def thread(name, statements):
    return f"thread {name}; {statements}; done;"


def graph_of(statements):
    return f"capture; {statements}; captured;"


def gpu_times(result):
    return {row["path"]: row["gpu_ns"] for row in result["scopes"]}


def untimed_counts(result):
    return {row["name"]: row["untimed"] for row in result["kernels"] if row["untimed"]}


def hangs(result):
    return [finding["evidence"] for finding in findings(result, "hang")]


def gap_counts(result):
    """A busy machine can add a gap of the recorder's own."""
    return {gap["reason"]: gap["count"] for gap in result["gaps"] if gap["reason"] != "recorder"}


def launch_counts(result):
    """Every launch of each kernel, with a time or without."""
    return {row["name"]: row["count"] + row["untimed"] for row in result["kernels"]}
