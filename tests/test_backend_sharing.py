"""Without CUPTI the rest is recorded. Another user of CUPTI gets all that it would get alone."""

import shutil

import pytest
from gpu.recording import assert_complete, kernel_counts, troubles
from standin_cuda.driving import (
    FOLDER,
    GUEST,
    NEEDS_STANDIN,
    gap_counts,
    hangs,
    launch_counts,
    run,
    run_alone,
    scope,
    thread,
    times,
)
from support import by, report

pytestmark = NEEDS_STANDIN


def work(name, count):
    return times(count, f"kernel {name} 1") + "sync;"


def visit(count, guest=GUEST):
    return f"call {guest} guest_start; {work('theirs', count)} call {guest} guest_stop;"


def served(*counts):
    return "".join(f"{count} records, {count} callbacks, 0 errors\n" for count in counts)


def traced_counts(result):
    return {row["name"]: row["traced_count"] for row in result["kernels"] if row["traced_count"]}


def test_with_an_old_driver_one_line_says_why(tape):
    env = {"STANDIN_CUDA_VERSION": "11080"}
    job, result = run(tape, "init;" + scope("step", work("k", 3)), env=env)
    (note,) = result["notes"]
    assert "upgrade it to 525 or newer" in note and job.stderr.count(note) == 1
    step = by("name", result["scopes"])["step"]
    assert (step["count"], step["gpu_ns"], result["kernels"]) == (1, None, [])


def test_without_cupti_samples_give_the_times(tape):
    script = "init;" + scope("step", times(20, "kernel short 200; kernel long 600; sync"))
    job, result = run(tape, script, env={"GPUTAPE_CUPTI": "/no/libcupti.so"})
    (note,) = result["notes"]
    assert "GPUTAPE_CUPTI is unusable" in note and job.stderr.count(note) == 1
    assert kernel_counts(result) == {"short": 20, "long": 20} and traced_counts(result) == {}
    assert by("name", result["kernels"])["long"]["share"] == pytest.approx(0.75, abs=0.1)


def test_cupti_taken_first_stays_with_its_user(tape):
    script = (
        f"call {GUEST} guest_start; init; {scope('step', work('k', 3))} call {GUEST} guest_stop"
    )
    job, result = run(tape, script)
    assert job.stdout == served(3)
    (note,) = result["notes"]
    assert "another profiler had CUPTI first" in note
    assert (launch_counts(result), traced_counts(result)) == ({"k": 3}, {})


@pytest.mark.parametrize(
    ("binding", "loaded", "own_clock"),
    [
        ("now", "early", True),
        ("now", "late", False),
        ("lazy", "early", False),
        ("dlsym", "late", True),
    ],
)
def test_a_guest_is_served_twice_and_we_resume(tape, binding, loaded, own_clock):
    guest = FOLDER / f"libguest_{binding}.so"
    script = f"load {guest};" * (loaded == "early") + "init;" + work("before", 10)
    script += f"call {guest} guest_use_own_clock;" * own_clock
    script += visit(300, guest) + "await_tracing 1;" + work("between", 20)
    script += visit(40, guest) + "await_tracing 1;" + work("after", 30)
    job, result = run(tape, script)
    assert job.stdout == served(300, 40)
    assert traced_counts(result) == {"before": 10, "between": 20, "after": 30}
    assert launch_counts(result)["theirs"] == 340
    assert gap_counts(result)["profiler"] >= 2 and result["notes"] == []
    assert result["devices"][0]["span_ns"] <= result["duration_ns"]
    assert_complete(result)


def test_a_guest_comes_and_goes_while_other_threads_launch(tape):
    busy = "thread busy; stream 1;" + times(600, work("busy", 5) + "sleep 500") + "done;"
    guest = f"call {GUEST} guest_start; sleep 20000; call {GUEST} guest_stop; await_tracing 1;"
    _, result = run(tape, f"init; {busy} sleep 20000; {guest} join; {work('after', 5)}")
    assert kernel_counts(result)["after"] == 5 and gap_counts(result) == {"profiler": 1}
    assert result["in_flight"] == troubles(result) == []


def test_a_wait_whose_end_was_hidden_by_a_guest_is_no_hang(tape):
    waiter = thread("waiter", "download 4 300000; sleep 1500000")
    script = f"init; {waiter} sleep 50000; call {GUEST} guest_finalize; join"
    _, result = run(tape, script, "--hang-timeout", "1s", "--kill-on-hang")
    assert hangs(result) == []


def test_a_guest_in_a_forked_child_does_not_wait_for_the_parents_thread(tape):
    script = f"init; load {GUEST}; kernel slow 400000; block_flush 1; sleep 150000;"
    job, result = run(
        tape, f"{script} fork; call {GUEST} guest_clean_up; done; block_flush 0; sync"
    )
    assert (job.stdout, kernel_counts(result)) == ("clean\n", {"slow": 1})


def test_a_guest_that_finalizes_cupti_has_it_for_good(tape):
    script = "init;" + work("before", 10) + visit(30) + f"call {GUEST} guest_finalize;"
    job, result = run(tape, f"{script} sleep 300000; {visit(40)} {scope('s', work('after', 5))}")
    assert job.stdout == served(30, 40)
    assert traced_counts(result) == {"before": 10}
    assert launch_counts(result) == {"before": 10, "theirs": 70, "after": 5}
    (note,) = result["notes"]
    assert "took CUPTI for good" in note and gap_counts(result) == {"profiler": 1}
    assert_complete(result)


@pytest.mark.parametrize("early", [True, False], ids=["before_cuInit", "after_cuInit"])
def test_a_profiler_with_its_own_copy_of_cupti_works(tape, tmp_path, early):
    guest = shutil.copy(FOLDER / "libguest_dlsym.so", tmp_path / "libproton.so")
    copy = shutil.copy(FOLDER / "libcupti.so.13", tmp_path / "libcupti.so")
    script = f"load {guest};" * early + "init;" + visit(30, guest)
    job, result = run(tape, script, env={"STANDIN_GUEST_CUPTI": str(copy)})
    assert (job.stdout, launch_counts(result)) == (served(30), {"theirs": 30})
    assert ["loaded another profiler" in note for note in result["notes"]] == [True] * early


def test_a_guest_that_comes_between_windows_keeps_its_state(tape):
    script = f"init; leave_window; sync; {visit(30)} sleep 300000; {work('ours', 500)} {visit(40)}"
    job, result = run(tape, f"{script} tally", env={"GPUTAPE_CYCLE_WINDOWS": "100"})
    assert job.stdout.startswith(served(30, 40) + "1 0 ")
    counts = launch_counts(result)
    assert (counts["theirs"], counts["ours"]) == (70, 500)
    assert 0 < traced_counts(result)["ours"] < 500


@pytest.mark.parametrize(
    ("start", "version"), [("without_callback", "130000"), ("with_second_calls", "130300")]
)
def test_other_ways_to_subscribe_are_served(tape, start, version):
    script = f"init; {work('before', 5)} call {GUEST} guest_start_{start}; {work('theirs', 30)}"
    job, result = run(
        tape, f"{script} call {GUEST} guest_stop", env={"STANDIN_CUPTI_VERSION": version}
    )
    assert job.stdout == "30 records, 0 callbacks, 0 errors\n"
    assert launch_counts(result) == {"before": 5, "theirs": 30}


def test_a_guest_may_call_cupti_from_its_callbacks_while_a_kernel_is_measured(tape):
    script = f"init; call {GUEST} guest_call_cupti_from_callbacks; {work('k', 3)}"
    _, result = run(tape, script, "--measure", "k", "--measure-by", "sass")
    assert launch_counts(result) == {"k": 3}


@pytest.mark.parametrize("first", ["cuInit", "gputape_init"])
def test_a_program_records_itself_twice(tmp_path, first):
    one, two = tmp_path / "one.tape", tmp_path / "two.tape"
    script = f"init; {work('early', 1)}" if first == "cuInit" else ""
    script += f"record {one}; init; record {two}; {scope('a', work('k', 2))} kernel last 9000;"
    script += f"shutdown; {work('between', 3)} record {two}; {scope('b', work('k', 4))} shutdown"
    assert run_alone(script) == f"already recording to {one}\n"
    for result, expected in ((report(one), {"k": 2, "last": 1}), (report(two), {"k": 4})):
        assert kernel_counts(result) == expected and result["scopes"][0]["kernels"] == expected["k"]
        assert [row["uuid"][:4] for row in result["devices"]] == ["GPU-"]
        assert_complete(result)


@pytest.mark.parametrize("script", ["init; record {};", "record {}; init;"])
def test_an_empty_injection_variable_names_no_other_tool(tape, script):
    run_alone(f"{script.format(tape)} {work('k', 2)} shutdown", {"CUDA_INJECTION64_PATH": ""})
    assert kernel_counts(report(tape)) == {"k": 2}
