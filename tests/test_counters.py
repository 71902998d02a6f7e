"""--counters, on the stand-in GPU; and its metrics' names, on NVIDIA's real library."""

import fcntl
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from standin_cuda.driving import ENV, FOLDER, NEEDS_STANDIN, recording
from support import BUILD, by, gputape, report, wait_until

pytestmark = NEEDS_STANDIN

WAITING = "init; kernel first 10; sync; pause;"
STREAMING = {"STANDIN_METRICS": "dram=91.5,sm__cycles_active=99,tensor=0"}
CUPTIS = [
    *Path("/usr/local/cuda").glob("**/libcupti.so.13"),
    *Path(sys.prefix).glob("lib/*/site-packages/nvidia/*/lib/libcupti.so.13"),
]


def readings(result, name="dram_bandwidth_use"):
    return [metric for metric in result["metrics"] if metric["name"] == name]


def notes(result):
    return [note for note in result["notes"] if "counters" in note]


def record_until(tape, condition, *options, env=None, script=WAITING):
    with recording(tape, script, "--counters", *options, env=env) as job:
        job.await_pause()
        job.await_report(condition)
        job.resume()
        result = job.finish()
    assert by("name", result["kernels"])["first"]["count"] == 1
    return result


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def worker_of(lock):
    return int(wait_until(lambda: lock.exists() and lock.read_text().split())[0])


@pytest.mark.parametrize("chip", ["", "ga100"])
def test_samples_meet_their_kernel_and_scope(tmp_path, chip):
    tape = tmp_path / "tape"
    script = WAITING + "push step; kernel stream 200000; kernel tiny 5; sync; pop; pause"
    with recording(tape, script, "--counters", env=STREAMING | {"STANDIN_PROFILER": chip}) as job:
        job.await_pause()
        job.await_report(readings)
        job.resume()
        job.await_pause()
        job.await_report(lambda now: any(k["samples"] > 395 for k in now["bounds"]["kernels"]))
        job.resume()
        result = job.finish()
    kernels = by("name", result["bounds"]["kernels"])
    assert result["bounds"]["period_ns"] == 500_000
    assert kernels["stream"]["verdict"] == "memory_bound"
    assert kernels["stream"]["samples"] <= 400
    assert kernels["stream"]["percent"] == {
        "sm_active": 99,
        "sm_issue": 20,
        "tensor_active": 0,
        "dram_bandwidth_use": 91.5,
    }
    assert (kernels["tiny"]["verdict"], kernels["tiny"]["why_none"]) == (None, "too_short")
    assert by("path", result["bounds"]["scopes"])["step"]["verdict"] == "memory_bound"
    assert report(tape, "--kernel", "stream")["bound"]["verdict"] == "memory_bound"
    assert "Memory-bound" in gputape("report", tape, "--kernel", "stream").stdout
    assert not result["loss"]["dropped_events"]
    assert "dram_bandwidth_use" in gputape("export", tape, "--format", "ndjson", "-o", "-").stdout


def test_cupti_12_6_takes_the_shorter_configuration(tmp_path):
    env = {"STANDIN_CUPTI_VERSION": "24"}
    result = record_until(tmp_path / "tape", lambda now: readings(now) or notes(now), env=env)
    assert not notes(result)


@pytest.mark.parametrize(
    ("issue", "verdict"), [(90, ("compute_bound", None)), (5, (None, "no_dram_counter"))]
)
def test_a_chip_without_counters_for_dram_gives_the_rest(tmp_path, issue, verdict):
    env = {"STANDIN_PROFILER": "gb10b", "STANDIN_METRICS": f"inst_executed={issue}"}
    script = WAITING + "kernel long 50000; sync; pause"

    def bound(result):
        found = by("name", result["bounds"]["kernels"]).get("long", {})
        return found.get("verdict"), found.get("why_none")

    with recording(tmp_path / "tape", script, "--counters", env=env) as job:
        job.await_pause()
        job.await_report(lambda now: readings(now, "sm_issue"))
        job.resume()
        job.await_pause()
        result = job.await_report(lambda now: bound(now) == verdict)
        job.resume()
        job.finish()
    assert not readings(result)
    assert by("name", result["bounds"]["kernels"])["long"]["percent"]["dram_bandwidth_use"] is None


def test_only_the_gpus_of_the_job_are_sampled(tmp_path):
    script = "device 1; kernel first 10; sync; pause"
    env = {"STANDIN_CUDA_DEVICES": "0,1"}
    result = record_until(tmp_path / "tape", readings, env=env, script=script)
    (used,) = (device["uuid"] for device in result["devices"] if device["busy_ns"])
    assert [metric["device"] for metric in readings(result)] == [used]


def test_dropped_samples_are_counted(tmp_path):
    env = {"STANDIN_PROFILER": "overflow"}
    result = record_until(tmp_path / "tape", lambda now: now["loss"]["dropped"], env=env)
    (loss,) = result["loss"]["dropped"]
    assert (loss["what"], loss["count"]) == ("samples of hardware counters", 7)


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("denied", "NVreg_RestrictProfilingToAdminUsers=0"),
        ("turing", "TU104 lacks"),
        ("crash", "crashed or hung"),
    ],
)
def test_a_failure_costs_only_the_counters(tmp_path, trouble, words):
    (note,) = notes(record_until(tmp_path / "tape", notes, env={"STANDIN_PROFILER": trouble}))
    assert words in note


@pytest.mark.parametrize(
    ("trouble", "words"), [("start", "before they were set"), ("stop", "in time")]
)
def test_a_hang_in_the_library_holds_nothing_up(tmp_path, trouble, words):
    lock = tmp_path / "lock"
    env = {"STANDIN_PROFILER": f"hang_at_{trouble}", "STANDIN_COUNTERS_LOCK": str(lock)}

    def is_under_way(now):
        return worker_of(lock) and now["kernels"] and (trouble == "start" or readings(now))

    (note,) = notes(record_until(tmp_path / "tape", is_under_way, env=env))
    assert words in note
    wait_until(lambda: has_ended(worker_of(lock)))


def test_busy_counters_are_taken_once_they_are_free(tmp_path):
    lock = tmp_path / "lock"
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        env = {"STANDIN_COUNTERS_LOCK": str(lock)}
        assert "dcgmi profile --pause" in gputape("doctor", env=ENV | env).stdout

        def frees_them(now):
            if notes(now):
                fcntl.flock(held, fcntl.LOCK_UN)
            return readings(now)

        result = record_until(tmp_path / "tape", frees_them, env=env)
    assert "dcgmi profile --pause" in notes(result)[0]
    assert "sampling starts on every GPU" in gputape("doctor", env=ENV | env).stdout


def test_ranks_on_one_gpu_share_one_sampler(tmp_path):
    tape, lock = tmp_path / "tape", tmp_path / "lock"

    def rank(number):
        env = {"RANK": str(number), "WORLD_SIZE": "2", "STANDIN_COUNTERS_LOCK": str(lock)}
        return recording(tape, WAITING, "--counters", "--job", "j", env=env)

    with rank(0) as first:
        first.await_pause()
        first.await_report(readings)
        with rank(1) as second:
            second.await_pause()
            result = second.await_report(lambda now: [k["count"] for k in now["kernels"]] == [2])
            assert len(lock.read_text().split()) == 1
            assert not notes(result)
            first.resume()
            first.finish()
            wait_until(lambda: len(lock.read_text().split()) == 2)
            second.resume()
            second.finish()


def test_a_worker_ends_with_its_recorder_and_the_next_one_goes_on(tmp_path):
    lock = tmp_path / "lock"
    env = {"STANDIN_COUNTERS_LOCK": str(lock)}
    with recording(tmp_path / "tape", WAITING, "--counters", env=env) as job:
        job.await_pause()
        job.await_report(readings)
        os.kill(job.recorder(), signal.SIGKILL)
        wait_until(lambda: has_ended(worker_of(lock)))
        wait_until(lambda: len(lock.read_text().split()) == 2)
        job.resume()
        job.finish()


def test_pc_sampling_has_the_hardware_and_a_note_says_so(tmp_path):
    result = record_until(tmp_path / "tape", notes, "--pc-sampling")
    assert "record twice" in notes(result)[0]
    assert result["bounds"] is None


@pytest.mark.parametrize("period", ["10us", "1s", "soon"])
def test_a_period_out_of_range_is_bad_usage(period):
    done = gputape("run", "--counters-period", period, "--", "true", status=2)
    assert "--counters-period" in done.stderr


def plan(chip):
    command = [FOLDER / "plan_metrics", CUPTIS[0], chip]
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


@pytest.mark.skipif(not CUPTIS, reason="NVIDIA's libcupti is not installed")
def test_the_real_library_knows_the_metrics_and_samples_them_in_one_pass():
    if b"libasan" in (BUILD / "libgputape.so").read_bytes():
        pytest.skip("libcupti opens its parts with RTLD_DEEPBIND, which ASan forbids")
    for chip in ("GA100", "GA102", "AD102", "GH100", "GB100", "GB202", "GB10B", "GB20B"):
        sampled, replayed = map(int, plan(chip).split())
        assert sampled == 1 and replayed >= 1, chip
    assert "TU104 lacks" in plan("TU104")
    assert "does not know the GPU" in plan("GZ999")
