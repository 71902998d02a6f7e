"""Options that choose what is kept: warm-up, duration, sampling in scopes, and snapshots."""

import pytest
from running import Running, acts, counts, ends, run_command
from support import gputape, record, report, wait_until
from traces import events_of

STEP = "scope step [ sleep {} ]"
MS = 1_000_000


def await_age(tape, ms):
    """Waits until the tape has grown by that much."""
    begun = report(tape)["duration_ns"]
    wait_until(lambda: report(tape)["duration_ns"] > begun + ms * MS)


def test_a_warmup_leaves_out_the_start(tape):
    recorded = record(tape, *acts("scopes early 3 mark early"), options=["--warmup", "1h"])
    assert not recorded["scopes"] and not recorded["marks"] and recorded["metrics"]


def test_warmup_and_duration(tape):
    script = "push all repeat 200 [ scopes tick 1 mark tock sleep 10 ] pop"
    recorded = record(tape, *acts(script), options=["--warmup", "300ms", "--duration", "1500ms"])
    assert counts(recorded).keys() == {"all", "all/tick"} and counts(recorded)["all"] == 0
    for kind in "scope", "mark":
        starts = [start for (start,) in events_of(tape, kind, "start_ns")]
        assert max(starts) - min(starts) < 1500 * MS
    assert not recorded["loss"]["dropped_events"] and ends(recorded) == [("exit", 0)]


def test_sampling_only_while_a_scope_is_open(tape):
    def readings():
        rows = events_of(tape, "metric", "name", "start_ns")
        return [start for name, start in rows if name == "memory_free"]

    def await_rest():
        def rests():
            before = readings()
            await_age(tape, 200)
            return readings() == before

        wait_until(rests)
        return len(readings())

    options = ["--sample", "10ms", "--sample-when", "scopes"]
    with Running(run_command(tape, acts("pause scope work [ pause ] pause"), *options)) as job:
        job.paused()
        outside = await_rest()
        job.resume()
        job.paused()
        wait_until(lambda: len(readings()) >= outside + 10)
        job.resume()
        job.paused()
        at_rest = await_rest()
        job.finish()
    assert len(readings()) <= at_rest + 1


@pytest.mark.parametrize(("rule", "usual"), [("step>10ms", 0), ("step > 30x", 8)])
def test_a_slow_scope_keeps_a_snapshot(tape, rule, usual):
    """The usual steps are just those that the median needs, so none of them can fire the rule."""
    script = f"mark old pause scopes step {usual} scope step [ sleep 50 mark recent ] pause"
    options = ["--snapshot-if", rule, "--snapshot-last", "1s"]
    with Running(run_command(tape, acts(script), *options)) as job:
        job.paused()
        await_age(tape, 1000)
        job.resume()
        job.paused()
        wait_until(lambda: report(tape)["triggers"])
        job.finish()
    (trigger,) = report(tape)["triggers"]
    assert trigger["rule"] == rule and trigger["duration_ns"] > trigger["limit_ns"] > 0
    kept = report(tape / trigger["snapshot"])
    assert [mark["name"] for mark in kept["marks"]] == ["recent"]
    assert max(scope["max_ns"] or 0 for scope in kept["scopes"]) == trigger["duration_ns"]


def test_a_rule_that_names_no_scope_says_so(tape):
    rules = ["--snapshot-if", "stpe>1h", "--snapshot-if", "step>1h"]
    notes = record(tape, *acts(STEP.format(1)), options=rules)["notes"]
    assert [note for note in notes if "rule" in note] == [
        "the rule 'stpe>1h' was never checked: no scope named 'stpe' ended"
    ]


def test_rules_keep_their_newest_four_and_leave_the_users_own(tape):
    options = ["--snapshot-if", "step>1ms", "--snapshot-last", "1ms"]
    script = f"repeat 200 [ pause {STEP.format(2)} ] pause"
    with Running(run_command(tape, acts(script), *options)) as job:
        job.paused()
        own = gputape("snapshot", tape).stdout.strip()
        while len(report(tape)["triggers"]) <= 4:  # none fires while a snapshot is being written
            job.resume()
            job.paused()
        job.finish()
    fired = [str(tape / trigger["snapshot"]) for trigger in report(tape)["triggers"]]
    assert set(map(str, (tape / "snapshots").iterdir())) == {own, *fired[-4:]}


def test_a_snapshot_of_a_running_job_has_its_newest_events(tape, tmp_path):
    with Running(run_command(tape, acts("scopes old 1 pause scopes new 3 pause"))) as job:
        job.paused()
        await_age(tape, 2000)
        job.resume()
        job.paused()
        gputape("snapshot", tape, "--last", "2s", "-o", tmp_path / "kept")
        job.finish()
    assert counts(report(tmp_path / "kept")) == {"new": 3}
