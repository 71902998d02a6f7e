"""Options and commands as people type them, and the errors that they get."""

import os
import re

import pytest
from running import Running, execute
from support import GPUTAPE, gputape, report, wait_until


@pytest.mark.parametrize("command", ["run", "report", "top", "monitor", "snapshot"])
def test_help_lines_up_and_fits(command):
    text = gputape("help", command).stdout
    assert text == gputape(command, "--help").stdout
    starts = [len(line) for line in re.findall(r"^  (?:-\w,|   ) --\S+(?: \S+)?  +", text, re.M)]
    assert len(starts) == len(re.findall(r"^ +-", text, re.M)) > 1
    assert len(set(starts)) == 1
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("-xo", "unknown option -x;"),
        ("--fast", "unknown option --fast;"),
        ("--kill-on-hang=1", "--kill-on-hang takes no value"),
    ],
)
def test_a_bad_option_is_named(option, cause):
    assert cause in gputape("run", option, "true", status=2).stderr


@pytest.mark.parametrize(
    ("program", "cure"),
    [
        ("train.py", "put its interpreter or ./ before it"),
        ("./train.py", "its interpreter or loader was not found"),
        ("python train.py", "sh -c"),
        ("RANK=0", "sh -c"),
    ],
)
def test_a_command_that_is_not_found_gets_its_cure(tmp_path, program, cure):
    script = tmp_path / "train.py"
    script.write_text(f"#!{tmp_path}/none\n")
    script.chmod(0o700)
    assert cure in gputape("run", program, status=127, cwd=tmp_path).stderr


@pytest.mark.parametrize("options", [["--deep-window=1s"], ["--kill-on-hang", "--hang-timeout=0"]])
def test_an_option_that_cannot_act_is_pointed_out(tape, options):
    assert "does nothing" in gputape("run", "-o", tape, *options, "true").stderr


@pytest.mark.parametrize("name", ["plain", "my tape", "it's", 'it\'s $HOME `and` "more"'])
@pytest.mark.parametrize("command", [["run", "true"], ["monitor", "--duration=1ms"]])
def test_the_hint_can_be_pasted(tmp_path, command, name):
    said = gputape(command[0], f"-o={name}", command[1], cwd=tmp_path).stderr
    words = said.split("to read it: gputape report")[1]
    assert execute(["sh", "-c", f"printf '<%s>' {words}"]).stdout == f"<{tmp_path / name}>"


@pytest.mark.parametrize(("command", "start"), [("report", "Recorded for"), ("view", "<!")])
def test_a_dash_is_standard_output_also_from_inside_a_tape(tape, command, start):
    gputape("run", "-o", tape, "true")
    assert gputape(command, ".", "-o", "-", cwd=tape).stdout.startswith(start)


@pytest.mark.parametrize("command", [["version"], ["query", "--tables"], ["snapshot", "."]])
def test_an_answer_that_cannot_be_written_is_a_failure(tape, command):
    gputape("run", "-o", tape, "true")
    done = execute(["sh", "-c", '"$@" > /dev/full', "sh", GPUTAPE, *command], cwd=tape)
    assert done.returncode == 1
    assert "cannot write to standard output: No space left" in done.stderr


def test_no_file_of_a_tape_takes_the_place_of_a_closed_stream(tape):
    command = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", GPUTAPE, "monitor", "-o", tape]
    with Running(command) as monitor:
        wait_until(lambda: any(tape.glob("*.head")))
        assert [os.readlink(f"/proc/{monitor.pid}/fd/{number}") for number in range(3)] == ["/"] * 3


def test_a_tape_does_not_count_again_through_its_snapshot(tape):
    gputape("run", "-o", tape, "true")
    snapshot = gputape("snapshot", tape).stdout.strip()
    assert "come from one recording" in gputape("report", tape, snapshot, status=1).stderr
    assert report(snapshot)["window"] == report(tape)["window"]
