"""What a trace lacks, contradicts or only hints at."""

import pytest
from support import by, gputape, report
from traces import call, events_of, imported, launched, named, op, span, step, work, write

US, MS, SECOND = 10**3, 10**6, 10**9


@pytest.fixture
def load(tmp_path):
    def load(events, **header):
        return imported(tmp_path, write(tmp_path / "trace.json", events, **header))

    return load


def queued(count=6, length=10 * MS):
    """Launches made at once, and their kernels back to back."""
    calls = [call("cudaLaunchKernel", i + 1, MS + i * 10 * US) for i in range(count)]
    return calls, [
        work("kernel", f"k{i}", i + 1, 2 * MS + i * length, length) for i in range(count)
    ]


def test_launches_without_kernels_are_untimed_and_their_time_is_not_idle(load):
    pairs = [launched("k", i + 1, MS + i * 10 * MS, 10 * MS - US) for i in range(10)]
    events = [event for i, pair in enumerate(pairs) for event in (pair[:1] if 2 <= i < 8 else pair)]
    tape, said = load(events)
    found = report(tape)
    assert sum(kernel["untimed"] for kernel in found["kernels"]) == 6
    assert not found["findings"]
    assert "kernel is not in the trace, so that its time is unknown: 6" in said
    assert "nothing was lost" not in gputape("report", tape).stdout


def test_a_kernel_lost_behind_a_host_that_runs_ahead_is_not_idle_time(load):
    calls, kernels = queued()
    calls[3]["args"]["kernel"] = "named by ROCm"
    found = report(load([*calls, *kernels[:3], *kernels[4:]])[0])
    assert by("name", found["kernels"])["named by ROCm"]["untimed"] == 1
    assert not found["findings"]


@pytest.mark.parametrize("change", [{"dur": -1}, {"dur": 400 * 86400 * SECOND}, {"dur": None}])
@pytest.mark.parametrize("has_launch", [True, False])
def test_work_without_a_valid_time_is_untimed(load, change, has_launch):
    calls, kernels = queued()
    kernels[3] |= change
    found = report(load([*calls[: 6 if has_launch else 3], *kernels])[0])
    assert [(k["name"], k["count"]) for k in found["kernels"] if k["untimed"]] == [("k3", 0)]
    assert not found["findings"]


def test_launches_without_a_correlation_are_counted_against_the_kernels(load):
    launches = [plain(2, "hipLaunchKernel", i * US, 10) for i in (1, 2, 3)]
    rows = [named("process", "CPU HIP API", pid=2), named("process", "GPU0", pid=6)]
    tape, _ = load([*rows, *launches, plain(6, "k", 5 * US, US)])
    assert report(tape)["loss"]["dropped_events"] == 2


def test_a_graph_launch_without_nodes_is_a_loss(load):
    tape, _ = load([*launched("k", 1, MS), call("cudaGraphLaunch", 2, 2 * MS)])
    assert "lost 1 graph launches" in gputape("report", tape).stdout


@pytest.mark.parametrize("sees_the_begin", [True, False])
def test_captured_launches_and_inner_calls_are_no_losses(load, sees_the_begin):
    events = [
        call("cudaStreamBeginCapture", 1, 1000),
        call("cudaLaunchKernel", 2, 2000, tid=5),
        call("cudaStreamEndCapture", 3, 3000),
        call("cudaLaunchHostFunc", 4, 4000),
        *launched("k", 5, 5000),
        span("cuda_driver", "cuLaunchKernel", 5010, 20, correlation=5),
        call("cudaLaunchKernel", 6, 6000),
        span("cuda_driver", "cuLaunchKernel", 6010, 20, correlation=7),
        work("kernel", "k", 7, 6200, 100),
    ]
    tape, _ = load(events[not sees_the_begin :])
    assert [(k["count"], k["untimed"]) for k in report(tape)["kernels"]] == [(2, 0)]


@pytest.mark.parametrize(
    ("wrong", "change", "witness"),
    [
        (2, {"dur": 3 * SECOND}, None),
        (4, {"dur": 40 * MS}, None),
        (5, {"dur": 3 * SECOND}, call("cudaDeviceSynchronize", 9, 2 * MS, 60 * MS + US)),
        (5, {"dur": 3 * SECOND}, op("Record Window End", 70 * MS, 0) | {"ph": "i"}),
        (2, {"ts": 500 * SECOND}, call("hipDeviceSynchronize", 9, 2 * MS, 60 * MS + US)),
        (2, {"ts": -500 * SECOND}, None),
    ],
)
def test_impossible_times_stay_out_of_the_totals(load, wrong, change, witness):
    calls, kernels = queued()
    kernels[wrong] |= change
    events = [*calls, *kernels, *([witness] if witness else [])]
    tape, said = load([event | {"ts": event["ts"] + 1000 * SECOND} for event in events])
    found = report(tape)
    assert found["devices"][0]["busy_ns"] == 50 * MS
    assert found["duration_ns"] < 62 * MS
    assert by("name", found["kernels"])[f"k{wrong}"]["untimed"] == 1
    assert not found["findings"]
    assert "with an impossible time" in said


def test_long_and_overlapping_work_that_is_possible_is_kept(load):
    calls, kernels = queued()
    events = [
        *calls,
        *kernels,
        *launched("beside", 20, 500 * US, 3 * SECOND, stream=8),
        call("cudaStreamSynchronize", 21, 2 * MS, 60 * MS + US),
        call("cudaGraphLaunch", 22, 100 * MS),
        *(work("kernel", "node", 22, (101 + i) * MS, (50 - 20 * i) * MS) for i in range(3)),
    ]
    tape, said = load(events)
    assert sum(kernel["count"] for kernel in report(tape)["kernels"]) == 10
    assert "impossible" not in said


def test_a_clock_that_is_off_throughout_loses_no_work(load):
    calls, kernels = queued()
    tape, said = load([*(c | {"ts": c["ts"] + 5 * SECOND} for c in calls), *kernels])
    assert report(tape)["devices"][0]["busy_ns"] == 60 * MS
    assert "too many to be left out: 6" in said


def test_an_operator_that_outlasts_the_profiler_is_left_out(load):
    end = op("Record Window End", 9 * MS, 0) | {"ph": "i"}
    tape, said = load([op("fine", MS, MS), op("endless", 2 * MS, 3600 * SECOND), end])
    assert report(tape)["duration_ns"] == MS
    assert "long after the profiler stopped: 1" in said


def synchronous(count=20, says_end=True):
    """Steps of 10 ms from 1000 s on, each a kernel of 9 ms and a wait for its stream."""
    first, host, kernels = 1000 * SECOND, [], []
    for i in range(count):
        start = first + i * 10 * MS
        launch, kernel = launched("k", 2 * i + 1, start + US, 9 * MS)
        wait = call("cudaStreamSynchronize", 2 * i + 2, start + 10 * US, 9 * MS)
        host += [step(i, start, 10 * MS), launch, wait]
        kernels.append(kernel)
    if says_end:
        host.append(span("Trace", "PyTorch Profiler (0)", first, count * 10 * MS, pid="Spans"))
    return host, kernels


@pytest.mark.parametrize("category", ["cpu_op", "cuda_runtime"])
@pytest.mark.parametrize("early", [1000 * SECOND, 500 * MS])
@pytest.mark.parametrize("ends_inside", [True, False])
def test_a_host_event_from_before_the_profiler_is_left_out(load, category, early, ends_inside):
    host, kernels = synchronous()
    length = MS + early * ends_inside
    wrong = span(category, "cudaDeviceSynchronize", 1000 * SECOND - early, length, tid=5)
    tape, said = load([*host, *kernels, wrong])
    found = report(tape)
    assert (found["duration_ns"], found["devices"][0]["busy_ns"]) == (200 * MS, 180 * MS)
    assert "start before the profiler did" in said


@pytest.mark.parametrize(("says_end", "offset"), [(True, 0), (False, 0), (True, -5 * SECOND)])
def test_impossible_lengths_stay_out_however_many(load, says_end, offset):
    host, kernels = synchronous(says_end=says_end)
    for kernel in kernels[::3]:
        kernel["dur"] = 2**32
    tape, said = load([*host, *(k | {"ts": k["ts"] + offset} for k in kernels)])
    totals = [(k["count"], k["untimed"], k["total_ns"]) for k in report(tape)["kernels"]]
    assert totals == [(13, 7, 117 * MS)]
    assert "contradicts it: 7" in said


@pytest.mark.parametrize("wrong", [0, 5, 19])
@pytest.mark.parametrize("shift", [-500 * MS, -35 * MS, 35 * MS, 900 * MS, 3000 * SECOND])
def test_a_kernel_that_is_shifted_alone_stays_out(load, wrong, shift):
    host, kernels = synchronous(says_end=False)
    kernels[wrong]["ts"] += shift
    tape, said = load([*host, *kernels])
    found = report(tape)
    assert [(k["count"], k["untimed"]) for k in found["kernels"]] == [(19, 1)]
    assert (found["duration_ns"], found["devices"][0]["busy_ns"]) == (200 * MS, 171 * MS)
    assert "contradicts it: 1" in said


def test_a_kernel_before_its_launch_and_its_predecessor_needs_no_wait_to_stay_out(load):
    host, kernels = synchronous(says_end=False)
    kernels[5]["ts"] -= 500 * MS
    tape, _ = load([*(e for e in host if e["name"] != "cudaStreamSynchronize"), *kernels])
    assert [(k["count"], k["untimed"]) for k in report(tape)["kernels"]] == [(19, 1)]


@pytest.mark.parametrize(("stream", "untimed"), [(7, 1), (8, 0)])
def test_a_wait_that_names_its_stream_bounds_that_stream_alone(load, stream, untimed):
    calls, kernels = queued()
    kernels[5]["ts"] += 300 * MS
    wait = call("cudaStreamSynchronize", 21, 2 * MS, 60 * MS + US)
    record = work("cuda_sync", "Stream Sync", 21, 2 * MS, 60 * MS, stream=stream)
    tape, _ = load([*launched("beside", 20, 500 * US, stream=8), *calls, *kernels, wait, record])
    assert by("name", report(tape)["kernels"])["k5"]["untimed"] == untimed


@pytest.mark.parametrize(
    ("offset", "drift"), [(-50 * MS, 0), (15 * MS, 0), (900 * MS, 0), (0, 60 * US), (0, -60 * US)]
)
def test_a_clock_that_is_off_or_drifts_is_not_doubted(load, offset, drift):
    host, kernels = synchronous(200)
    moved = [k | {"ts": k["ts"] + offset + i * drift} for i, k in enumerate(kernels)]
    tape, said = load([*host, *moved])
    assert [(k["count"], k["untimed"]) for k in report(tape)["kernels"]] == [(200, 0)]
    assert "impossible" not in said


@pytest.mark.parametrize("offset", [-25 * MS, 25 * MS])
def test_an_offset_that_a_long_queue_mostly_hides_is_not_doubted(load, offset):
    calls, kernels = queued(40)
    wait = call("cudaDeviceSynchronize", 99, 2 * MS, 400 * MS + US)
    _, said = load([*calls, wait, *(k | {"ts": k["ts"] + offset} for k in kernels)])
    assert "impossible" not in said


@pytest.mark.parametrize("name", ["cudaMemcpyAsync", "hipMemsetAsync"])
@pytest.mark.parametrize("wait", ["Stream", "Device", "Event"])
def test_a_missing_transfer_that_was_waited_for_is_lost(load, name, wait):
    host, kernels = synchronous()
    for i in range(5, 12):
        host[3 * i + 1]["name"] = name
        host[3 * i + 2]["name"] = f"cuda{wait}Synchronize"
    tape, said = load([*host, *kernels[:5], *kernels[12:]])
    found = report(tape)
    assert [(k["count"], k["untimed"]) for k in found["kernels"]] == [(13, 0)]
    # Only the millisecond between two steps that both have their kernel is idle.
    assert [(f["kind"], f["cost_ns"]) for f in found["findings"]] == [("synchronisation", 11 * MS)]
    assert found["loss"]["dropped_events"] == 7
    assert "transfer is empty" not in said
    assert "lost 7 transfers" in gputape("report", tape).stdout


def test_a_copy_that_makes_no_gpu_work_is_no_loss(load):
    host, kernels = synchronous(2, says_end=False)
    start = 1000 * SECOND
    events = [
        call("cudaMemcpyAsync", 50, start + 5 * US),  # the wait after it is for a kernel
        call("cudaMemcpyAsync", 51, start + 30 * MS, 500 * US),
        call("cudaStreamSynchronize", 52, start + 31 * MS, 5 * US),
        call("hipMemcpyAsync", 53, start + 40 * MS, size="0"),
        call("hipStreamSynchronize", 54, start + 41 * MS, 5 * MS),
    ]
    tape, said = load([*host, *kernels, *events])
    assert "transfer is empty, or not in the trace: 3" in said
    assert "nothing was lost" in gputape("report", tape).stdout


def test_a_minority_that_is_far_from_the_rest_stays_out(load):
    host, kernels = synchronous()
    for kernel in kernels[14:]:
        kernel["ts"] += 3000 * SECOND
    found = report(load([*host, *kernels])[0])
    assert [(k["count"], k["untimed"]) for k in found["kernels"]] == [(14, 6)]
    assert found["duration_ns"] == 200 * MS


@pytest.mark.parametrize("second_launch", [2 * MS, 1010 * US])
def test_a_reused_correlation_joins_by_order(load, second_launch):
    tape, said = load(
        [
            op("first", MS, US),
            call("cudaLaunchKernel", 1, MS),
            op("second", second_launch, US),
            call("cudaLaunchKernel", 1, second_launch),
            work("kernel", "a", 1, 1020 * US, 100 * US),
            work("kernel", "b", 1, 2020 * US, 300 * US),
        ]
    )
    assert events_of(tape, "kernel", "name", "scope") == [("a", "first"), ("b", "second")]
    assert "correlation is reused: 1" in said


def test_blocking_calls_are_waits(load):
    lengths = {"hipFree": US, "cudaFreeHost": US, "cuMemcpyDtoH_v2": US, "cudaMalloc": 5 * MS}
    others = {"cudaFreeAsync": US, "hipMalloc": US, "hipModuleLoadData": 5 * MS}
    calls = enumerate((lengths | others).items(), 1)
    events = [call(name, i, i * 10 * MS, length) for i, (name, length) in calls]
    inner = span("cuda_driver", "cuMemFreeHost", 20 * MS + 10, 900, correlation=2)
    tape, _ = load([*events, inner])
    assert dict(events_of(tape, "sync", "name", "duration_ns")) == lengths
    assert dict(events_of(tape, "scope", "name", "duration_ns")) == others


@pytest.mark.parametrize(
    ("start", "length", "kind"),
    [(90 * MS, US, "sync"), (2 * MS, 18 * MS, "sync"), (21 * MS, US, "scope")],
    ids=["full queue", "blocking launch", "lazy loading"],
)
def test_a_long_launch_is_a_wait_if_the_gpu_held_it(load, start, length, kind):
    tape, _ = load(
        [call("cudaLaunchKernel", 1, MS, 20 * MS), work("kernel", "k", 1, start, length)]
    )
    assert events_of(tape, kind, "name", "duration_ns") == [("cudaLaunchKernel", 20 * MS)]
    assert events_of(tape, "kernel", "launch_ns") == [(0,)]


def test_sizes_and_kinds_of_memory_that_are_not_said_are_unknown(load, tmp_path):
    tape, _ = load(
        [
            work("gpu_memcpy", "Memcpy HtoD (Host -> Device)", 1, 1000, 400, bytes=64),
            work("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 2, 2000, 300),
            call("hipMemcpyAsync", 3, 2900, bytes="8", kind="2"),
            work("gpu_memcpy", "Memcpy DtoD (Device -> Device)", 3, 3000, 200),
            work("gpu_memset", "Memset (Device)", 4, 4000, 100),
        ]
    )
    copies = [
        ("host_to_device", 64, None),
        ("host_to_device", None, False),
        ("device_to_host", 8, None),
    ]
    gputape("export", tape, "--format", "chrome", "-o", tmp_path / "again.json")
    for each in (tape, imported(tmp_path, tmp_path / "again.json")[0]):
        found = report(each)
        assert [(t["direction"], t["bytes"], t["pageable"]) for t in found["transfers"]] == copies
        assert found["transfers"][1]["bytes_per_second"] is found["memsets"]["bytes"] is None
        assert events_of(each, "copy", "name", "bytes", "pageable") == copies
    assert gputape("report", tape).stdout.count("pinned") == 1


def test_communication_kernels_of_other_libraries(load):
    name = "void vllm::cross_device_reduce_1stage<half, 8>(half*)"
    tape, _ = load(
        [*launched("gemm", 1, MS, 10 * MS), *launched(name, 2, 11 * MS, 20 * MS)], rank=0
    )
    assert "only communicates for 66.7%" in " ".join(gputape("report", tape).stdout.split())


def plain(pid, name, start, duration, tid=0, **args):
    return span("Op", name, start, duration, tid, pid, **args)


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("order", [list, reversed])
def test_tensorflows_timeline(load, streams, order):
    events = [
        named("process", "/job:localhost/replica:0/task:0/device:GPU:1 Compute", pid=1),
        named("process", "/job:localhost/replica:0/task:0/device:CPU:0 Compute", pid=2),
        named("process", "/device:GPU:1/stream:13 Compute", pid=3),
        named("process", "/device:GPU:1/stream:all Compute", pid=5),
        named("process", "/device:GPU:1/memcpy Compute", pid=7),
        *(plain(pid, "MatMul", 2 * US, 100 * US) for pid in (1, 2, 5, 3)[: 3 + streams]),
        *(plain(pid, "MEMCPYHtoD", 200 * US, 5 * US) for pid in (7, 3)[: 1 + streams]),
    ]
    tape, said = load(list(order(events)))
    assert events_of(tape, "kernel", "duration_ns", "stream") == [(100 * US, 13 * streams)]
    assert events_of(tape, "copy", "name", "bytes") == [("host_to_device", None)]
    assert events_of(tape, "scope", "name") == [("MatMul",)] * 2
    assert "does not know" not in said


def test_rocprof(load):
    tape, _ = load(
        [
            named("process", "CPU HIP API", pid=2),
            named("process", "COPY", pid=1),
            named("process", "GPU2", pid=8),
            plain(2, "hipLaunchKernel", US, US),
            plain(2, "hipDeviceSynchronize", 3 * US, 20 * US),
            plain(1, "CopyHostToDevice", 4 * US, US),
            plain(8, "saxpy(float*)", 6 * US, 5 * US, DurationNs="5750"),
            plain(8, "Marker", 12 * US, US),
        ]
    )
    gpu = "GPU 2 of trace.json"
    assert events_of(tape, "kernel", "name", "duration_ns", "device") == [("saxpy", 5750, gpu)]
    assert events_of(tape, "copy", "name", "device") == [("host_to_device", gpu)]
    assert events_of(tape, "sync", "name") == [("hipDeviceSynchronize",)]


def test_xlas_launches_on_a_row_of_their_own(load):
    def launch(number, start, operation):
        args = {"correlation_id": number, "hlo_op": operation}
        on_gpu = plain(1, "k", start + 5000, 10, tid=1, **args)
        return [plain(701, "hipModuleLaunchKernel", start, 10, tid=7, **args), on_gpu]

    tape, _ = load(
        [
            named("process", "/host:CPU", pid=701),
            named("process", "/device:GPU:0", pid=1),
            named("thread", "Stream #2", pid=1, tid=1),
            plain(701, "other thread", 1000, 1000, tid=800),
            plain(701, "fusion", 1100, 2000, tid=900),
            *launch(1, 1200, "fusion"),
            *launch(2, 1300, "either"),
            *launch(3, 2500, "only one"),
        ]
    )
    assert events_of(tape, "kernel", "scope") == [("fusion",), (None,), ("fusion",)]


def test_rows_of_an_unknown_device_are_not_taken_for_the_cpu_in_silence(load):
    _, said = load([named("process", "/device:TPU:0", pid=3), plain(3, "fusion", US, US)])
    assert 'rows of "/device:TPU:0" may show a device\'s work' in said
