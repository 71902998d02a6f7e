"""NVTX in, from NVIDIA's own headers and Python package, and NVTX out, to a stand-in tool."""

import shutil
import sys

import pytest
from api.jobs import JOBS, counts, misuse, run
from support import BUILD, by, gputape, record, report
from traces import events_of

JOB = JOBS / "api_nvtx"
BOTH = JOBS / "api_both"
OTHER_TOOL = {"NVTX_INJECTION64_PATH": str(JOBS / "libapi_tool.so")}

pytestmark = pytest.mark.skipif(not JOB.exists(), reason="built without NVIDIA's headers")


def test_each_form_of_range_and_mark(tape):
    found = record(tape, JOB, "forms")
    assert {
        s["name"]: (s["depth"], s["overlapping"], s["unfinished"]) for s in found["scopes"]
    } == {
        "push": (0, False, 0),
        "wïde": (1, False, 0),
        "ex": (2, False, 0),
        "start": (0, True, 0),
        "start wide": (0, True, 0),
        "start ex": (0, True, 0),
    }
    assert by("name", found["scopes"])["ex"]["color"] == 0xFF010203
    assert counts(found["marks"]) == {"mark": 3}
    assert not found["misuse"]


def test_domains_have_their_own_stacks_and_categories(tape):
    found = record(tape, JOB, "domains")
    scopes = by("name", found["scopes"])
    assert {name: (s["domain"], s["category_name"]) for name, s in scopes.items()} == {
        "short": ("left", "of left"),
        "long": ("right", "of right"),
        "range": ("left", None),
        "default": (None, None),
    }
    spans = events_of(tape, "scope", "name", "start_ns", "duration_ns")
    ends = {name: start + took for name, start, took in spans}
    assert ends["short"] < ends["range"] <= ends["long"]
    assert not found["misuse"]


def test_each_type_of_payload(tape):
    assert {m["name"]: m["payload"]["last"] for m in record(tape, JOB, "payloads")["marks"]} == {
        "ullValue": 2**63,
        "llValue": -(2**40),
        "dValue": 0.5,
        "uiValue": 2**31,
        "iValue": -7,
        "fValue": -1.5,
    }


def test_resource_names(tape):
    found = record(tape, JOB, "resources")
    assert {label["name"]: (label["target"], label["id"]) for label in found["labels"]} == {
        "by pthread": ("thread", found["processes"][0]["pid"]),
        "by tid": ("thread", 12345),
        "category": ("category", 2),
        "driver device": ("device", 0),
        "runtime device": ("device", 1),
        "context": ("context", 16),
        "driver event": ("event", 32),
        "runtime event": ("event", 48),
        "resource": ("event", 64),
    }


def test_extended_payloads_and_counters(tape):
    found = record(tape, JOB, "extensions")
    assert {s["name"]: (s["depth"], s["unfinished"], s["color"]) for s in found["scopes"]} == {
        "pointed": (0, 0, 0xFF0000FF),
        "as NCCL does": (0, 0, None),
        "held": (0, 0, None),
    }
    assert counts(found["marks"]) == {"(unnamed)": 1}, "its payload ends inside the name"
    assert {c["name"]: (c["count"], c["min"], c["max"]) for c in found["counters"]} == {
        "depth": (2, -4, 8.5),
        "lib:pair.low": (1, -2, -2),
        "lib:pair.high": (1, 1.5, 1.5),
    }
    assert any("own timestamps" in note for note in found["notes"])
    assert not found["misuse"]


def test_endless_registered_strings(tape):
    marks = record(tape, JOB, "many_strings")["marks"]
    assert sum(mark["count"] for mark in marks) == 40000
    assert not any(mark["name"].startswith(("!", "(name lost")) for mark in marks)


def test_misuse(tape):
    assert misuse(record(tape, JOB, "misuse")) == {
        "a null name": 3,
        "an invalid argument": 4,
        "a pop with no push": 1,
    }


def test_cpp_header(tape):
    found = record(tape, JOBS / "api_nvtx_objects")
    assert counts(found["scopes"]) == {"main": 1, "inner": 1, "unique": 1}
    inner = by("name", found["scopes"])["inner"]
    assert (inner["domain"], inner["depth"], inner["color"]) == ("library", 1, 0xFF010203)
    assert (inner["category_name"], inner["payload"]["last"]) == ("loading", 9)


@pytest.mark.skipif(
    b"libasan" in (BUILD / "libgputape.so").read_bytes(), reason="Python has no sanitizer"
)
def test_python_package(tape):
    pytest.importorskip("nvtx")
    script = """
import nvtx

@nvtx.annotate(domain="model", color=0xFF0000FF, category="layers")
def forward():
    with nvtx.annotate("inner", payload=2.5):
        nvtx.mark("mark", payload=7)

handle = nvtx.start_range("whole")
for step in range(3):
    forward()
    nvtx.get_domain("model").get_counter("loss", float).sample(step / 2)
nvtx.end_range(handle)
"""
    found = record(tape, sys.executable, "-c", script)
    scopes = by("name", found["scopes"])
    assert counts(found["scopes"]) == {"forward": 3, "inner": 3, "whole": 1}
    assert (scopes["forward"]["domain"], scopes["forward"]["category_name"]) == ("model", "layers")
    assert (scopes["inner"]["payload"]["last"], found["marks"][0]["payload"]["last"]) == (2.5, 7)
    assert [(c["name"], c["last"]) for c in found["counters"]] == [("model:loss", 1)]
    assert not found["misuse"]


def test_nvtx_before_init_and_across_recordings(tmp_path):
    run(BOTH, "nvtx_first", tmp_path / "a", tmp_path / "b")
    for found in report(tmp_path / "a"), report(tmp_path / "b"):
        assert [(m["domain"], m["count"], m["category_name"]) for m in found["marks"]] == [
            ("early", 1, "early category")
        ]
        assert not found["misuse"]


PASSED_ON = [
    "push - theirs",
    *["push - scope", "domain io", "push io styled FF123456", "pop io", "pop -"],
    *["push - scope", "push io styled FF123456", "pop io", "pop -"],
    *["start io Waiting FFFF7F83 6", "start - title", "end io 101", "end - 102"],
    *["mark - mark", "mark - step 3", "thread main", "pop -"],
]
OURS = {"scope": 2, "styled": 2, "title": 1}


def test_another_tool_hears_with_no_recording():
    assert run(BOTH, "side_by_side", env=OTHER_TOOL).splitlines() == PASSED_ON


def test_states_have_hedgehogs_names_and_colours():
    calls = run(JOBS / "api_annotations", "states", env=OTHER_TOOL).splitlines()
    assert [call for call in calls if call.startswith(("start", "mark"))] == [
        "start plain Initializing FF123456",
        "start plain Waiting FFFF7F83 5",
        "start plain Executing FF72FF68",
        "start plain MemWait FFFFC86A",
        "mark plain Release FF7FBDFF",
        "start plain Shutdown FF654321",
        "start painted Executing FF0000FF",
        "start restored Executing FF72FF68",
    ]


def test_another_tool_and_the_recording_both_hear(tape):
    done = gputape("run", "-o", tape, "--", BOTH, "side_by_side", env=OTHER_TOOL)
    assert done.stdout.splitlines() == PASSED_ON
    assert counts(report(tape)["scopes"]) == OURS


@pytest.mark.parametrize("injection", ["itself", "a renamed copy"])
def test_nothing_is_counted_twice(tape, tmp_path, injection):
    env = {}
    if injection == "a renamed copy":
        env["NVTX_INJECTION64_PATH"] = shutil.copy(BUILD / "libgputape.so", f"{tmp_path}/other.so")
    found = record(tape, BOTH, "side_by_side", env=env)
    assert counts(found["scopes"]) == OURS | {"theirs": 1}
    assert counts(found["marks"]) == {"mark": 1}
