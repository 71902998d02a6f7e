"""What becomes of the events of torch.profiler's traces."""

import gzip
import json
import random
import subprocess

import pytest
from support import ROOT, by, gputape, report
from traces import (
    BASE,
    PID,
    call,
    events_of,
    imported,
    launched,
    named,
    op,
    span,
    step,
    work,
    write,
)

TORCH = ROOT / ".venv" / "torch" / "bin" / "python"
SHAPE = {"grid": [8, 4, 1], "block": [128, 1, 1], "registers per thread": 32, "shared memory": 512}


@pytest.fixture
def load(tmp_path):
    def load(events, options=(), **header):
        file = write(tmp_path / "trace.json", events, **header)
        return imported(tmp_path, file, options=options)

    return load


def training_step(number):
    at, correlation = number * 10_000, number * 10
    return [
        step(number, at, 9000),
        span("user_annotation", "forward", at + 100, 3000),
        op("aten::mm", at + 200, 1000),
        *launched("gemm", correlation, at + 300, 700, **SHAPE),
        span("user_annotation", "backward", at + 4000, 3000),
        op("autograd::engine::evaluate_function: MmBackward0", at + 4100, 900, tid=5),
        *launched("gemm_grad", correlation + 1, at + 4200, 300, tid=5),
        op("aten::pin_memory", at + 4300, 100, tid=6),
        call("cudaMalloc", correlation + 2, at + 7500, 400),
    ]


def test_work_gets_the_thread_time_and_scopes_of_its_launch(load):
    tape, said = load(training_step(1))
    backward = "ProfilerStep/backward/autograd::engine::evaluate_function: MmBackward0"
    assert events_of(tape, "kernel", "name", "launch_ns", "start_ns", "thread", "scope") == [
        ("gemm", 300, 500, PID, "ProfilerStep/forward/aten::mm"),
        ("gemm_grad", 4200, 4400, 5, backward),
    ]
    shape = ("grid_x", "grid_y", "block_x", "registers", "shared_bytes", "stream")
    assert events_of(tape, "kernel", *shape)[0] == (8, 4, 128, 32, 512, 7)
    paths = {path for (path,) in events_of(tape, "scope", "scope")}
    assert {"aten::pin_memory", "ProfilerStep/cudaMalloc"} <= paths
    assert not any("cudaLaunchKernel" in path for path in paths)
    assert "1 process, 1 step, 2 kernels, 7 scopes" in said


def test_the_order_of_events_does_not_matter(load):
    events = [event for number in range(1, 30) for event in training_step(number)]
    ordered = report(load(events)[0])
    random.Random(1).shuffle(events)
    assert report(load(events)[0]) == ordered
    assert by("name", ordered["kernels"])["gemm"]["total_ns"] == 29 * 700


def test_profiler_steps_are_steps(load):
    tape, _ = load([event for number in (3, 4, 5) for event in training_step(number)])
    assert events_of(tape, "step", "value", "start_ns") == [(3, 9000), (4, 19000), (5, 29000)]
    assert by("path", report(tape)["scopes"])["ProfilerStep"]["count"] == 3


@pytest.mark.parametrize("base", [0, BASE])
def test_times_are_exact_to_the_nanosecond(load, base):
    first = BASE + 123_456_789_012_345 - base
    tape, _ = load([op("a", first, 1), op("b", first + 3, 1001)], baseTimeNanoseconds=base)
    start = report(tape)["start"]
    assert (start["epoch_ns"], start["uptime_ns"]) == (BASE + 123_456_789_012_345, None)
    assert events_of(tape, "scope", "start_ns", "duration_ns") == [(0, 1), (3, 1001)]


def test_copies_memsets_and_waits(load):
    tape, said = load(
        [
            op("aten::item", 1000, 5000),
            call("cudaMemcpyAsync", 1, 1100, 2000),
            work("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 1, 2900, 100, bytes=4),
            call("cudaStreamSynchronize", 2, 3200, 300),
            work("cuda_sync", "Stream Sync", 2, 3210, 280, stream=9),
            call("cudaMemcpyAsync", 3, 7000),
            work("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 3, 7100, 500, bytes=4096),
            call("cudaMemsetAsync", 4, 8000),
            work("gpu_memset", "Memset (Device)", 4, 8100, 20, bytes=64),
            call("cudaStreamWaitEvent", 5, 9000),
            work("cuda_sync", "Stream Wait Event", 5, 9010, 5),
        ]
    )
    assert events_of(tape, "copy", "name", "bytes", "pageable", "scope") == [
        ("device_to_host", 4, 1, "aten::item"),
        ("host_to_device", 4096, 0, None),
    ]
    assert events_of(tape, "memset", "bytes", "launch_ns") == [(64, 7000)]
    assert events_of(tape, "sync", "name", "duration_ns", "stream", "scope") == [
        ("cudaMemcpyAsync", 2000, 7, "aten::item"),
        ("cudaStreamSynchronize", 300, 9, "aten::item"),
    ]
    assert report(tape)["devices"][0]["busy_ns"] == 620
    assert "skipped waits of one stream for another: 1" in said


def test_the_nodes_of_a_graph_share_its_launch(load):
    nodes = [work("kernel", f"node{i}", 9, 2000 + 100 * i, 50) for i in range(3)]
    tape, _ = load([op("replay", 1000, 500), call("cudaGraphLaunch", 9, 1100), *nodes])
    assert events_of(tape, "kernel", "launch_ns", "in_graph", "scope") == [(100, 1, "replay")] * 3


def test_what_the_trace_does_not_know_stays_unknown(load):
    tape, said = load([op("open", 1000, 5000), work("kernel", "early", 77, 2000, 50)])
    columns = ("launch_ns", "thread", "scope", "grid_x", "registers", "host", "rank")
    assert events_of(tape, "kernel", *columns) == [(None,) * len(columns)]
    assert "their launch is not in the trace: 1" in said
    assert any("launch is not in the trace" in note for note in report(tape)["notes"])


def test_impossible_times_are_skipped(load):
    late = 4_000_000_000_000_000
    events = [*launched("good", 1, late), work("kernel", "zero", 2, 0, 10)]
    tape, said = load([*events, op("endless", late, BASE), op("backwards", late, -5)])
    assert report(tape)["duration_ns"] == 300
    assert "without a valid time: 2" in said
    assert "without a valid duration: 1" in said


def test_old_categories_and_rounded_times(load):
    def old(category, name, start, duration, tid="77", **more):
        return span(category, name, BASE + start * 1000, duration * 1000, tid=tid, **more)

    place = {"pid": 0, "tid": "stream 7", "device": 0, "stream": 7}
    tape, _ = load(
        [
            old("Operator", "outer", 0, 10),
            old("Operator", "inner", 5, 6),
            old("Runtime", "cudaLaunchKernel", 6, 1, correlation=1),
            old("Operator", "next", 11, 1),
            old("Kernel", "void at::native::fill<4, float>(int)", 9, 2, correlation=1, **place),
            old("Memcpy", "Memcpy DtoD (Device -> Device)", 12, 1, bytes=8, **place),
            old("Memset", "Memset (Device)", 14, 1, bytes=8, **place),
        ],
        baseTimeNanoseconds=0,
    )
    assert events_of(tape, "kernel", "thread", "scope") == [(77, "outer/inner")]
    found = report(tape)
    assert set(by("path", found["scopes"])) == {"outer", "outer/inner", "next"}
    assert found["kernels"][0]["short_name"] == "fill<4, float>"
    assert found["devices"][0]["busy_ns"] == 4000


def test_rocm_gives_the_size_of_a_copy_with_its_call(load):
    tape, said = load(
        [
            call("hipMemcpyWithStream", 1, 1000, 900, size="2560", stream="0x0"),
            work("gpu_memcpy", "Memcpy HtoD (Host -> Device)", 1, 1200, 500, device=2, stream=0),
            call("hipDeviceSynchronize", 2, 2000),
            work("gpu_memset", "Memset (Device)", 3, 3000, 10, device=2, stream=0),
        ],
        deviceProperties=[{"id": 0, "name": "other"}, {"id": 2, "name": "AMD Instinct MI250"}],
    )
    assert events_of(tape, "copy", "bytes") == [(2560,)]
    assert events_of(tape, "sync", "name") == [("hipMemcpyWithStream",), ("hipDeviceSynchronize",)]
    assert [device["model"] for device in report(tape)["devices"]] == ["AMD Instinct MI250"]
    assert "their size is not in the trace: 1" in said


def test_python_calls_are_kept_on_request(load):
    events = [
        span("python_function", "train.py(9): main", 1000, 900),
        span("python_function", "nn.Module: Linear_0", 1100, 700),
        op("aten::mm", 1200, 100),
    ]
    tape, said = load(events)
    assert events_of(tape, "scope", "scope")[-1] == ("nn.Module: Linear_0/aten::mm",)
    assert "--python-calls keeps them): 1" in said
    tape, _ = load(events, options=["--python-calls"])
    assert events_of(tape, "scope", "scope")[-1] == (
        "train.py(9): main/nn.Module: Linear_0/aten::mm",
    )


def test_memory_names_and_the_profilers_own_rows(load):
    totals = {"Device Id": 1, "Total Allocated": 4096, "Total Reserved": 8192}
    tape, _ = load(
        [
            op("a", 1000, 500),
            span("cpu_instant_event", "[memory]", 1100, 0, **totals) | {"ph": "i"},
            span("Trace", "PyTorch Profiler (0)", 900, 900, pid="Spans", tid="PyTorch Profiler"),
            span("overhead", "Lazy Function Loading", 1200, 9, pid=-1),
            {"ph": "i", "name": "Record Window End", "pid": "", "tid": "", "ts": 1900},
            named("process", "python3"),
            named("process", "python3", pid=0),
            named("thread", "main", tid=PID),
        ],
        host_name="node7",
    )
    found = report(tape)
    assert [(p["pid"], p["host"], p["command"]) for p in found["processes"]] == [
        (PID, "node7", "python3")
    ]
    assert events_of(tape, "scope", "thread_name") == [("main",)]
    assert sorted(events_of(tape, "counter", "name", "value")) == [
        ("bytes allocated on GPU 1", 4096),
        ("bytes reserved on GPU 1", 8192),
    ]
    assert not found["marks"]


TORCH_JOB = """
import sys, torch
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU())
with torch.profiler.profile(
    schedule=torch.profiler.schedule(wait=0, warmup=1, active=3, repeat=2),
    on_trace_ready=torch.profiler.tensorboard_trace_handler(sys.argv[1], use_gzip=True),
    record_shapes=True, profile_memory=True, with_stack=True,
) as profiler:
    for _ in range(8):
        with torch.profiler.record_function("forward"):
            loss = model(torch.ones(4, 8)).sum()
        loss.backward()
        profiler.step()
"""


@pytest.mark.skipif(not TORCH.exists(), reason="needs PyTorch: scripts/setup test")
def test_two_windows_of_the_real_profiler(tmp_path):
    subprocess.run([TORCH, "-c", TORCH_JOB, tmp_path / "log"], check=True, capture_output=True)
    tape, _ = imported(tmp_path, tmp_path / "log")
    found = report(tape)
    assert len(found["processes"]) == 1
    assert [number for (number,) in events_of(tape, "step", "value")] == [1, 2, 3, 5, 6, 7]
    assert [gap["count"] for gap in found["gaps"]] == [1]
    durations = [
        event["dur"]
        for file in (tmp_path / "log").iterdir()
        for event in json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
        if event.get("name") == "aten::addmm"
    ]
    (addmm,) = (scope for scope in found["scopes"] if scope["name"] == "aten::addmm")
    assert addmm["path"].startswith("ProfilerStep/forward/nn.Module: Sequential_0/")
    assert (addmm["count"], addmm["total_ns"]) == (6, round(sum(durations) * 1000))
    assert "aten::addmm" in gputape("report", tape, "--top", "200").stdout
