"""PC samples from the stand-in CUPTI, which ends a job that breaks its rules."""

import csv
import io
import json
import random
import time

import pytest
from gpu.recording import assert_complete, kernel_counts
from python_support import needs_package
from python_support import run as run_python
from running import sessions_of
from sampled import giving, kernel_json, stall_counts
from standin_cuda.driving import (
    ENV,
    FOLDER,
    GUEST,
    NEEDS_STANDIN,
    graph_of,
    recorded,
    recording,
    run,
    run_alone,
    scope,
    thread,
    times,
)
from support import by, gputape, report

pytestmark = NEEDS_STANDIN
ON = "--pc-sampling"
A = [("a", 0, "wait", 3), ("a", 16, "barrier", 7)]
B = [("b", 32, "long_scoreboard", 5)]


def work(name, count=1):
    return times(count, f"kernel {name} 10") + "sync;"


def calls(tape):
    return tape.with_suffix(".calls").read_text().splitlines()


def samples(result):
    kernels = (result["pc_samples"] or {"kernels": []})["kernels"]
    return {kernel["mangled"]: stall_counts(kernel) for kernel in kernels}


def totals(result):
    return {name: sum(stalls.values()) for name, stalls in samples(result).items()}


def losses(result):
    return {loss["what"]: loss["count"] for loss in result["loss"]["dropped"]}


def test_every_sample_counts_once_beside_the_timeline(tape):
    later = ("b", 48, "of_a_later_gpu", 1)
    script = "init; stream 1;" + graph_of("kernel a 10") + work("a", 20) + times(5, "graph")
    script += thread("worker", work("b", 10)) + "join; device 1;  stream 0;" + work("b", 2)
    env = giving(tape, *A, *B, later, ("b", 0, "driver", 2), STANDIN_CUDA_DEVICES="0,1")
    result = recorded(tape, script, ON, env=env)
    assert samples(result) == {
        "a": {"barrier": 175, "wait": 75},
        "b": {"long_scoreboard": 60, "of_a_later_gpu": 12},
    }
    assert (result["pc_samples"]["total"], result["pc_samples"]["in_driver"]) == (346, 24)
    assert (kernel_counts(result), result["notes"]) == ({"a": 25, "b": 12}, [])
    assert_complete(result)
    assert calls(tape)[-4:] == ["Stop 0", "Disable 0", "Stop 1", "Disable 1"]

    table = gputape("export", tape, "--format=csv", "--only=samples", "-o", "-").stdout
    rows = [row for row in csv.DictReader(io.StringIO(table)) if row["pc"] == "32"]
    assert sum(int(row["value"]) for row in rows) == 60
    assert {(row["name"], row["cause"]) for row in rows} == {("b", "long_scoreboard")}
    assert len({row["device"] for row in rows}) == 2
    assert "barrier" not in gputape("export", tape, "--format=chrome", "-o", "-").stdout


def test_without_the_option_the_sampler_is_never_called(tape):
    job, result = run(tape, "init; region r;" + work("a"), env=giving(tape, *A))
    assert result["pc_samples"] is None and not tape.with_suffix(".calls").exists()
    assert "record with --pc-sampling" in job.stdout


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([ON], {"period": 18, "buffer": 8 << 20, "mode": 1}),
        (["--pc-period=65536"], {"period": 16, "buffer": 32 << 20, "mode": 1}),
        (["--pc-period=2^5", "--pc-mode=serialized"], {"period": 5, "buffer": 1 << 29, "mode": 2}),
        (
            ["--pc-period=driver", "--pc-buffer=2M", "--pc-scratch=4M"],
            {"buffer": 2 << 20, "scratch": 4 << 20, "mode": 1},
        ),
    ],
)
def test_settings_reach_cupti(tape, options, expected):
    result = recorded(tape, "init;" + work("a"), *options, env=giving(tape, *A))
    logged = dict(line.split() for line in calls(tape) if line.islower())
    assert {name: int(value) for name, value in logged.items()} == expected
    assert totals(result) == {"a": 10}


def test_a_filter_keeps_its_reasons_and_says_so(tape):
    result = recorded(tape, "init;" + work("a"), "--pc-stalls=wait,drain", env=giving(tape, *A))
    assert samples(result) == {"a": {"wait": 3}} and "shares are of those" in result["notes"][0]


@pytest.mark.parametrize(
    ("option", "said"),
    [
        *((f"--pc-period={bad}", "2^5 to 2^31") for bad in ["16", "2^4", "2^32", "1000", "-1", ""]),
        ("--pc-stalls=wait,barier", "'barier' is no stall reason; these are: barrier,"),
        ("--pc-stalls=", "is no stall reason"),
        ("--pc-mode=fast", "neither continuous nor serialized"),
        ("--pc-when=never", "always, regions or rules"),
        ("--pc-buffer=1K", "1M to 4G"),
    ],
)
def test_a_bad_option_is_refused_before_the_job_starts(tape, option, said):
    assert said in gputape("run", "-o", tape, option, "true", status=2).stderr
    assert not tape.exists()


@pytest.mark.parametrize(
    ("error", "cure"),
    [
        ("Enable=35", "NVreg_RestrictProfilingToAdminUsers=0"),
        ("Start=26", "counters are busy: leave out --counters"),
        ("GetNumStallReasons=27", "cannot be sampled"),
        ("Configure=8", "lower --pc-buffer"),
        ("GetData=999", "gputape doctor"),
    ],
)
def test_a_refusal_costs_only_the_samples(tape, error, cure):
    env = giving(tape, STANDIN_SAMPLING_ERROR=error)
    job, result = run(tape, "init; region r;" + work("a", 5) + "region_end", ON, env=env)
    (note,) = result["notes"]
    assert cure in note and cure in job.stdout and result["pc_samples"] is None
    assert kernel_counts(result) == {"a": 5} and calls(tape).count("Enable 0") == 1


@pytest.mark.parametrize(("version", "expected"), [("21", {}), ("22", {"a": 50})])
def test_a_cupti_with_shorter_records_is_not_asked_for_samples(tape, version, expected):
    env = giving(tape, *A, STANDIN_CUPTI_VERSION=version)
    result = recorded(tape, "init;" + work("a", 5), ON, env=env)
    assert totals(result) == expected and kernel_counts(result) == {"a": 5}
    assert any("older than CUDA 12.4" in note for note in result["notes"]) == (not expected)


def test_what_the_hardware_loses_is_counted(tape):
    env = giving(tape, *A, ("a", 0, "dropped", 4), ("b", 0, "overflow", 1))
    script = "init; region r;" + work("a", 3) + "region_end;" + work("b")
    job, result = run(tape, script, ON, env=env)
    assert losses(result) == {"PC samples": 12, "buffers of PC samples": 1}
    assert "30 samples, 12 dropped" in job.stdout and "raise --pc-buffer" in result["notes"][0]


def test_after_an_overflow_sampling_goes_on_with_a_larger_buffer(tape):
    script = f"init; region r; {work('b')} region_end; region r; {work('a')} region_end"
    job, result = run(tape, script, ON, env=giving(tape, *A, ("b", 0, "overflow", 1)))
    lost, whole = job.stdout.splitlines()
    assert "its totals are unknown" in lost and whole.startswith("10 samples")
    assert [line for line in calls(tape) if "buffer" in line] == [
        f"buffer {size << 20}" for size in (8, 16)
    ]
    assert totals(result) == {"a": 10}


def test_the_buffer_grows_only_with_an_overflow(tape):
    ranges = [f"profile 1; region r; {work(name)} region_end; profile 0;" for name in "baaa"]
    env = giving(tape, *A, ("b", 0, "overflow", 1))
    recorded(tape, "init;" + "sync;".join(ranges), ON, "--capture-range", env=env)
    sizes = [int(line.split()[1]) >> 20 for line in calls(tape) if "buffer" in line]
    assert sizes == [8, 16, 16, 16]


def test_a_sampler_that_gives_nothing_is_pointed_out(tape):
    (note,) = recorded(tape, "init;" + work("a"), ON, env=giving(tape))["notes"]
    assert "gave no samples" in note


def test_regions_nest_and_wait_for_their_work(tape):
    script = "init; kernel a 10; region outer; kernel a 20000; region inner; kernel b 20000;"
    script += "region_end; kernel a 10; region_end;" + work("b")
    job, result = run(tape, script, "--pc-when=regions", env=giving(tape, *A, *B))
    assert job.stdout.splitlines() == [
        "5 samples, 0 dropped, long_scoreboard 5",
        "25 samples, 0 dropped, barrier 14, wait 6, long_scoreboard 5",
    ]
    assert totals(result) == {"a": 20, "b": 5}
    regions = result["pc_samples"]["regions"]
    assert [(region["name"], region["samples"]) for region in regions] == [
        ("outer", 20),
        ("inner", 5),
    ]
    assert by("name", result["scopes"]).keys() == {"outer", "inner"}


def test_a_region_leaves_out_what_was_launched_before_it(tape):
    script = "region first; init; kernel a 20000; region r; kernel b 10; region_end; region_end"
    job, _ = run(tape, script, ON, env=giving(tape, *A, *B))
    assert [line.split()[0] for line in job.stdout.splitlines()] == ["5", "15"]


def test_a_region_holds_what_other_threads_launch(tape):
    script = "init; region r;" + thread("worker", work("a")) + "join; region_end"
    job, _ = run(tape, script, "--pc-when=regions", env=giving(tape, *A))
    assert job.stdout.startswith("10 samples")


def test_a_region_cannot_begin_in_a_capture_nor_end_unbegun(tape):
    script = "init; stream 1;" + work("a") + graph_of("region r; kernel a 1") + "region_end"
    job, _ = run(tape, script, ON, env=giving(tape, *A))
    assert "being captured" in job.stdout and "not open" in job.stdout


def test_it_follows_the_capture_range(tape):
    captured = "profile 1;" + work("b", 3) + "profile 0;"
    script = "init;" + work("a") + captured + captured + work("a") + captured + work("a")
    result = recorded(tape, script, ON, "--capture-range", env=giving(tape, *A, *B))
    assert (totals(result), kernel_counts(result), result["notes"]) == ({"b": 45}, {"b": 9}, [])


def test_tracing_resumes_inside_a_region(tape):
    script = f"init; profile 1; region r; {work('a')} profile 0; profile 1; {work('b')} region_end"
    job, result = run(tape, script, ON, "--capture-range", env=giving(tape, *A, *B))
    assert kernel_counts(result) == {"a": 1, "b": 1} and job.stdout.startswith("15 samples")


def test_a_region_outside_the_capture_range_has_no_totals(tape):
    script = f"init; region r; {work('a')} region_end"
    job, result = run(tape, script, ON, "--capture-range", env=giving(tape, *A))
    assert "its totals are unknown" in job.stdout and losses(result) == {}


def test_a_blocked_thread_holds_up_one_launch_and_all_are_counted(tape):
    blocked = thread("blocked", "device 1; download 8 -1")
    script = f"init; {blocked} pause; region r; {work('a', 200)} region_end"
    env = giving(tape, *A, STANDIN_CUDA_DEVICES="0,1")
    with recording(tape, script, "--pc-when=regions", env=env) as job:
        job.await_pause()
        job.await_report(lambda result: result["in_flight"])
        job.resume()
        result = job.finish()  # half a second for each would outlast the job's alarm
    assert "some launches were not sampled" in job.stdout
    assert losses(result) == {"launches' PC samples": 200}


def test_a_thread_that_was_cancelled_in_a_copy_holds_up_nothing(tape):
    script = "init;" + thread("gone", "cancel; download 8 200000")
    script += f"join; region r; {work('a')} region_end"
    job, _ = run(tape, script, "--pc-when=regions", env=giving(tape, *A))
    assert job.stdout.startswith("10 samples")


def test_regions_cost_another_thread_no_sample(tape):
    busy = thread("busy", "stream 1;" + times(3000, "kernel b 0; spin 20"))
    script = f"init; {busy} {times(40, 'region r; region_end')} join; sync_device"
    result = recorded(tape, script, ON, env=giving(tape, *B))
    assert totals(result)["b"] == 5 * (3000 - losses(result).get("launches' PC samples", 0))


@pytest.mark.parametrize(("option", "expected"), [("", {}), ("pc-sampling", {"b": 10})])
def test_a_sampler_that_a_recording_left_open_is_closed_by_the_next(tmp_path, option, expected):
    one, two = tmp_path / "one", tmp_path / "two"
    script = f"record {one} pc-sampling; init; stream 1; {work('a')} {graph_of('shutdown')}"
    script += f"{work('a')} record {two} {option}; {work('b', 2)} shutdown"
    assert run_alone(script, giving(one, *A, *B)) == ""
    result = report(two)
    assert (kernel_counts(result), totals(result), result["notes"]) == ({"b": 2}, expected, [])


def test_no_thread_launches_while_the_sampler_is_switched(tape):
    busy = "".join(thread(f"t{i}", f"stream {i};" + times(3000, "kernel idle 0")) for i in (1, 2))
    toggles = times(20, "profile 1; kernel a 1; profile 0; kernel a 1")
    script = f"init; {busy} {toggles} join; sync_device"
    result = recorded(tape, script, ON, "--capture-range", env=giving(tape, *A))
    assert "Start 0" in calls(tape) and not any("CUPTI_ERROR" in note for note in result["notes"])


def test_the_sampler_is_not_started_behind_a_resident_kernel(tape):
    script = f"init; stream 1; kernel b -1; stream 2; profile 1; {work('a', 3)} profile 0"
    result = recorded(tape, script, ON, "--capture-range", env=giving(tape, *A))
    assert kernel_counts(result) == {"a": 3}
    assert [(loss["what"], loss["count"]) for loss in result["loss"]["dropped"]] == [
        ("launches' PC samples", 3)
    ]


def test_a_turn_under_the_budget_outlasts_the_cost_of_its_start(tape):
    options = (ON, "--budget=5%")
    result = recorded(tape, "init;" + work("a", 3), *options, env=giving(tape, *A))
    assert totals(result) == {"a": 10 * kernel_counts(result)["a"]}


def test_a_budget_leaves_tracing_on_beside_the_sampler(tape):
    script = f"init; {work('a')} {times(40_000, 'kernel idle 0')} region r; {work('a')} region_end"
    result = recorded(tape, script, ON, "--budget=0.0001%", env=giving(tape, *A))
    assert result["budget"] is None and result["pc_samples"]["regions"][0]["samples"] == 10


def test_a_rule_opens_a_window(tape):
    options = ["--pc-when=rules", "--snapshot-if=step>1ms", "--deep-window=1h"]
    script = "init;" + work("a") + scope("step", "sleep 2000") + "pause;" + work("b")
    with recording(tape, script, *options, env=giving(tape, *A, *B)) as job:
        job.await_pause()
        job.await_report(lambda result: result["triggers"])
        job.resume()
        assert totals(job.finish()) == {"b": 5}
    assert "does nothing" not in job.stderr


def test_it_steps_aside_for_another_profiler(tape):
    visit = f"call {GUEST} guest_start; {work('b', 4)} call {GUEST} guest_stop;"
    script = f"init; {work('a')} {visit} await_tracing 1; {work('a')}"
    job, result = run(tape, script, ON, env=giving(tape, *A, *B))
    assert job.stdout == "4 records, 4 callbacks, 0 errors\n" and totals(result) == {"a": 20}
    assert calls(tape).count("Disable 0") == 2


def test_a_new_context_is_sampled_and_a_fork_is_not(tape):
    script = f"init; {work('a')} fork; region r; done; reset; init; {work('a')}"
    assert totals(recorded(tape, script, ON, env=giving(tape, *A))) == {"a": 20}


def test_a_job_ends_in_spite_of_a_stuck_kernel(tape):
    result = recorded(tape, f"init; {work('a')} kernel b -1", ON, env=giving(tape, *A, *B))
    assert totals(result) == {"a": 10}


def test_samples_reach_the_tape_before_a_kill(tape):
    script = f"init; {work('a')} pause"
    with recording(tape, script, ON, env=giving(tape, *A)) as job:
        job.await_pause()
        job.await_report(totals)
        assert totals(job.kill()) == {"a": 10}


def test_only_sampled_binaries_are_kept_also_if_unloaded_at_once(tape, tmp_path):
    for name in "abc":
        (tmp_path / name).write_bytes(random.Random(name).randbytes(10_000))
    use = {name: f"module {tmp_path / name}; kernel {name} 20000; unload;" for name in "abc"}
    script = f"init; {use['a']} {use['c']} {use['a']} module {tmp_path}/b; {work('b')}"
    result = recorded(tape, script, ON, env=giving(tape, *A, *B))
    assert len(list(tape.glob("*.binary"))) == 2 and result["loss"]["dropped"] == []


def test_an_exit_waits_for_the_binary_that_is_being_kept(tape, tmp_path):
    (large := tmp_path / "large").write_bytes(bytes(100 << 20))
    script = f"init; module {large}; kernel a 1; sync; pause"
    with recording(tape, script, ON, env=giving(tape, *A)) as job:
        job.await_pause()
        (session,) = sessions_of(tape)
        deadline = time.monotonic() + 10
        while not [*session.glob("*.1"), *session.glob("*.1.*"), *tape.glob("*.binary")]:
            assert time.monotonic() < deadline
        job.resume()
        job.finish()
    large.unlink()
    assert len(list(tape.glob("*.binary"))) == 1


def test_samples_of_an_unseen_module_keep_their_offsets(tape):
    recorded(tape, "init;" + work("a"), ON, env=giving(tape, *A))
    (listing,) = kernel_json(tape, "a")["disassembly"]
    assert [(one["offset"], one["samples"]) for one in listing["instructions"]] == [(0, 3), (16, 7)]
    assert "loaded before the recording began" in listing["problem"]


def test_the_size_cap_keeps_the_total_and_the_hottest(tape):
    draw = random.Random(1)
    rare = [("a", 16 * i, "wait", draw.randint(1, 1 << 30)) for i in range(1, 50_000)]
    script = "init;" + times(6, "region r; kernel a 1; region_end")  # all of it fits the rings
    env = giving(tape, *rare, ("a", 0, "barrier", 1 << 31))
    result = recorded(tape, script, ON, "--max-size=1M", env=env)
    assert result["pc_samples"]["total"] == 6 * (sum(count for *_, count in rare) + (1 << 31))
    assert result["detail"]["summarized"] and result["pc_samples"]["merged"] > 0
    assert samples(result)["a"]["barrier"] == 6 << 31
    assert sum(path.stat().st_size for path in tape.iterdir()) <= 1 << 20


def test_a_period_of_the_report_has_its_own_samples(tape):
    parts = [f"region {name}; kernel {name} 1; region_end; sleep 50000;" for name in "ab"]
    recorded(tape, "init;" + "".join(parts), "--pc-when=regions", env=giving(tape, *A, *B))
    rows = gputape("export", tape, "--format=ndjson", "--only=samples", "-o", "-").stdout
    cut = min(row["start_ns"] for row in map(json.loads, rows.splitlines()) if row["name"] == "b")
    assert totals(report(tape, "--to", f"{cut}ns")) == {"a": 10}
    assert totals(report(tape, "--from", f"{cut}ns")) == {"b": 5}


@needs_package
def test_python_reads_a_region(tmp_path, tape, monkeypatch):
    for name, value in (ENV | giving(tape, *A)).items():
        monkeypatch.setenv(name, value)
    code = f"""
        import ctypes
        job = ctypes.CDLL("{FOLDER}/libcuda.so.1")
        with gputape.pc_region("early") as early:
            pass
        with gputape.record("t", pc_when="regions") as recording:
            with gputape.pc_region("r") as region:
                job.standin_run(b"a")
        print(early.samples, early.error, region, sep="\\n")
    """
    nothing, error, region = run_python(tmp_path, code).splitlines()
    assert nothing == "None" and "nothing samples" in error
    assert "samples=10, dropped=0, stalls={'barrier': 7, 'wait': 3}, error=None" in region
    assert totals(report(tmp_path / "t")) == {"a": 10}
