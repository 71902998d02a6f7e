import json
import os
import pty
import resource
import shutil
import signal
import subprocess
from collections import Counter

import pytest
from running import Running
from support import GPUTAPE, gputape, wait_until

from exports.perfetto_readers import read_with_protos
from exports.tapes import FIXTURES, Track, export

FORMATS = ["perfetto", "chrome", "pprof", "ndjson", "csv", "uprofile"]


@pytest.mark.parametrize("name", FORMATS)
def test_it_says_what_the_tape_lacks(training, tmp_path, name):
    said = gputape("export", training, "--format", name, "-o", tmp_path / "out").stderr
    assert "5 events dropped while recording" in said
    assert "GPU work while budget mode rested (1.00 ms in 1 gap)" in said
    assert "the GPU timing of 1 kernel" in said


def test_it_is_silent_when_nothing_is_missing(two_hosts):
    assert gputape("export", two_hosts, "--format", "csv").stderr == ""


def test_it_names_a_damaged_file(tmp_path):
    tape = shutil.copytree(FIXTURES / "eager.tape", tmp_path / "t.tape")
    largest = max(tape.iterdir(), key=lambda file: file.stat().st_size)
    os.truncate(largest, largest.stat().st_size - 100)
    assert largest.name in gputape("export", tape, "--format", "csv").stderr


@pytest.mark.parametrize("name", FORMATS)
def test_a_tape_without_events_gives_an_empty_export(tape, tmp_path, name):
    with Track(tape):
        pass
    done = gputape("export", tape, "--format", name, "-o", tmp_path / "out")
    assert "the export has no events" in done.stderr


@pytest.mark.parametrize("name", FORMATS)
def test_a_failed_write_leaves_the_old_file(training, tmp_path, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    out = tmp_path / "out"
    out.write_text("old")
    done = gputape("export", training, "--format", name, "-o", out, status=1, preexec_fn=limit)
    assert done.stderr == f"gputape: cannot write {out}: File too large\n"
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.fixture(scope="module")
def nonsense(tmp_path_factory):
    """Every kind with nothing known of it, and with numbers that mean nothing."""
    fields = {
        "kernel": "grid_x registers static_shared dynamic_shared in_graph",
        "copy": "direction bytes",
        "memset": "bytes",
        "scope": "unfinished overlapping",
        "launch": "state",
        "metric": "metric index",
        "gap": "reason",
        "hang": "state",
        "collective": "operation bytes peer timed",
    } | dict.fromkeys(["mark", "counter", "step", "sync", "loss", "note", "fault", "trigger"], "")
    tape = tmp_path_factory.mktemp("nonsense") / "t.tape"
    with Track(tape) as track:
        for kind, names in fields.items():
            for start, number in enumerate((0, -1, 2**63 - 1, -(2**63)), 5):
                site = getattr(track, kind)(**dict.fromkeys(names.split(), number))
                track.add(site, start, 2**62, number)
    return tape, fields


@pytest.mark.parametrize("name", FORMATS)
def test_events_that_make_no_sense_are_exported_all_the_same(nonsense, tmp_path, name):
    tape, kinds = nonsense
    out = export(tape, tmp_path / "out", "--format", name)
    if name == "ndjson":
        assert Counter(json.loads(line)["kind"] for line in out.open()) == dict.fromkeys(kinds, 4)
    if name == "chrome":
        assert len([e for e in json.load(out.open())["traceEvents"] if "cat" in e]) >= 60
    if name == "perfetto":
        assert len(read_with_protos(out).slices) == 60


def test_a_signal_leaves_no_half_file(tmp_path):
    """It may come too late, and then the file is whole."""
    out = tmp_path / "out.json.gz"
    with Running([GPUTAPE, "export", FIXTURES / "graph.tape", "-o", out]) as process:
        wait_until(lambda: any(tmp_path.iterdir()))
        process.terminate()
        assert process.wait() in (0, -signal.SIGTERM)
    assert list(tmp_path.iterdir()) in ([], [out])
    assert not out.exists() or subprocess.run(["gzip", "--test", out]).returncode == 0


def test_binary_output_stays_off_a_terminal(training):
    master, terminal = pty.openpty()
    command = [GPUTAPE, "export", training, "--format", "perfetto"]
    done = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, text=True, timeout=60)
    os.close(master)
    os.close(terminal)
    assert (done.returncode, "name a file with -o" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("-o out.txt", 2, "choose a --format of perfetto chrome"),
        ("-f xml", 2, "'xml' is not one of"),
        ("-f csv --from 2s --to 1s", 2, "--to must be later"),
        ("-f csv --only kernel,", 2, "'' is neither"),
        ("-f csv --rank 3-1", 2, "not a list such as"),
        ("-f csv --pid x", 2, "not a list such as"),
        ("-f perfetto --follow", 2, "works with ndjson and csv"),
        ("-f csv --follow --to 1s", 2, "no --to"),
        ("-f csv --from 1h", 1, "which lasts 20.0 ms"),
        ("-f csv --rank 4", 1, "no process has that rank"),
        ("-o missing/out.csv", 1, "No such file"),
        ("-f csv -o new/", 1, "this format is one file"),
        ("-o TAPE/out.csv", 1, "inside the tape"),
        ("-f chrome -o TAPE/", 1, "tape"),
        ("no.tape -o out.csv", 1, "no.tape"),
    ],
)
def test_refusals_name_their_cause(training, tmp_path, arguments, status, message):
    words = [word.replace("TAPE", str(training)) for word in arguments.split()]
    assert message in gputape("export", training, *words, status=status, cwd=tmp_path).stderr
    assert not any(tmp_path.iterdir())
