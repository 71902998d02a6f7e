"""Runs Python code against the package in the build folder."""

import functools
import os
import re
import subprocess
import sys
import textwrap

import pytest
from support import BUILD, record, run_program

PACKAGE = BUILD / "python"
# GPUTAPE_TEST_PYTHON names another interpreter, of any version that the one extension serves.
PYTHON = os.environ.get("GPUTAPE_TEST_PYTHON", sys.executable)
needs_package = pytest.mark.skipif(
    not (PACKAGE / "gputape" / "_core.abi3.so").exists(), reason="GPUTAPE_PYTHON_MODULE is off"
)


@functools.cache
def environment():
    """A sanitizer's runtime must be loaded before the interpreter, which leaks by design."""
    extension = PACKAGE / "gputape" / "_core.abi3.so"
    libraries = subprocess.run(["ldd", extension], capture_output=True, text=True).stdout
    runtime = re.search(r"/\S*libasan\S*", libraries)
    sanitized = {"ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"}
    return {"PYTHONPATH": str(PACKAGE), "PYTHONDEVMODE": "1"} | (
        sanitized | {"LD_PRELOAD": runtime[0]} if runtime else {}
    )


def command(folder, code):
    script = folder / "job.py"
    script.write_text("import gputape\n" + textwrap.dedent(code))
    return [PYTHON, script]


def run(folder, code):
    """Runs the code by itself, in the folder, and gives what it printed."""
    done = run_program(command(folder, code), cwd=folder, env=environment(), timeout=300)
    assert done.stderr == ""
    return done.stdout


def recorded(tape, code, *options, dropped=0):
    """The report of the code under `gputape run`."""
    job = command(tape.parent, code)
    result = record(tape, *job, options=options, env=environment(), timeout=300)
    assert (result["misuse"], result["loss"]["dropped_events"]) == ([], dropped)
    return result


def counts(result, ranges=False):
    """How often each nested scope, or each range, ended; by path."""
    assert [row["path"] for row in result["scopes"] if row["unfinished"]] == []
    return {row["path"]: row["count"] for row in result["scopes"] if row["overlapping"] == ranges}
