"""Bad input, and what a failed import leaves."""

import bz2
import gzip
import json
import lzma
import os
import re
import resource
import signal
import subprocess
import tarfile

import pytest
from support import GPUTAPE, gputape, report, wait_until
from traces import imported, op, refused, trace_text, write

EVENTS = [op(f"op{i}", 1000 * i + 1000, 500) for i in range(100)]
TEXT = trace_text(EVENTS).encode()


@pytest.fixture
def file_of(tmp_path):
    def file_of(content, name="trace.json"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return file_of


def test_gzip_is_found_by_its_content(tmp_path, file_of):
    plain, _ = imported(tmp_path, file_of(TEXT, "plain.json.gz"))
    two_members = gzip.compress(TEXT[:777]) + gzip.compress(TEXT[777:])
    assert report(imported(tmp_path, file_of(two_members))[0]) == report(plain)


def test_a_pipe(tmp_path):
    gputape("import", "/dev/stdin", "-o", tmp_path / "a.tape", input=TEXT.decode())
    assert len(report(tmp_path / "a.tape")["scopes"]) == 100
    assert "/dev/stdin: byte 3: malformed" in refused(tmp_path, "/dev/stdin", input="[{]")


def test_a_cut_anywhere_keeps_the_whole_events_before_it(tmp_path, file_of):
    ends = [TEXT.index(b"\n  }", TEXT.index(b'"op%d"' % i)) + 4 for i in (40, 41)]
    for cut in range(ends[0], ends[1], 9):
        tape, said = imported(tmp_path, file_of(TEXT[:cut]))
        assert "41 scopes" in said
        assert "is cut off" in said
    assert "Some data was lost" in gputape("report", tape).stdout
    assert not report(tape)["processes"][0]["end"]["stopped_recording"]


def test_a_cut_gzip_file(tmp_path, file_of):
    packed = gzip.compress(TEXT, compresslevel=0)
    tape, said = imported(tmp_path, file_of(packed[: len(packed) // 2]))
    assert 45 < len(report(tape)["scopes"]) < 55
    assert "is cut off" in said


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("padding", [0, 600_000])
def test_malformed_json_is_refused_with_its_position(tmp_path, file_of, pack, padding):
    text = TEXT.replace(b'"op50",', b'"op50",' + b"\n" * padding + b' "x": @,')
    at = text.index(b"@")
    line, column = text.count(b"\n", 0, at) + 1, at - text.rindex(b"\n", 0, at)
    said = refused(tmp_path, file_of(pack(text)))
    assert f"trace.json:{line}:{column} (byte {at + 1}): malformed JSON" in said
    assert '"x": @,' in said


UNESCAPED = [
    '{"device": "cpu", "dtype": "float32"}(12): run',
    '[{"name": "a", "pid": 1}, {"name": "b"}]',
    'print("}")',
    '"stage": "load", "part": 2',
    'say "a", "b": c',
    'f<"a"}, {>',
    'a 5" disk',
    '""',
    "pkg\\util\\new.py(9): go",
    "C:\\temp\\",
    "two\nlines\tand \x01",
]


@pytest.mark.parametrize("name", UNESCAPED)
@pytest.mark.parametrize("layout", [bytes, lambda text: re.sub(rb"\n *", b"", text)])
def test_strings_that_the_profiler_did_not_escape(tmp_path, file_of, name, layout):
    events = [op("NAME", 500, 100, Inputs=["NAME", ""], file="NAME"), *EVENTS, op("NAME", 10**6, 7)]
    text = layout(trace_text(events, note="NAME").encode())[:-1] + b', "traceName": "NAME"}'
    raw = text.replace(b"NAME", name.encode())
    tape, said = imported(tmp_path, file_of(raw))
    escaped = file_of(text.replace(b'"NAME"', json.dumps(name).encode()))
    assert report(tape)["scopes"] == report(imported(tmp_path, escaped)[0])["scopes"]
    assert "unescaped names, read as they were meant: 6" in said


@pytest.mark.parametrize(
    "args", [b'"a": inf', b'"a": N/A, "b": -nan', b'"a": ,"b": 1', b'"a": 1, ']
)
def test_values_that_are_not_json(tmp_path, file_of, args):
    tape, said = imported(tmp_path, file_of(TEXT.replace(b'"args": {}', b'"args": {%s}' % args)))
    assert len(report(tape)["scopes"]) == 100
    assert "not valid JSON" in said


def test_a_name_that_seems_to_end_its_event(tmp_path, file_of):
    tape, _ = imported(tmp_path, file_of(TEXT.replace(b"op50", b'print("}")')))
    names = {scope["name"] for scope in report(tape)["scopes"]}
    assert len(names) == 100
    assert 'print("}")' in names


def test_a_long_pipe_is_mended_from_its_middle_on(tmp_path):
    events = [op("plain" if i < 5000 else "QUOTED", 1000 * i + 1000, 500) for i in range(10_000)]
    text = trace_text(events).replace("QUOTED", 'a "b"')
    gputape("import", "/dev/stdin", "-o", tmp_path / "a.tape", input=text[: text.rindex('b"')])
    counts = {scope["name"]: scope["count"] for scope in report(tmp_path / "a.tape")["scopes"]}
    assert counts == {"plain": 5000, 'a "b"': 4999}


def test_a_missing_comma_is_not_taken_for_a_quote(tmp_path, file_of):
    assert "malformed JSON" in refused(tmp_path, file_of(TEXT.replace(b'"op50",', b'"op50"')))


STRAYS = [b'{"lr": 0.1}', b"", b'[{"name": "a"}]', b'{"a": 1}\n{"a": 2}\n', b"// settings\n{}"]


@pytest.mark.parametrize("place", ["log", "log/rank0"])
def test_stray_json_files_do_not_fail_a_folder(tmp_path, file_of, place):
    (tmp_path / "log/rank0").mkdir(parents=True)
    for i, content in enumerate(STRAYS):
        file_of(content, f"log/{'az'[i % 2]}{i}.json")
    assert "log has no trace" in refused(tmp_path, tmp_path / "log")
    alone = report(imported(tmp_path, file_of(TEXT, f"{place}/trace.json"))[0])
    tape, said = imported(tmp_path, tmp_path / "log")
    assert said.count("A file was left out") == len(STRAYS)
    assert report(tape) | {"notes": []} == alone
    file_of(TEXT.replace(b'"op50",', b"@"), f"{place}/damaged.json")
    assert "damaged.json" in refused(tmp_path, tmp_path / "log")


DAMAGED = bytearray(gzip.compress(TEXT))
DAMAGED[-6] ^= 1
REFUSALS = {
    "is empty": b" \n",
    "neither a trace in JSON nor a uprofile log": b"start,name\n1,a\n",
    "as nsys and rocprof write": b"SQLite format 3\0",
    "a report of Nsight Systems": b"NVIDIA Tegra Profiler Report 2026",
    "packed with xz": lzma.compress(TEXT),
    "packed with bzip2": bz2.compress(TEXT),
    "a tar archive": gzip.compress(tarfile.TarInfo("trace.json").tobuf()),
    "save it as UTF-8": TEXT.decode().encode("utf-16"),
    "packed twice": gzip.compress(gzip.compress(TEXT)),
    'no "traceEvents"': b'{"nodes": [{"ph": "X", "ts": 1, "dur": 1}]}',
    "has no events to import": b'[1, "two", {"three": 3}]',
    "cut off before its first event": TEXT[:120],
    "trailing garbage": TEXT + TEXT,
    "gzip file is damaged": bytes(DAMAGED),
    "deeper than the limit of 1000": b"[" * 100_000,
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_file_and_the_cause(tmp_path, file_of, message):
    said = refused(tmp_path, file_of(REFUSALS[message]))
    assert message in said
    assert "trace.json" in said


@pytest.mark.parametrize("start", [b'[{"name": "', b'[{"args": {"unread": "', b"["])
def test_an_endless_value_is_refused(tmp_path, file_of, start):
    assert "limit of 16.0 MiB" in refused(tmp_path, file_of(start + b" " * (18 << 20)))


def test_a_compression_bomb_is_refused_before_its_end(tmp_path, file_of):
    gigabytes = gzip.compress(b"[") + gzip.compress(b"{}," * 3_000_000) * 1000
    assert "compression bomb" in refused(tmp_path, file_of(gigabytes))


def test_missing_files_and_folders_without_traces(tmp_path, file_of):
    assert "No such file" in refused(tmp_path, tmp_path / "absent.json")
    assert "no .json or .json.gz files" in refused(tmp_path, tmp_path)
    assert "is a tape already" in refused(tmp_path, imported(tmp_path, file_of(TEXT))[0])
    assert "-o names" in gputape("import", file_of(TEXT), status=2).stderr
    assert "name a trace" in gputape("import", "-o", tmp_path / "a", status=2).stderr


def test_one_bad_file_fails_them_all(tmp_path, file_of):
    assert "b.json" in refused(tmp_path, file_of(TEXT, "a.json"), file_of(b"{]", "b.json"))


def test_what_exists_is_not_harmed(tmp_path, file_of):
    file = file_of(TEXT)
    tape, _ = imported(tmp_path, file)
    before = report(tape)
    assert "already holds a tape" in gputape("import", file, "-o", tape, status=1).stderr
    assert "is not a folder" in gputape("import", file, "-o", file, status=1).stderr
    assert (report(tape), file.read_bytes()) == (before, TEXT)
    (tmp_path / "empty").mkdir()
    gputape("import", file, "-o", f"{tmp_path}/empty/")
    assert report(tmp_path / "empty") == before


def test_a_full_disk_leaves_nothing(tmp_path):
    events = [op(str(hash((i, 0.5))), 1000 * i + 1000, 500) for i in range(20_000)]
    said = refused(
        tmp_path,
        write(tmp_path / "trace.json", events),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert "File too large" in said


def test_an_interrupted_import_leaves_nothing(tmp_path):
    command = [GPUTAPE, "import", "/dev/stdin", "-o", tmp_path / "a.tape"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), TEXT[:5000])
        wait_until(lambda: list(tmp_path.iterdir()))
        assert not (tmp_path / "a.tape").exists()
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())
