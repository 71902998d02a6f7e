"""Reports on generated jobs of many ranks, whose answers tests/ranks/many_ranks.h gives."""

import csv
import io
import subprocess

import pytest
from support import BUILD, ROOT, by, gputape, report

US, MS, SECOND = 10**3, 10**6, 10**9
BYTES = 64 << 20
ABOUT_RANKS = {"collective_hang", "late_rank", "slow_transfer"}


def make(tape, **settings):
    arguments = [f"{name}={value}" for name, value in settings.items()]
    subprocess.run([BUILD / "tests/ranks/make_ranks", tape, *arguments], check=True)
    return tape


def found(result, *kinds):
    return [row for row in result["findings"] if row["kind"] in kinds]


def words(*arguments):
    return " ".join(gputape("report", *arguments).stdout.split())


def verdict_of(tape, *more):
    result = report(tape, *more)
    (verdict,) = result["verdicts"]
    assert result["findings"][0]["text"] == verdict["text"]
    return verdict


@pytest.mark.parametrize("settings", [{}, {"running": 1}, {"groups": 1}, {"track_a_rank": 1}])
def test_a_healthy_job_gets_no_verdict_and_no_caution(tape, settings):
    result = report(make(tape, ranks=8, **settings))
    assert (result["verdicts"], result["cautions"], found(result, *ABOUT_RANKS)) == ([], [], [])
    assert result["jobs"] == [
        {"name": "job-1", "world_size": 8, "ranks": 8, "missing_ranks": [], "duplicate_ranks": []}
    ]


@pytest.mark.parametrize("settings", [{}, {"running": 1}, {"groups": 1}, {"aborted": 1}])
def test_an_absent_rank_is_named_with_what_it_was_doing(tape, settings):
    verdict = verdict_of(make(tape, absent_rank=2, **settings))
    assert (verdict["cause"], verdict["ranks"], verdict["waiting_ranks"]) == (
        "absent",
        [2],
        [0, 1, 3],
    )
    assert (verdict["collective"]["sequence"], verdict["collective"]["operation"]) == (
        50,
        "all_reduce",
    )
    assert verdict["waited_ns"] == 90 * SECOND
    assert verdict["culprit"]["scope"] == "step/checkpoint"
    assert verdict["culprit"]["last_collective"]["sequence"] == 49
    assert "Rank 2 never entered collective #50" in words(tape, "--summary")


@pytest.mark.parametrize(("running", "seconds"), [(1, 50), (0, 5)])
def test_a_short_wait_is_no_hang(tape, running, seconds):
    make(tape, absent_rank=2, running=running, hang_ns=seconds * SECOND)
    assert report(tape)["verdicts"] == []


def test_the_text_is_the_same_whether_or_not_the_verdict_goes_out_early(tape, tmp_path):
    gputape("report", make(tape, absent_rank=2), "-o", tmp_path / "report.txt")
    assert gputape("report", tape).stdout == (tmp_path / "report.txt").read_text()


def test_a_window_before_the_hang_has_no_verdict(tape):
    assert report(make(tape, absent_rank=2), "--to", "10ms")["verdicts"] == []


@pytest.mark.parametrize(("ranks", "odd"), [(2, 1), (3, 0), (4, 0), (5, 2), (5, 4)])
def test_a_mismatched_collective_is_named(tape, ranks, odd):
    verdict = verdict_of(make(tape, ranks=ranks, mismatched_rank=odd))
    assert (verdict["cause"], verdict["ranks"]) == ("mismatch", [odd])
    assert verdict["collective"]["operation"] == "all_reduce"
    assert verdict["culprit"]["instead"]["operation"] == "broadcast"


def test_a_dead_rank_is_named_even_if_the_others_are_killed_at_once(tape):
    verdict = verdict_of(make(tape, dead_rank=3, hang_ns=200 * MS))
    assert (verdict["cause"], verdict["ranks"]) == ("dead", [3])
    assert "SIGSEGV" in verdict["text"]


@pytest.mark.parametrize("aborted", [0, 1])
def test_a_missing_rank_is_named(tape, aborted):
    verdict = verdict_of(make(tape, missing_rank=1, all_hang=1, aborted=aborted))
    assert (verdict["cause"], verdict["ranks"], verdict["culprit"]) == ("missing", [1], None)
    assert "Missing rank 1 of 4" in words(tape)


def test_a_part_of_a_healthy_job_only_gets_a_caution(tape):
    result = report(make(tape, ranks=8, only_host=1))
    assert (result["verdicts"], found(result, *ABOUT_RANKS)) == ([], [])
    assert result["jobs"][0]["missing_ranks"] == [0, 1, 4, 5, 6, 7]
    assert "a transfer may include waiting" in words(tape)


def test_a_tape_without_ranks_is_not_merged_silently(tape):
    eager, graph = (ROOT / f"tests/fixtures/tapes/{name}.tape" for name in ("eager", "graph"))
    assert report(eager)["cautions"] == []
    for other in graph, make(tape):
        assert "has no rank, so these tapes may be" in report(eager, other)["cautions"][0]


def test_a_hang_that_all_entered_blames_no_rank(tape):
    verdict = verdict_of(make(tape, all_hang=1))
    assert (verdict["cause"], verdict["ranks"]) == ("transfer", [])


def test_the_verdict_survives_the_size_cap_and_a_snapshot(tape):
    make(tape, ranks=2, steps=2000, absent_rank=1, max_bytes=1 << 20, idle_marks=400_000)
    result = report(tape)
    assert result["detail"]["from_ns"] > result["verdicts"][0]["collective"]["at_ns"]
    assert verdict_of(tape)["culprit"]["scope"] == "step/checkpoint"
    make(source := tape.with_name("hosts"), absent_rank=1, running=1)
    snapshot = gputape("snapshot", source, "--last", "1s").stdout.strip()
    assert verdict_of(snapshot) == verdict_of(source)


@pytest.mark.parametrize(
    ("on_gpu", "cause"), [(0, ("scope", "step/load", None)), (1, ("kernel", None, "gemm_0"))]
)
def test_a_late_rank_is_named_with_its_cause(tape, on_gpu, cause):
    make(tape, ranks=8, late_rank=5, late_on_gpu=on_gpu, groups=1, skew_ns=7 * SECOND)
    (finding,) = found(result := report(tape), *ABOUT_RANKS)
    assert result["findings"][0] == finding
    facts = finding["evidence"]
    assert (finding["kind"], facts["rank"], facts["late"]) == ("late_rank", 5, 49)
    assert facts["mean_wait_ns"] == pytest.approx(2 * MS, abs=2 * US)
    assert (facts["cause"], facts["scope"], facts["kernel"]) == cause
    assert facts["excess_ns"] == pytest.approx(50 * 2 * MS, abs=US)


def test_the_timed_collectives_stand_for_those_between_windows(tape):
    make(tape, steps=320, late_rank=2, late_ns=100 * US, timed_every=16)
    (finding,) = found(result := report(tape), "late_rank")
    assert (finding["evidence"]["rank"], finding["evidence"]["late"]) == (2, 19)
    assert finding["evidence"]["mean_wait_ns"] == pytest.approx(100 * US, rel=0.02)
    assert finding["cost_ns"] == pytest.approx(320 * 100 * US, rel=0.07)
    (row,) = result["collectives"]
    assert (row["count"], row["timed"]) == (320, 20)
    assert row["algorithm_bytes_per_second"] == pytest.approx(BYTES / 400e-6, rel=0.005)


def test_a_slow_transfer_is_not_blamed_on_a_rank(tape):
    (finding,) = found(report(make(tape, slow_every=5)), *ABOUT_RANKS)
    assert (finding["kind"], finding["evidence"]["slow"]) == ("slow_transfer", 10)
    assert finding["cost_ns"] == pytest.approx(10 * 3600 * US, rel=0.001)


def test_a_transfer_that_is_always_slow_is_found(tape):
    (finding,) = found(report(make(tape, transfer_ns=100 * MS)), *ABOUT_RANKS)
    assert (finding["kind"], finding["evidence"]["pattern"]) == ("slow_transfer", "always")


def test_bandwidth_leaves_out_the_wait_for_a_late_rank(tape):
    (row,) = report(make(tape, ranks=8, late_rank=0))["collectives"]
    assert (row["operation"], row["bytes"], row["ranks"], row["count"]) == (
        "all_reduce",
        BYTES,
        8,
        50,
    )
    algorithm = pytest.approx(BYTES / 400e-6, rel=0.005)
    assert row["algorithm_bytes_per_second"] == algorithm
    assert row["bus_bytes_per_second"] / (2 * 7 / 8) == algorithm
    assert row["waiting_ns"] == pytest.approx(50 * 2 * MS * 7 / 8, rel=0.005)


@pytest.mark.parametrize(("steps", "kernels"), [(50, 10), (3000, 100)])
def test_overlap_needs_only_the_names_of_kernels(tape, steps, kernels):
    result = report(make(tape, ranks=2, collectives=0, steps=steps, kernels=kernels))
    assert result["collectives"] == []
    assert len(found(result, "exposed_communication")) == (kernels == 10)
    for row in by("rank", result["overlap"]).values():
        assert (row["overlap_ns"], row["exact"]) == (steps * 200 * US, True)
        assert row["compute_ns"] == steps * (kernels * 20 + 200) * US
        assert row["communication_ns"] == steps * 401 * US
    assert len(result["overlap"]) == 2


def ends_of_steps(*tapes):
    rows = csv.DictReader(io.StringIO(gputape("export", *tapes, "--format", "csv").stdout))
    return [int(row["start_ns"]) for row in rows if row["kind"] == "step"]


@pytest.mark.parametrize("skew", [-300 * SECOND, 300 * SECOND])
def test_clocks_minutes_apart_are_named_and_corrected(tmp_path, skew):
    hosts = [make(tmp_path / f"{i}", ranks=6, skew_ns=skew, only_host=i) for i in range(3)]
    right = report(make(tmp_path / "right", ranks=6))
    for tapes in hosts, [make(tmp_path / "shared", ranks=6, skew_ns=skew)]:
        result = report(*tapes)
        clocks = by("host", result["clocks"])
        assert [clocks[f"node{i}"]["ahead_ns"] for i in range(3)] == [0, skew, 0]
        assert max(clock["error_ns"] for clock in clocks.values()) <= 402 * US
        assert (result["duration_ns"], result["start"]["epoch_ns"]) == (
            right["duration_ns"],
            right["start"]["epoch_ns"],
        )
        (caution,) = result["cautions"]
        assert "clock of host node1 is 5.00 min" in caution
        assert len(set(ends_of_steps(*tapes))) == 50
    assert caution in gputape("export", *hosts, "--format", "csv").stderr


def test_the_stated_error_covers_a_clock_that_drifts(tape):
    make(tape, steps=2000, drift_ppm=5000)
    error = max(clock["error_ns"] for clock in report(tape)["clocks"])
    ends = ends_of_steps(tape)
    one, other = sorted(ends[:4000]), sorted(ends[4000:])
    assert 3 * MS < max(abs(a - b) for a, b in zip(one, other, strict=True)) <= error < 5 * MS


def test_without_collectives_a_wrong_clock_is_still_pointed_out(tape):
    make(tape, collectives=0, skew_ns=300 * SECOND)
    assert "host node1 began 5.00 min after host node0" in words(tape)
    assert [clock["error_ns"] for clock in report(tape)["clocks"]] == [None, None]


def test_tapes_of_different_jobs_are_not_merged_silently(tmp_path):
    tapes = [make(tmp_path / f"{i}", job=i + 1, only_host=i) for i in range(2)]
    said = "ranks of 2 different jobs: job-1 (ranks 0-1 of 4), job-2 (ranks 2-3 of 4)"
    assert said in words(*tapes)
    assert said in gputape("export", *tapes, "--format", "csv").stderr
    assert said in gputape("view", *tapes, "-o", tmp_path / "page.html").stderr


def test_a_duplicate_rank_is_not_merged_silently(tmp_path):
    one = make(tmp_path / "a", only_host=0, absent_rank=0)
    other = make(tmp_path / "b", only_host=1, first_rank=-1, absent_rank=0)
    result = report(one, other)
    assert (result["jobs"][0]["duplicate_ranks"], result["verdicts"]) == ([1], [])
    assert "Duplicate rank 1" in words(one, other)


def test_the_text_stays_short_with_1024_ranks(tape):
    make(tape, ranks=1024, per_host=8, steps=20, groups=1, absent_rank=777, late_rank=300)
    text = gputape("report", tape).stdout
    assert "Rank 777 never entered" in text
    assert "Rank 300 (on node37) arrives late" in text
    assert len(text.splitlines()) < 200
