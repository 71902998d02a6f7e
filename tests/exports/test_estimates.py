"""Exports and SQL mark the work whose GPU times are estimates, and show the detail windows."""

import csv
import json

from sql_support import export as export_parquet
from sql_support import query, read
from support import gputape, report
from traces import imported

from exports.perfetto_readers import read_with_protos
from exports.tapes import MS, events_of, export

WORK = ["kernel", "copy", "memset"]
MARKS = [(kind, estimated) for estimated in (False, True) for kind in WORK]
WINDOWS = [("opening", "begun", 70), ("opening", "continued", 80), ("scheduled", "switching", MS)]


def test_ndjson_also_when_followed(estimates):
    for options in [(), ("--follow",)]:
        work = events_of(estimates, "--only", ",".join(WORK), *options)
        assert [(row["kind"], row["estimated"]) for row in work] == MARKS
        windows = events_of(estimates, "--only", "system", *options)
        assert [(row["name"], row["state"], row["value"]) for row in windows] == WINDOWS


def test_csv_and_its_remark(estimates):
    done = gputape("export", estimates, "--format", "csv")
    rows = [row for row in csv.DictReader(done.stdout.splitlines()) if row["estimated"]]
    assert [(row["kind"], json.loads(row["estimated"])) for row in rows] == MARKS
    assert 'marked "estimated"' in done.stderr
    assert not gputape("export", estimates, "--format", "csv", "--to", "9ms").stderr


def test_perfetto(estimates, tmp_path):
    slices = read_with_protos(export(estimates, tmp_path / "t.pftrace")).slices
    work = sorted((each for each in slices if each.category in WORK), key=lambda each: each.start)
    assert [(each.category, "estimated" in each.args) for each in work] == MARKS
    assert [each.name for each in slices if each.track == "gputape"] == [
        f"window {state}: {reason}" for reason, state, _ in WINDOWS
    ]


def test_chrome_keeps_the_marks_when_imported_again(estimates, tmp_path):
    before = report(estimates)
    after = report(imported(tmp_path, export(estimates, tmp_path / "t.json"))[0])
    assert after["budget"] == before["budget"]
    assert after["budget"]["windows"]["longest_hold_ns"] == MS
    for row in after["kernels"][0], after["transfers"][0], after["memsets"]:
        assert (row["count"], row["traced_count"], row["traced_ns"]) == (2, 1, MS)


def test_sql_and_parquet(estimates, tmp_path):
    sums = "SELECT estimated, sum(duration_ns) AS ns FROM kernels GROUP BY ALL ORDER BY ALL"
    assert [tuple(row.values()) for row in query(estimates, sums)] == [(False, MS), (True, 2 * MS)]
    windows = query(estimates, "SELECT name, state, value FROM windows ORDER BY start_ns")
    assert [tuple(row.values()) for row in windows] == WINDOWS
    assert query(estimates, "SELECT name, value, scope, stream FROM orders") == [
        {"name": "event_wait", "value": 77, "scope": "step", "stream": 7}
    ]
    export_parquet(estimates, tmp_path / "tables")
    assert read(tmp_path / "tables", "copies")["estimated"].to_pylist() == [False, True]
    assert read(tmp_path / "tables", "devices")["estimated"].to_pylist() == [True]
