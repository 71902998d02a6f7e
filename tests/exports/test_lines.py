"""NDJSON, CSV and uprofile."""

import csv
import gzip
import io
import re
import zlib

from support import ROOT, gputape

from exports.tapes import EPOCH, MS, ODD_NAMES, US, Job, Track, events_of, export, printable, valid


def table_of(tape):
    return list(csv.DictReader(io.StringIO(gputape("export", tape, "-f", "csv").stdout)))


def named(events, name):
    return [event for event in events if event.get("name") == name]


def test_a_kernel_has_its_columns(training):
    (kernel,) = named(events_of(training), "gemm<float>")
    assert kernel == {
        "start_ns": 3 * MS,
        "duration_ns": 2 * MS + 1,
        "epoch_ns": EPOCH + 3 * MS,
        "launch_ns": 2100 * US,
        "channel": "device",
        "kind": "kernel",
        "name": "gemm<float>",
        "scope": "step/forward",
        "host": "box",
        "rank": 3,
        "pid": 40,
        "thread": 40,
        "thread_name": "main",
        "device": "GPU-box",
        "stream": 7,
        "stream_name": "compute",
        "in_graph": False,
        "grid_x": 4,
        "grid_y": 2,
        "grid_z": 1,
        "block_x": 128,
        "block_y": 1,
        "block_z": 1,
        "registers": 32,
        "shared_bytes": 0,
        "estimated": False,
    }


def test_unknown_is_null(training):
    events = events_of(training)
    (memset,) = named(events, "memset")
    assert [memset[key] for key in ("launch_ns", "thread", "scope", "pid")] == [
        None,
        None,
        None,
        40,
    ]
    assert [named(events, "node")[0][key] for key in ("grid_x", "shared_bytes")] == [None, None]
    assert named(events, "budget")[0]["value"] is None
    assert named(events, "core_use")[0]["pid"] is None


def test_values_are_exact(training):
    events = events_of(training)
    assert [event["value"] for event in named(events, "loss")] == [0.1 + 0.2, None, -2.5]
    assert named(events, "saved")[0]["value"] == 2**64 - 1
    assert [(e["value"], e["unit"]) for e in named(events, "gpu_power")] == [(123.456, "watts")]


def test_a_launch_is_listed_only_without_a_timing(training):
    launches = events_of(training, "--only", "launch")
    assert [(event["name"], event["state"]) for event in launches] == [("spin", "unfinished")]


def test_the_three_channels_divide_the_events(training):
    events = events_of(training)
    channels = {name: events_of(training, "--only", name) for name in ("device", "scope", "system")}
    for name, part in channels.items():
        assert part == [event for event in events if event["channel"] == name] != []
    assert sum(map(len, channels.values())) == len(events)


def test_a_window_has_whole_events(training):
    events = events_of(training, "--from", "4ms", "--to", "6ms", "--only", "kernel")
    assert [(event["start_ns"], event["duration_ns"]) for event in events] == [(3 * MS, 2 * MS + 1)]


def test_a_rank_comes_with_the_readings_of_its_host(two_hosts):
    events = events_of(two_hosts, "--rank", "1-5,9")
    assert events == [event for event in events_of(two_hosts) if event["host"] == "south"]
    assert named(events, "core_use")


def test_csv_has_what_ndjson_has(training):
    def spelled(value):
        return {"None": "", "True": "true", "False": "false"}.get(str(value), str(value))

    for row, event in zip(table_of(training), events_of(training), strict=True):
        assert row == {column: spelled(event.get(column)) for column in row}


def test_the_manual_lists_every_column(training):
    listed = re.findall(r"`(\w+)`", (ROOT / "docs/export.md").read_text())
    assert {key for event in events_of(training) for key in event} <= set(listed)
    assert set(table_of(training)[0]) <= set(listed)


def test_odd_names_stay_text_in_ndjson(odd_names):
    assert gputape("export", odd_names, "-f", "ndjson").stdout.replace("\n", "").isprintable()
    events = events_of(odd_names, "--only", "kernel")
    assert [event["scope"] for event in events] == [*map(valid, ODD_NAMES)]
    assert len({event["name"] for event in events}) == len(ODD_NAMES)


def test_no_text_in_csv_is_a_formula_or_breaks_its_line(odd_names):
    rows = [row for row in table_of(odd_names) if row["kind"] == "scope"]
    for row, name in zip(rows, map(printable, ODD_NAMES), strict=True):
        guard = "'" if name.strip()[0] in "=+-@" else ""
        assert row["name"] == row["scope"] == row["thread_name"] == guard + name


def test_more_names_than_are_kept_prepared(tape):
    """Control characters take six bytes each in JSON, so these make 38 MB. The second time
    round, more of them are kept."""
    names = [f"{number}" + "\x01" * 16_000 for number in range(200)]
    names *= 2
    with Track(tape) as track:
        job = Job(track)
        for start, name in enumerate(names):
            job.scope([name], start, start + 1)
    assert [event["name"] for event in events_of(tape)] == names


def test_a_name_that_ends_in_gz_is_compressed(training, tmp_path):
    packed = export(training, tmp_path / "t.csv.gz").read_bytes()
    assert gzip.decompress(packed) == export(training, tmp_path / "t.csv").read_bytes()


def test_a_large_gz_is_one_member_as_browsers_need(tmp_path):
    tape = tmp_path / "t.tape"
    with Track(tape) as track:
        job = Job(track)
        for start in range(1000):
            job.scope([f"name {start % 7} " * 2000], start, start + 1)
    plain = export(tape, tmp_path / "t.csv").read_bytes()
    member = zlib.decompressobj(wbits=31)
    assert len(plain) > 12 << 20
    assert member.decompress(export(tape, tmp_path / "t.csv.gz").read_bytes()) == plain
    assert member.eof and not member.unused_data


def test_uprofile_lines(training):
    done = gputape("export", training, "--format", "uprofile")
    start = EPOCH // MS
    assert sorted(done.stdout.splitlines()) == [
        f"cpu;{start + 5};2;25.0",
        f"gpu;{start + 4};0;99.5",
        f"gpu_mem;{start + 4};0;{1 << 20};{80 << 20}",
        f"proc_mem;{start + 7};2;1",
        f"sys_mem;{start + 6};8192;;1024",
        f"time_event;{start + 9};saved",
        f"time_exec;{start + 4};{start + 2};forward",
        f"time_exec;{start + 6};{start + 1};request",
        f"time_exec;{start + 10};{start};step",
        f"time_exec;{start + 11};{start + 3};request",
        f"time_exec;{start + 20};{start + 13};stuck",
    ]
    assert "5 kernels and copies, for which uprofile has no line" in done.stderr


def test_uprofile_counts_from_boot_if_the_tape_does(tape):
    with Track(tape) as track:
        track.add(track.clock(host="box", show_uptime=1), 1, value=EPOCH + 1)
        Job(track).scope(["work"], MS, 3 * MS)
    assert gputape("export", tape, "-f", "uprofile").stdout == "time_exec;1000003;1000001;work\n"


def test_uprofile_has_the_readings_of_one_process_and_says_so(two_hosts):
    done = gputape("export", two_hosts, "--format", "uprofile")
    readings = [line.split(";") for line in done.stdout.splitlines() if "time_" not in line]
    assert [(line[0], *line[2:]) for line in readings] == [
        ("cpu", "0", "20.0"),
        ("proc_mem", "2", ""),
    ]
    assert "all but pid 40 (rank 1) on south" in done.stderr


def test_odd_names_stay_one_field_in_uprofile(odd_names):
    text = gputape("export", odd_names, "--format", "uprofile").stdout
    rows = [row for row in csv.reader(io.StringIO(text), delimiter=";") if row[0] == "time_exec"]
    expected = [re.sub('^"', r"\\x22", printable(name)).replace(";", r"\x3b") for name in ODD_NAMES]
    assert [row[3:] for row in rows] == [[name] for name in expected]
