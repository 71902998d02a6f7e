"""The ROCm backend on a stand-in runtime: its logic, not that it works on AMD hardware."""

import csv
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from gpu.recording import assert_complete, findings, kernel_counts
from running import execute, unshare
from standin_cuda.driving import US, gap_counts, gpu_times, hangs, scope, thread, times
from standin_rocm.jobs import (
    ENV,
    FOLDER,
    GUEST,
    JOB,
    MI300,
    NEEDS_STANDIN,
    recorded,
    recording,
    run,
)
from support import BUILD, GPUTAPE, by, gputape, report, wait_until

pytestmark = NEEDS_STANDIN
NEEDS_SMI = pytest.mark.skipif(
    not list(FOLDER.glob("lib/libamd_smi.so*")), reason="built without AMD SMI"
)
WITHOUT_DRIVER = pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this machine has AMD GPUs")
RADEON = f"GPU-0000:c3:00.0-{socket.gethostname()[:24]}"  # HIP's device 0, which has no unique id
EAGER = ("--hang-timeout", "200ms")
MIB = 1 << 20


def events(tape, kind):
    path = tape.with_suffix(".csv")
    gputape("export", tape, "--format", "csv", "-o", path)
    with path.open() as file:
        return [row for row in csv.DictReader(file) if row["kind"] == kind]


def streams(tape):
    return {row["name"]: (row["device"], row["stream"]) for row in events(tape, "kernel")}


def test_a_dispatch_has_the_figures_of_a_cuda_kernel(tape):
    result = recorded(tape, times(3, "launch _Z4gemmPf 100") + "sync")
    assert_complete(result)
    (kernel,) = result["kernels"]
    assert (kernel["name"], kernel["count"], kernel["total_ns"]) == ("gemm(float*)", 3, 300 * US)
    assert (kernel["grid"], kernel["block"], kernel["registers"]) == ([4, 3, 1], [256, 2, 1], 48)
    assert (kernel["static_shared"], kernel["dynamic_shared"]) == (1024, 512)
    assert kernel["local_per_thread"] == 32
    assert [(row["call"], row["count"]) for row in result["syncs"]] == [("hipStreamSynchronize", 1)]


def test_work_lies_on_the_hosts_clock(tape):
    recorded(tape, scope("step", "spin 20000; launch k 1000; sync; spin 20000"))
    (step,), (kernel,) = events(tape, "scope"), events(tape, "kernel")
    starts = [int(row["start_ns"]) for row in (step, kernel)]
    ends = [int(row["start_ns"]) + int(row["duration_ns"]) for row in (kernel, step)]
    assert starts + ends == sorted(starts + ends)


def test_work_belongs_to_the_roctx_range_it_was_launched_in(tape):
    step = scope("forward", "launch f 30; graph g 4") + scope("backward", "ex b 50; memset")
    result = recorded(tape, "start epoch;" + times(5, scope("step", step)) + "stop; mark end")
    assert_complete(result)
    each = {"epoch": None, "step": 610, "step/forward": 350, "step/backward": 260}
    assert gpu_times(result) == {path: us and us * US for path, us in each.items()}
    assert by("name", result["kernels"])["g"]["in_graph"] == 20
    assert [mark["name"] for mark in result["marks"]] == ["end"]


def test_a_captured_launch_is_no_work(tape):
    result = recorded(tape, "captured never; launch k 1; sync")
    assert_complete(result)
    assert [kernel["name"] for kernel in result["kernels"]] == ["k"]


def test_streams_and_devices_are_told_apart(tape):
    script = "launch default 1; stream 1; launch a 1; ex also_a 1; stream 5; launch same_queue 1;"
    script += "destroy; launch reborn 1; own mine 1; raw bare 1;" + thread("t", "own theirs 1")
    script += "join; stream 0; device 1; launch whole 1; device 2; launch partition 1"
    assert_complete(recorded(tape, script))
    found = streams(tape)
    assert found.pop("also_a") == found["a"]
    assert len(set(found.values())) == len(found) == 9
    assert [found[name] for name in ("default", "whole", "partition")] == [
        (RADEON, "0"),
        (MI300, "0"),
        (f"{MI300}.1", "0"),
    ]


def test_a_device_can_be_named_before_its_first_work(tape):
    result = recorded(tape, "device 1; name_device big; launch k 1; device 0; launch k 1")
    labels = {row["uuid"]: row["label"] for row in result["devices"] if row["busy_ns"]}
    assert labels == {MI300: "big", RADEON: None}


def test_copies(tape):
    script = f"upload pinned {4 * MIB}; upload pageable {2 * MIB + 1024}; download freed 2048;"
    result = recorded(tape, script + "fetch pinned 1024; peer 4096; syncall")
    assert_complete(result)
    assert {
        (row["direction"], row["pageable"]): (row["count"], row["bytes"], row["total_ns"])
        for row in result["transfers"]
    } == {
        ("host_to_device", False): (1, 4 * MIB, 409_600),
        ("host_to_device", True): (3, 2 * MIB + 1024, 204_900),
        ("device_to_host", True): (1, 2048, 200),
        ("device_to_host", False): (1, 1024, 100),
        ("peer_to_peer", False): (1, 4096, 400),
    }
    waits = {row["call"]: row["count"] for row in result["syncs"]}
    assert waits == {"hipMemcpyWithStream": 1, "hipDeviceSynchronize": 1}


def test_threads_lose_nothing(tape):
    work = "".join(
        thread(f"t{n}", f"stream {n};" + scope(f"t{n}", times(5000, f"launch k{n} 1")))
        for n in range(4)
    )
    result = recorded(tape, work + "join")
    assert_complete(result)
    assert kernel_counts(result) == {f"k{n}": 5000 for n in range(4)}
    assert gpu_times(result) == {f"t{n}": 5000 * US for n in range(4)}


def known_unfinished(result):
    """Known only just after the probe has looked, so a stall before a kill makes it unknown."""
    return {row["name"] for row in result["in_flight"] if row["certainty"] == "unfinished"}


@pytest.mark.parametrize(
    ("rest", "call"),
    [
        ("sync", "hipStreamSynchronize"),
        ("fetch pageable 4", "hipMemcpyWithStream"),
        ("graph g 3; stream 5; launch same_queue 1; syncall", "hipDeviceSynchronize"),
    ],
)
def test_the_stuck_kernel_is_named(tape, rest, call):
    script = "stream 1; launch before 1;" + scope("step", "hang stuck; launch behind 1")
    with recording(tape, f"{script} pause; {rest}", *EAGER) as job:
        job.pass_pause()
        job.await_report(lambda result: any(hang["call"] for hang in hangs(result)))
        job.await_report(lambda result: {"stuck", "behind"} <= known_unfinished(result))
        time.sleep(0.15)  # for a second, false hang to show
        result = job.kill()
    (hang,) = hangs(result)
    assert (hang["name"], hang["scope"], hang["call"]) == ("stuck", "step", call)
    assert {"stuck", "behind"} <= {row["name"] for row in result["in_flight"]}
    assert kernel_counts(result)["before"] == 1


def test_a_slow_kernel_keeps_its_timing(tape):
    with recording(tape, "hang slow; pause; release; sync", *EAGER) as job:
        job.await_pause()
        wait_until(lambda: "slow on stream" in job.stderr)
        job.resume()
        assert kernel_counts(job.finish()) == {"slow": 1}


def test_work_that_the_sdk_never_tells_of_is_untimed_and_hides_no_hang(tape):
    with recording(tape, "lose silent; launch k 1; sync; hang stuck; pause", *EAGER) as job:
        job.await_pause()
        job.await_report(lambda result: [hang["name"] for hang in hangs(result)] == ["stuck"])
        assert by("name", job.kill()["kernels"])["silent"]["untimed"] == 1


def test_an_abort_keeps_all_that_had_finished(tape):
    script = times(100, "launch k 1") + "sync;" + scope("last", "hang victim; abort")
    result = recorded(tape, script, status=-signal.SIGABRT)
    assert kernel_counts(result) == {"k": 100}
    assert [(row["name"], row["scope"]) for row in result["in_flight"]] == [("victim", "last")]


def test_a_fault_is_named(tape):
    result = recorded(tape, scope("step", "lose bad; fault"))
    (fault,) = findings(result, "fault")
    assert "hipErrorIllegalAddress" in fault["text"] and "bad" in str(fault)


def test_the_capture_range_follows_roctx(tape):
    script = "launch early 1; resume; launch inside 2000; graph g 3; suspend; launch late 1"
    result = recorded(tape, script, "--capture-range")
    assert_complete(result)
    assert kernel_counts(result) == {"inside": 1, "g": 3}
    assert gap_counts(result) == {"paused": 2}


def test_budget_mode_counts_what_it_did_not_trace(tape):
    burst = times(20_000, "launch k 0; graph g 2")
    with recording(tape, f"{burst} pause; {burst}", "--budget", "0.01%") as job:
        job.await_pause()
        job.await_report(lambda result: "budget" in gap_counts(result))
        job.resume()
        result = job.finish()
    assert_complete(result)
    counts = kernel_counts(result)
    assert counts["g"] % 2 == 0 and counts["k"] <= 20_000
    rested = by("reason", result["gaps"])["budget"]["kernels"]
    assert counts["k"] + counts["g"] + rested == 120_000


def test_forks_before_and_after_rocm_has_started(tape):
    before = "mark sdk_starts; fork; launch child 1; done; launch parent 1; sync;"
    with recording(tape, f"{before} pause; fork; mark late; done; launch parent 1") as job:
        job.await_pause()
        job.await_report(lambda result: "parent" in kernel_counts(result))
        job.resume()
        result = job.finish()
    assert_complete(result)
    assert kernel_counts(result) == {"child": 1, "parent": 2}
    assert {mark["name"] for mark in result["marks"]} == {"sdk_starts", "late"}


@pytest.mark.parametrize("preloaded", [False, True], ids=["like_pytorch", "like_rocprofv3"])
def test_another_tool_sees_every_kernel_too(tape, preloaded):
    if preloaded and b"libasan" in GUEST.read_bytes():
        pytest.skip("a library with ASan cannot be preloaded into gputape itself")
    script = ("" if preloaded else f"open {GUEST};") + times(7, "launch k 1")
    job, result = run(tape, script, env={"LD_PRELOAD": str(GUEST)} if preloaded else {})
    assert kernel_counts(result) == {"k": 7}
    assert "the guest saw 7 kernels" in job.stdout


def test_a_rocm_without_the_sdk_runs_on(tape, tmp_path):
    shutil.copy(FOLDER / "lib/libstandin_hip.so", tmp_path)
    job, result = run(tape, "launch k 1; sync", env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert result["kernels"] == []
    assert f"no librocprofiler-sdk.so.1 beside {tmp_path}" in job.stderr


def test_an_sdk_of_another_version_is_left_alone(tape):
    job, result = run(tape, "launch k 1; sync", env={"STANDIN_SDK_VERSION": "600"})
    assert result["kernels"] == [] and "needs version 1" in job.stderr


@pytest.mark.parametrize(
    ("backend", "rocm_path", "traced"),
    [
        ("none", FOLDER, False),
        ("cuda", FOLDER, False),
        ("rocm", "/nonexistent", True),
        pytest.param("auto", "/nonexistent", False, marks=WITHOUT_DRIVER),
    ],
)
def test_the_backend_can_be_chosen(tape, backend, rocm_path, traced):
    result = recorded(tape, "launch k 1", "--backend", backend, env={"ROCM_PATH": str(rocm_path)})
    assert kernel_counts(result) == ({"k": 1} if traced else {})


@pytest.mark.parametrize(
    ("devices", "backend", "preloaded"),
    [("kfd", "auto", True), ("kfd nvidiactl", "auto", False), ("kfd nvidiactl", "rocm", True)],
)
def test_beside_nvidias_driver_only_the_option_changes_the_job(tape, devices, backend, preloaded):
    script = f'mount -t tmpfs tmpfs /dev && (cd /dev && touch null {devices}) && exec "$@"'
    command = [GPUTAPE, "run", "-o", tape, "--sample", "off", "--backend", backend, "env"]
    done = execute([*unshare("--mount"), "sh", "-c", script, "sh", *command], env=os.environ | ENV)
    assert (done.returncode, "libgputape-rocm" in done.stdout) == (0, preloaded)
    assert ("only CUDA is recorded" in done.stderr) != preloaded


def test_a_program_records_itself_twice(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    script = f"init {first}; launch a 1; shutdown; launch between 1; init {second}; launch b 1;"
    subprocess.run([JOB, script + "shutdown"], env=os.environ | ENV, check=True, timeout=60)
    for tape, name in [(first, "a"), (second, "b")]:
        assert kernel_counts(report(tape)) == {name: 1}
        assert streams(tape)[name] == (RADEON, "0")
        assert len(list(tape.glob("*.binary"))) == 1


def test_a_program_that_starts_too_late_is_told(tape):
    script = f"open {GUEST}; init {tape}; launch k 1; shutdown"
    subprocess.run([JOB, script], env=os.environ | ENV, check=True, capture_output=True)
    assert any("ROCm had started before" in note for note in report(tape)["notes"])


def test_the_preloaded_library_needs_only_libc():
    library = BUILD / "libgputape-rocm.so"
    needed = subprocess.check_output(["readelf", "-d", library], text=True)
    names = [line.split("[")[1] for line in needed.splitlines() if "NEEDED" in line]
    assert names and all(name.startswith(("libc.", "libdl.", "ld-")) for name in names)


@NEEDS_SMI
def test_readings_meet_work_on_one_device_and_the_unsupported_are_left_out(tape, tmp_path):
    pid_file = tmp_path / "pid"
    script = "launch k 1; device 1; launch k 1; device 2; launch k 1; pause"
    with recording(tape, script, env={"STANDIN_SMI_PID": str(pid_file)}) as job:
        job.await_pause()
        pid_file.with_suffix(".new").write_text(str(job.pid))
        pid_file.with_suffix(".new").rename(pid_file)
        job.await_report(lambda result: "process_gpu_memory" in str(result["metrics"]))
        job.resume()
        result = job.finish()
    readings = {row["uuid"]: {} for row in result["devices"] if row["busy_ns"]}
    for row in filter(lambda row: row["device"], result["metrics"]):
        readings[row["device"]][row["name"].replace("gpu_", "")] = row["mean"]
    both = {"use": 87, "sm_clock": 2100}
    assert readings[f"{MI300}.1"] == {"memory": 2 << 30, "memory_total": 96 << 30}
    assert readings[MI300] == both | {
        "memory_bandwidth_use": 40,
        "temperature": 71,
        "power": 650,
        "memory_clock": 1300,
        "memory": 1 << 30,
        "memory_total": 96 << 30,
    }
    readings[RADEON].pop("throttle", None)
    assert readings[RADEON] == both | {
        "temperature": 55,
        "power": 290,
        "memory": 3 << 30,
        "memory_total": 24 << 30,
        "process_memory": 1 << 29,
    }
    assert [(row["device"], row["reason"]) for row in result["throttling"]] == [(RADEON, "thermal")]


@NEEDS_SMI
def test_doctor():
    said = gputape("doctor", env=ENV).stdout
    assert "not yet run on AMD hardware" in said
    assert f"{FOLDER}/lib/librocprofiler-sdk.so.1" in said
    assert f"{MI300} Stand-in Instinct; it does not report throttling" in said
    driver_not_loaded = {"STANDIN_SMI_INIT": "34"}
    assert "modprobe amdgpu" in gputape("doctor", env=ENV | driver_not_loaded).stdout
