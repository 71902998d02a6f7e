"""What the numbers in a tape of gputape 0.1.0 mean. unit/test_tape_released.c pins the numbers."""

import json

from support import ROOT, by, gputape, report

TAPE = ROOT / "tests/fixtures/format1/every_kind.tape"


def test_its_events_are_exported_as_that_release_did():
    then = map(json.loads, TAPE.with_suffix(".ndjson").read_text().splitlines())
    now = list(map(json.loads, gputape("export", TAPE, "-f", "ndjson").stdout.splitlines()))
    for event in then:
        if event["kind"] == "measure":  # that release had these in another channel than its manual
            event["channel"] = "device"
        assert any(event.items() <= other.items() for other in now), event


def test_its_report_adds_up_the_summary_the_segments_and_the_live_state():
    for result in report(TAPE), report(TAPE, "--summary"), report(TAPE, "--to", "1s"):
        assert (result["loss"]["dropped_events"], result["loss"]["damaged_segments"]) == (24, 0)
        scopes = by("name", result["scopes"])
        assert (scopes["removed"]["count"], scopes["removed"]["p50_ns"]) == (150_000, 2)
        assert (scopes["step"]["count"], scopes["step"]["unfinished"]) == (12, 1)
        gemm = by("name", result["kernels"])["gemm"]
        assert (gemm["count"], gemm["total_ns"], gemm["grid"]) == (2, 8642, [8, 4, 2])
        assert result["devices"][0]["busy_ns"] == 2 * (4321 + 6 * 50 + 30)
        assert {row["pid"]: row["end"]["kind"] for row in result["processes"]} == {
            **dict.fromkeys([200, 204, 205, 206], "unknown"),
            100: "signal",
            202: "exit",
            203: "signal",
        }
        targets = ["thread", "stream", "device", "event", "context", "category"]
        assert {row["target"]: row["name"].split()[1] for row in result["labels"]} == {
            target: target for target in targets
        }
