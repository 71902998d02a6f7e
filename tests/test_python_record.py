"""gputape.record and gputape.report, and the package as a whole."""

import os
import subprocess
import sys
import textwrap

import pytest
from python_support import PYTHON, counts, environment, needs_package, recorded, run
from support import ROOT, gputape, report

pytestmark = needs_package


def test_recordings_repeat_and_hold_only_their_own_block(tmp_path):
    code = """
        import os
        for number in range(3):
            with gputape.scope("outside"):
                gputape.mark("unheard")
                assert not gputape.is_recording()
                with gputape.record() as recording, gputape.scope(f"inside {number}"):
                    assert gputape.is_recording()
            result = recording.report
            print([row["path"] for row in result.scopes], result.marks, result.data["misuse"])
        assert "GPUTAPE_TAPE" not in os.environ
    """
    assert run(tmp_path, code).splitlines() == [f"['inside {n}'] [] []" for n in range(3)]
    assert len(list(tmp_path.glob("*.tape"))) == 3


def test_a_block_may_straddle_the_start_or_the_end(tmp_path):
    code = """
        first, second = gputape.record("first"), gputape.record("second")
        with gputape.scope("before"):
            first.start()
        with gputape.scope("across"):
            first.stop()
            first.stop()
            second.start()
        with gputape.scope("whole"):
            pass
        second.stop()
    """
    run(tmp_path, code)
    first, second = report(tmp_path / "first"), report(tmp_path / "second")
    assert [(row["path"], row["unfinished"]) for row in first["scopes"]] == [("across", 1)]
    assert counts(second) == {"whole": 1}
    assert first["misuse"] == second["misuse"] == []


def test_options_are_those_of_gputape_run(tmp_path):
    code = """
        import pathlib
        options = dict(name="my job", max_size=1 << 30, capture_range=True, kill_on_hang=False)
        rules = ["a>10s", "b>10s"]
        with gputape.record(pathlib.Path("t"), snapshot_if=rules, mode=None, **options):
            gputape.mark("before")
            with gputape.capture(), gputape.scope("a"), gputape.scope("b"):
                gputape.mark("captured")
    """
    run(tmp_path, code)
    result = report(tmp_path / "t")
    assert [mark["name"] for mark in result["marks"]] == ["captured"]
    assert result["processes"][0]["command"] == "my job"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("record('t', colour=1).start()", "--colour: unknown option"),
        ("record('t', snapshot_if=['a>1s', 'b']).start()", "'b' is not a rule"),
        ("record('job.py').start()", "job.py"),
        ("record('t').start(), gputape.record('u').start()", "already recording"),
        ("record('t').report", "has not been started"),
        ("report('missing')", "missing"),
        ("report()", "nothing has been recorded"),
    ],
)
def test_failures_name_their_cause(tmp_path, call, cause):
    code = f"""
        try:
            gputape.{call}
        except gputape.Error as error:
            print(error)
    """
    assert cause in run(tmp_path, code)


def test_under_gputape_run_record_joins(tape):
    code = """
        import os
        with gputape.scope("outer"):
            for number in 1, 2:
                with gputape.record("unused") as recording, gputape.scope("inner"):
                    pass
                (inner,) = [row for row in recording.report.scopes if row["name"] == "inner"]
                assert inner["count"] == number
        assert not os.path.exists("unused") and str(recording.tape) == os.environ["GPUTAPE_TAPE"]
        with gputape.scope("after"):
            pass
    """
    assert counts(recorded(tape, code)) == {"outer": 1, "outer/inner": 2, "after": 1}


def test_a_child_given_a_copy_of_the_environment_joins(tmp_path):
    code = """
        import os, subprocess, sys
        with gputape.record("t") as recording:
            child = [sys.executable, "-c", "import gputape; gputape.mark('child')"]
            subprocess.run(child, env=os.environ.copy(), check=True)
            print([mark["name"] for mark in recording.report.marks])
    """
    assert run(tmp_path, code) == "['child']\n"


def test_the_report_is_the_commands_and_has_the_types_it_declares(tmp_path):
    code = """
        import types, typing

        def check(value, kind):
            parts = typing.get_args(kind)
            if typing.is_typeddict(kind):
                fields = typing.get_type_hints(kind)
                return all(check(value[key], fields[key]) for key in fields)
            if typing.get_origin(kind) in (types.UnionType, typing.Union):
                return any(check(value, part) for part in reversed(parts))
            return value in parts if parts else type(value) is kind

        with gputape.record("t"), gputape.scope("scope", payload=1):
            gputape.mark("mark")
            gputape.counter("counter", 2)
            gputape.step()
        result, rows = gputape.report("t"), gputape._report
        assert check(result.processes[0], rows.ProcessRow)
        assert check(result.scopes[0], rows.ScopeRow)
        assert check(result.marks[0], rows.MarkRow) and check(result.counters[0], rows.CounterRow)
        assert check(result.steps, rows.Steps) and check(result.loss, rows.Loss)
        print(repr(result), end="")
    """
    assert run(tmp_path, code) == gputape("report", tmp_path / "t").stdout


def test_the_module_runs_the_command_with_the_usual_signals(tape):
    job = ["sh", "-c", "kill -PIPE $$"]
    arguments = [PYTHON, "-m", "gputape", "run", "-o", tape, "--", *job]
    assert subprocess.run(arguments, env=os.environ | environment()).returncode == -13


def test_the_stub_matches_the_extension(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "allowed").write_text("gputape._core.scope\ngputape._core.Scope.__exit__\n")
    arguments = ["gputape._core", "--allowlist", "allowed", "--ignore-unused-allowlist"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy.stubtest", *arguments],
        cwd=tmp_path,
        env=os.environ | environment() | {"MYPYPATH": str(ROOT / "python")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


def test_the_example_runs(tmp_path):
    example = str(ROOT / "examples" / "annotate.py")
    printed = run(tmp_path, f"import runpy; runpy.run_path({example!r}, run_name='__main__')")
    assert "slowest part of a step: step/sort" in printed


def test_the_import_is_light_and_help_describes_every_function(tmp_path):
    code = """
        import sys
        print(sorted({"dis", "inspect", "json", "pathlib", "tempfile"} & set(sys.modules)))
        print([name for name in gputape.__all__ if not getattr(gputape, name).__doc__])
    """
    (tmp_path / "job.py").write_text("import gputape\n" + textwrap.dedent(code))
    done = subprocess.check_output(
        [PYTHON, "-S", "job.py"], cwd=tmp_path, env=os.environ | environment(), text=True
    )
    assert done == "[]\n[]\n"


def test_a_state_ends_once_and_is_not_entered_twice(tape):
    code = """
        busy = gputape.state("stage", gputape.State.EXECUTING)
        for _ in range(2):
            with busy:
                try:
                    busy.__enter__()
                except RuntimeError:
                    gputape.mark("refused")
        busy.__exit__(None, None, None)
    """
    result = recorded(tape, code)
    assert result["pipelines"][0]["stages"][0]["items"] == result["marks"][0]["count"] == 2
