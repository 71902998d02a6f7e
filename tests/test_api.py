"""The C API, used as a program would."""

import os
import subprocess
import time

import pytest
from api.jobs import JOBS, counts, misuse, run
from support import GPUTAPE, by, gputape, record, report, wait_until

JOB = JOBS / "api_annotations"
PLUGINS = JOBS / "api_plugins"
NOT_RECORDING = "a call before gputape_init or after gputape_shutdown"
NOT_OPEN = "the end of a range that is not open"


def test_attributes_counters_steps_and_names(tape):
    found = record(tape, JOB, "attributes")
    scopes, marks = by("name", found["scopes"]), by("name", found["marks"])
    copy = scopes["copy"]
    assert (copy["domain"], copy["type"], copy["color"]) == ("io", "transfer", 0xFF123456)
    assert (copy["category"], copy["category_name"], copy["payload"]["last"]) == (7, "uploads", -3)
    assert scopes["registered"]["depth"] == 1
    assert (marks["loss"]["color"], marks["loss"]["payload"]["last"]) == (0xFF880000, 0.25)
    assert marks["é世😀"]["domain"] == "wide"
    assert "a\ufffd\ufffd" in marks
    assert [(c["name"], c["min"], c["last"]) for c in found["counters"]] == [("queue", 1, 4)]
    assert found["steps"]["count"] == 4
    assert {(label["target"], label["name"], label["id"]) for label in found["labels"]} == {
        ("category", "uploads", 7),
        ("thread", "trainer", found["processes"][0]["pid"]),
        ("event", "ready", 64),
        ("device", "second", 1),
    }
    assert not found["misuse"]


def test_ranges_end_on_other_threads(tape):
    found = record(tape, JOB, "ranges")
    assert {s["name"]: (s["count"], s["unfinished"]) for s in found["scopes"]} == {
        "handed over": (20000, 0),
        "title": (1, 0),
        "left open": (1, 1),
    }
    assert not found["misuse"]


def test_states_make_a_pipeline(tape):
    found = record(tape, JOB, "states")
    stages = by("name", found["pipelines"][0]["stages"])
    assert set(stages) == {"plain", "painted", "restored"}
    plain = stages["plain"]
    assert (plain["items"], plain["max_queue"], plain["memory_releases"]) == (1, 5, 1)
    assert not found["misuse"]


def test_misuse_is_counted_and_shown(tape):
    found = record(tape, JOB, "misuse")
    assert misuse(found) == {
        "a null name": 4,
        "a pop with no push": 1,
        "a name over 16,000 bytes, which was cut": 2,
        NOT_OPEN: 2,
        "the start of a title that is already open": 1,
        "a stop with no start": 1,
        "an invalid argument": 7,
    }
    assert sum(mark["name"].startswith("xxx") for mark in found["marks"]) == 2
    assert counts(found["scopes"]) == {"(null)": 1, "once": 1, "twice": 1, "(invalid name)": 1}
    text = gputape("report", tape).stdout
    assert "a null name" in text
    assert "\x1b[2J" not in text


def test_misuse_with_no_recording_is_harmless():
    assert run(JOB, "misuse") == ""


def test_names_outlast_a_recording_and_handles_do_not(tmp_path):
    run(JOB, "two_recordings", tmp_path / "a", tmp_path / "b")
    first, second = report(tmp_path / "a"), report(tmp_path / "b")
    assert misuse(first) == {NOT_RECORDING: 2, "gputape_init while recording": 1}
    assert misuse(second) == {NOT_RECORDING: 1000, NOT_OPEN: 1}
    assert any("more than 1,000" in note for note in second["notes"])
    assert {s["name"]: s["unfinished"] for s in second["scopes"]} == {
        "fresh": 1,
        "second": 0,
        "registered early": 0,
    }
    for found in first, second:
        assert [label["name"] for label in found["labels"]] == ["named early"]


def test_names_past_the_room_to_register(tape):
    found = record(tape, JOB, "many_names")
    assert sum(scope["count"] for scope in found["scopes"]) == 40000
    assert not found["misuse"]


@pytest.mark.parametrize(
    ("options", "kept"), [((), {"before", "inside"}), (("--capture-range",), {"inside"})]
)
def test_capture_pairs_nest(tape, options, kept):
    found = record(tape, JOB, "capture", options=options)
    assert set(counts(found["marks"])) == kept
    assert misuse(found) == {"a stop with no start": 1}


def test_capture_reaches_a_driver_that_has_a_context():
    calls = run(JOB, "capture_with_driver", JOBS / "libapi_driver.so").splitlines()
    assert calls == ["no context", "context", "start", "stop", "stop"]


def test_sampling_lasts_until_the_last_stop(tape):
    def samples():
        rows = [m for m in report(tape)["metrics"] if m["name"] == "memory_free"]
        return rows[0]["samples"] if rows else 0

    def stands_still():
        before = samples()
        time.sleep(1.2)
        return samples() == before

    options = ["--sample", "10ms", "--sample-when", "scopes"]
    command = [GPUTAPE, "run", "-o", tape, *options, "--", JOB, "sampling"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        for phase, condition in [
            (b"idle\n", stands_still),
            (b"held\n", lambda: samples() >= 30),
            (b"released\n", stands_still),
        ]:
            assert job.stdout.readline() == phase
            wait_until(condition)
            job.stdin.write(b"\n")
    assert job.returncode == 0


def test_a_forked_child_has_ranges_of_its_own(tape):
    found = record(tape, JOB, "forks")
    assert counts(found["scopes"]) == {"parent's": 1, "child's": 1}
    assert not found["misuse"]


def test_readings_need_no_recording():
    total, cores = map(int, run(JOB, "readings").split())
    assert total == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert cores == os.sysconf("SC_NPROCESSORS_CONF")


def plugin_readings(found):
    return {
        (m["device"], m["name"]): m
        for m in found["metrics"]
        if m["device"] and not m["device"].startswith(("GPU-", "MIG-"))
    }


def test_plugins_each_keep_their_period(tape):
    # A forked child cannot reach what its parent's other threads allocated.
    reads = int(run(PLUGINS, "periods", tape, env={"LSAN_OPTIONS": "detect_leaks=0"}))
    readings = plugin_readings(report(tape))
    assert {key: row["last"] for key, row in readings.items()} == {
        ("fast:0", "gpu_use"): 12.5,
        ("fast:1", "gpu_use"): 13.5,
        ("fast:0", "gpu_memory"): 1000,
        ("fast:1", "gpu_memory"): 1001,
        ("fast:0", "gpu_memory_total"): 4000,
        ("fast:1", "gpu_memory_total"): 4000,
        ("slow:0", "gpu_use"): 0,
        ("brief:0", "gpu_use"): 0,
    }
    samples = {device: row["samples"] for (device, name), row in readings.items() if "use" in name}
    assert samples["fast:0"] + samples["fast:1"] == reads
    assert samples["slow:0"] == samples["brief:0"] == 1
    lines = gputape("export", tape, "--format", "uprofile").stdout.splitlines()
    memory = [line.split(";", 3)[3] for line in lines if line.startswith("gpu_mem;")]
    assert memory.count("0;3") == reads


@pytest.mark.parametrize("moment", ["removal", "shutdown", "exit"])
def test_a_blocked_plugin_holds_up_nothing(tape, moment):
    if moment == "shutdown":
        run(PLUGINS, "blocked_at_shutdown", tape)
        found = report(tape)
    else:
        found = record(tape, PLUGINS, f"blocked_at_{moment}")
    assert misuse(found) == {"a plug-in monitor that blocked": 1}
    assert plugin_readings(found)["healthy:0", "gpu_use"]["samples"] >= 9


def test_bad_plugins_are_refused_with_a_reason(tape):
    assert misuse(record(tape, PLUGINS, "refusals")) == {"an invalid argument": 6}


@pytest.mark.parametrize(("example", "shown"), [("minimal", "step"), ("pipeline", "resize")])
def test_examples(tape, example, shown):
    record(tape, JOBS / f"example_{example}")
    assert shown in gputape("report", tape).stdout


def test_monitor_example(tape, tmp_path):
    (tmp_path / "card1/device").mkdir(parents=True)
    (tmp_path / "card1/device/gpu_busy_percent").write_text("37\n")
    readings = plugin_readings(record(tape, JOBS / "example_monitor", tmp_path))
    assert {key: row["mean"] for key, row in readings.items()} == {("card:1", "gpu_use"): 37}
