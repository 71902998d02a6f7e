"""What gputape exports, it imports again."""

import pytest
from sql_support import make_every_kind, make_ranks
from support import ROOT, gputape, report
from traces import call, events_of, imported, launched, op, step, work, write

TAPES = sorted((ROOT / "tests" / "fixtures" / "tapes").glob("*.tape"))


def again(folder, tape, form, name):
    gputape("export", tape, "--format", form, "-o", folder / name)
    return imported(folder, folder / name)[0]


def totals(found, section, *keys):
    return sorted((tuple(row[key] for key in keys) for row in found[section]), key=str)


@pytest.mark.parametrize("tape", TAPES, ids=lambda tape: tape.stem)
def test_a_recording_through_chrome_json(tmp_path, tape):
    before, after = report(tape), report(again(tmp_path, tape, "chrome", "out.json.gz"))
    for section, *keys in [
        ("processes", "host", "pid", "rank", "command"),
        ("metrics", "name", "host", "device", "pid", "index", "samples", "min", "mean", "max"),
        ("counters", "name"),
        ("devices", "uuid", "model", "busy_ns", "span_ns"),
        ("kernels", "name", "short_name", "count", "total_ns"),
        ("transfers", "direction", "count", "total_ns", "bytes"),
    ]:
        assert totals(after, section, *keys) == totals(before, section, *keys)
    assert after["kernels"]
    # Work whose launch came before the tape's start has lost it, and is in no step.
    assert after["steps"]["p50_ns"] == pytest.approx(before["steps"]["p50_ns"], rel=0.01)
    assert [row["idle_ns"] for row in after["idle"]] == [row["idle_ns"] for row in before["idle"]]


@pytest.mark.parametrize("name", ["all.json", "ranks/"])
def test_ranks_of_several_hosts_through_chrome_json(tmp_path, name):
    before = make_ranks(tmp_path / "before", steps=3)
    gputape("export", before, "--format", "chrome", "-o", f"{tmp_path}/{name}")
    after, _ = imported(tmp_path, tmp_path / name)
    keys = ("host", "pid", "rank", "command")
    assert totals(report(after), "processes", *keys) == totals(report(before), "processes", *keys)
    columns = ("host", "rank", "device", "name", "duration_ns")
    assert sorted(events_of(after, "kernel", *columns)) == sorted(
        events_of(before, "kernel", *columns)
    )


def test_what_a_recording_lacks_is_still_said_after_chrome_json(tmp_path):
    before = make_every_kind(tmp_path / "before", "a: b", "c")
    after = again(tmp_path, before, "chrome", "out.json")
    columns = ("name", "start_ns", "duration_ns", "value", "cause", "pid", "host", "device")
    for kind in "loss", "gap", "metric", "counter":
        assert events_of(after, kind, *columns) == events_of(before, kind, *columns) != []
    assert {"a: b", "c"} <= set(report(after)["notes"])
    assert report(after)["loss"]["dropped_events"] == 24
    columns = ("name", "start_ns", "state", "pid", "thread")
    assert events_of(after, "launch", *columns) == events_of(before, "launch", *columns) != []
    assert "2 untimed kernels" in gputape("report", after).stdout


def test_scopes_steps_and_waits_through_chrome_json(tmp_path):
    events = [
        step(4, 1000, 9000),
        op("in/out", 1100, 6000),
        *launched("k", 1, 1200),
        op("autograd::engine::evaluate_function: X", 2000, 900, tid=5),
        *launched("grad", 2, 2100, tid=5),
        call("cudaMemcpy", 3, 4000, 900),
        work("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 3, 4100, 100, bytes=4),
    ]
    before, _ = imported(tmp_path, write(tmp_path / "trace.json", events, rank=1))
    after = again(tmp_path, before, "chrome", "out.json")
    columns = ("name", "start_ns", "duration_ns", "launch_ns", "value", "scope", "thread", "rank")
    for kind in "scope", "step", "kernel", "copy", "sync":
        assert events_of(after, kind, *columns) == events_of(before, kind, *columns) != []
    assert not events_of(after, "mark")
    assert report(after)["scopes"] == report(before)["scopes"]


def test_work_keeps_a_path_that_no_thread_had_open(tmp_path):
    ours = {"ph": "M", "name": "gputape", "pid": 0, "tid": 0}
    events = [op("replay", 1000, 500), *launched("k", 1, 1100, scope="replay/layer/attention")]
    for first, path in ([ours], "replay/layer/attention"), ([], "replay"):
        tape, _ = imported(tmp_path, write(tmp_path / "trace.json", first + events))
        assert events_of(tape, "kernel", "scope") == [(path,)]


def test_a_slash_in_the_name_of_a_capture_scope_makes_no_levels(tmp_path):
    ours = {"ph": "M", "name": "gputape", "pid": 0, "tid": 0}
    events = [ours, op("jit(f)/add", 500, 100), op("replay", 1000, 500)]
    events += launched("k", 1, 1100, scope="replay/jit(f)/add/inner")
    tape, _ = imported(tmp_path, write(tmp_path / "trace.json", events))
    names = [row["name"] for row in report(tape)["scopes"] if row["gpu_ns"]]
    assert names == ["replay", "jit(f)/add", "inner"]


def test_a_gpus_limits_through_chrome_json(tmp_path):
    before = ROOT / "tests/fixtures/h100/counters.tape"
    after = again(tmp_path, before, "chrome", "out.json")
    assert "132 SMs" in report(before)["findings"][0]["text"]
    assert report(after)["findings"][0]["text"] == report(before)["findings"][0]["text"]


@pytest.mark.parametrize("now", [1_700_000_000_000, 52_000])
def test_a_uprofile_log_comes_back_line_for_line(tmp_path, now):
    lines = [
        f"proc_mem;{now};2048;512",
        f"sys_mem;{now + 1};8000;;1000",
        f"cpu;{now + 2};3;12.5",
        f"gpu_mem;{now + 3};0;100;400",
        f"time_event;{now + 4};ready",
        f"time_exec;{now + 50};{now + 5};load",
    ]
    (tmp_path / "run.log").write_text("\n".join(lines) + "\n")
    tape, _ = imported(tmp_path, tmp_path / "run.log")
    exported = gputape("export", tape, "--format", "uprofile").stdout
    assert sorted(exported.splitlines()) == sorted(lines)


def test_a_recordings_readings_through_uprofile(tmp_path):
    def readings(tape):
        return sorted(events_of(tape, "metric", "name", "value"))

    after = readings(again(tmp_path, TAPES[0], "uprofile", "out.log"))
    names = {name for name, _ in after}
    assert {"process_resident", "memory_free", "gpu_use", "gpu_memory"} <= names
    assert after == [reading for reading in readings(TAPES[0]) if reading[0] in names]
