"""Chrome traces of other tools than torch.profiler."""

import json

import pytest
from support import by, gputape, report
from traces import events_of, imported, named


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "trace.json"
        text = content if isinstance(content, str) else json.dumps(content)
        file.write_text(text, errors="surrogateescape")
        return imported(tmp_path, file)

    return load


def event(phase, name, microseconds, tid=1, pid=1, **more):
    return {"ph": phase, "name": name, "ts": microseconds, "pid": pid, "tid": tid} | more


def test_begins_and_ends_nest_with_complete_events(load):
    tape, said = load(
        [
            event("E", "stray", 0),
            event("B", "outer", 0),
            event("B", "twin", 1),
            event("B", "elsewhere", 2, tid=2),
            event("B", "its twin", 1),
            event("X", "whole", 2, dur=1),
            event("E", None, 4),
            event("E", "twin", 4),
            event("E", "outer", 10),
        ]
    )
    assert sorted(events_of(tape, "scope", "scope", "duration_ns", "state")) == [
        ("elsewhere", 8000, "unfinished"),
        ("outer", 10000, "finished"),
        ("outer/twin", 3000, "finished"),
        ("outer/twin/its twin", 3000, "finished"),
        ("outer/twin/its twin/whole", 1000, "finished"),
    ]
    assert "skipped ends without a begin: 1" in said
    assert report(tape)["start"] == {"epoch_ns": None, "uptime_ns": None, "show_uptime": False}


def test_a_span_that_outlasts_another_is_not_inside_it(load):
    tape, _ = load([event("X", n, t, dur=d) for n, t, d in [("a", 0, 9), ("b", 5, 9), ("c", 6, 1)]])
    assert events_of(tape, "scope", "scope") == [("a",), ("b",), ("b/c",)]


def test_asynchronous_events_pair_by_id_on_any_thread(load):
    tape, _ = load(
        [
            event("b", "fetch", 0, id="0x1", cat="net"),
            event("S", "fetch", 1, id2={"local": "0x2"}, cat="net"),
            event("b", "fetch", 2, id="0x1", cat="net", pid=2),
            event("e", "fetch", 5, id="0x1", cat="net", tid=9),
            event("F", "fetch", 8, id2={"local": "0x2"}, cat="net"),
            event("e", "fetch", 20, id="0x1", cat="net", pid=2),
        ]
    )
    assert events_of(tape, "scope", "duration_ns", "domain", "overlapping") == [
        (duration, "net", 1) for duration in (5000, 7000, 18000)
    ]


def test_marks_counters_and_what_is_skipped(load):
    tape, said = load(
        [
            event("i", "tick", -3),
            event("I", "tick", 0),
            {"args": {"cats": 2, "label": "x", "dogs": 0.5}} | event("C", "pets", 1),
            event("C", "queue", 2, args={"value": "7", "nested": {"no": 1}}),
            event("P", "sample", 3),
            event("s", "arrow", 3, id=1),
            {"name": "no phase"},
            event("X", "no time", "soon", dur=1),
            {},
        ]
    )
    assert events_of(tape, "mark", "name", "start_ns") == [("tick", 0), ("tick", 3000)]
    assert sorted(events_of(tape, "counter", "name", "value")) == [
        ("pets.cats", 2),
        ("pets.dogs", 0.5),
        ("queue", 7),
    ]
    skipped = [line for line in said.splitlines() if "skipped" in line]
    assert len(skipped) == len(report(tape)["notes"]) == 4
    assert all(line.endswith(": 1") for line in skipped)


@pytest.mark.parametrize(
    ("text", "nanoseconds"),
    [
        ("7", 7000),
        ("0.001", 1),
        ("0.0004", 0),
        ("0.0005", 1),
        ("1.23456789012345678901234567890", 1235),
        ("1.5e3", 1_500_000),
        ("25E-3", 25),
        ("1e-300", 0),
        ('"12.5"', 12_500),
        ("9007199254740.993", 9_007_199_254_740_993),
    ],
)
def test_every_spelling_of_a_duration(load, text, nanoseconds):
    tape, _ = load(f'[{{"ph": "X", "name": "a", "ts": 1, "dur": {text}}}]')
    assert report(tape)["scopes"][0]["total_ns"] == nanoseconds


@pytest.mark.parametrize("ending", ["]", "", ",\n"])
def test_the_array_form_needs_no_last_bracket(load, ending):
    tape, said = load("\ufeff[" + json.dumps(event("X", "a", 1, dur=2)) + ending)
    assert report(tape)["scopes"][0]["total_ns"] == 2000
    assert "cut off" not in said


def test_processes_and_threads_named_by_text(load):
    tape, _ = load([event("X", "a", 1, dur=2, pid=pid, tid="loop") for pid in ("ui", "io")])
    processes = report(tape)["processes"]
    assert {(each["pid"], each["command"]) for each in processes} == {(None, "ui"), (None, "io")}
    assert "process ui" in gputape("report", tape).stdout


def test_a_category_named_kernel_need_not_be_a_gpus(load):
    found = report(load([event("X", "syscall", 1, dur=2, cat="kernel")])[0])
    assert (len(found["scopes"]), len(found["devices"])) == (1, 0)


def test_a_correlation_that_two_processes_share_joins_neither(load):
    launch = {"dur": 1, "cat": "cuda_runtime", "args": {"correlation": 5}}
    calls = [event("X", "cudaLaunchKernel", pid, pid=pid, **launch) for pid in (10, 11)]
    tape, _ = load([*calls, event("X", "k", 20, **launch | {"cat": "kernel"})])
    assert events_of(tape, "kernel", "launch_ns") == [(None,)]


def test_odd_names_stay_text(load):
    names = ['"\\\n\x1b[31m</script>=', "\u00e9\U0001f600", "x" * 10_000 + "1", "x" * 10_000 + "2"]
    text = json.dumps([event("X", name, 9 * i, dur=1) for i, name in enumerate([*names, "\0@"])])
    tape, _ = load(text.replace("@", "\udcff"))
    assert set(by("name", report(tape)["scopes"])) == {*names, "?\\xff"}
    assert "\x1b" not in gputape("report", tape).stdout


def test_scopes_beyond_the_tapes_depth_are_counted(load):
    tape, said = load([event("X", "deep", i, dur=1000 - 2 * i) for i in range(300)])
    assert len(events_of(tape, "scope", "name")) == 250
    assert "nested more than 250 deep: 50" in said


def test_xla(load):
    def on(pid, tid, name, start, duration, **args):
        return event("X", name, start, tid, pid, dur=duration, args=args)

    kernel = "regs:40 static_shared:16 dynamic_shared:32 grid:2,3,1 block:64,1,1 occ_pct:50"
    copy = "kind_src:pageable kind_dst:device size:4096 dest:0 async:1"
    tape, said = load(
        {
            "displayTimeUnit": "ns",
            "traceEvents": [
                named("process", "/device:GPU:3", pid=1),
                named("thread", "Stream #13(Compute)", pid=1, tid=13),
                named("thread", "XLA Ops", pid=1, tid=99),
                named("process", "/host:CPU", pid=701),
                on(701, 5, "train", 0, 50, step_num="4"),
                on(701, 5, "$api.py:10 jit", 1, 40),
                on(701, 5, "fusion", 2, 1, correlation_id="1", kernel_details=kernel),
                on(1, 13, "fusion", 4, 5, correlation_id="1", kernel_details=kernel),
                on(1, 99, "fusion.7", 4, 5),
                on(1, 13, "MemcpyH2D", 10, 2, memcpy_details=copy),
                on(1, 13, "Memset 0", 13, 1, Memset_details="kind:device num_bytes:8"),
                {},
            ],
        }
    )
    columns = ("scope", "launch_ns", "grid_y", "registers", "shared_bytes", "stream", "device")
    assert events_of(tape, "kernel", *columns) == [
        ("train", 2000, 3, 40, 48, 13, "GPU 3 of trace.json")
    ]
    assert events_of(tape, "copy", "name", "bytes", "pageable") == [("host_to_device", 4096, 1)]
    assert events_of(tape, "memset", "bytes") == [(8,)]
    assert events_of(tape, "step", "value") == [(4,)]
    assert "GPU work on other rows: 1" in said
