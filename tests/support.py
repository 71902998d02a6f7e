"""Drives the built product as a user would."""

import functools
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUTAPE_BUILD", ROOT / "build")).resolve()
GPUTAPE = BUILD / "gputape"


@functools.cache
def has_gpu():
    tool = shutil.which("nvidia-smi")
    return bool(tool) and b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True).stdout


def run_program(command, status=0, env=None, timeout=120, **options):
    """Runs it with `env` added, and checks its exit status unless that is None."""
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=timeout,
        **options,
    )
    assert status is None or done.returncode == status, (done.returncode, done.stderr)
    return done


def gputape(*arguments, **options):
    return run_program([GPUTAPE, *map(str, arguments)], **options)


def report(tape, *options):
    return json.loads(gputape("report", tape, "--json", *options).stdout)


def record(tape, *command, options=(), **keywords):
    """Records a command and returns its JSON report."""
    gputape("run", "-o", tape, *options, "--", *command, **keywords)
    return report(tape)


def by(key, rows):
    indexed = {row[key]: row for row in rows}
    assert len(indexed) == len(rows), f"two rows share a {key}"
    return indexed


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result
