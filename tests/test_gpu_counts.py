"""Programs with known amounts of GPU work are reported exactly. They are in gpu/*.cu."""

import re
from pathlib import Path

import pytest
from gpu.recording import (
    ON_SHARED_GPU,
    assert_complete,
    kernel_counts,
    program,
    recorded,
    run,
)
from support import by, gputape

pytestmark = ON_SHARED_GPU
MS = 1_000_000


@pytest.mark.parametrize(
    ("name", "scenario", "expected"),
    [
        ("counted", "streams", {"on_legacy": 400, "on_per_thread": 800, "on_created": 12000}),
        ("counted", "launch_kinds", {"cooperating": 3, "first": 5}),
        ("counted", "failed_launch", {"first": 2, "second": 3}),
        ("counted", "reset", {"first": 10, "second": 10}),
        ("graphs", "captured", {"eager": 2, "node": 100}),
        ("graphs", "updated", {"node": 15, "updated_node": 35}),
        ("graphs", "conditional", {"node": 3, "loop_body": 12}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kernel_is_counted_once(tape, name, scenario, expected):
    result = recorded(tape, program(name, scenario))
    assert kernel_counts(result) == expected
    assert_complete(result)
    if name == "graphs":
        replayed = sum(k["total_ns"] for k in result["kernels"] if k["name"] != "eager")
        assert by("name", result["scopes"])["replay"]["gpu_ns"] == replayed


def test_graph_kernels_lie_under_the_scopes_of_their_capture(tape):
    result = recorded(tape, program("graphs", "layers"))
    kernels, scopes = by("name", result["kernels"]), by("path", result["scopes"])
    assert kernel_counts(result) == {"node": 40, "updated_node": 60}
    assert scopes["replay/attention"]["gpu_ns"] == kernels["node"]["total_ns"]
    assert scopes["replay/mlp"]["gpu_ns"] == kernels["updated_node"]["total_ns"]


def test_a_storm_loses_nothing(tape):
    result = recorded(tape, program("counted", "many", 300_000))
    assert kernel_counts(result) == {"third": 300_000}
    assert_complete(result)


def test_copies_and_memsets(tape):
    result = recorded(tape, program("counted", "transfers"))
    copies = {
        (t["direction"], t["pageable"]): (t["count"], t["bytes"]) for t in result["transfers"]
    }
    assert copies == {
        ("host_to_device", True): (4, 3 * 300_000 + 1000),
        ("host_to_device", False): (4, 4 * 400_000),
        ("device_to_host", True): (6, 5 * 500_000 + 2000),
        ("device_to_host", False): (6, 6 * 600_000),
        ("device_to_device", False): (7, 7 * 700_000),
    }
    assert (result["memsets"]["count"], result["memsets"]["bytes"]) == (8, 8 * 800_000)
    assert all(transfer["total_ns"] > 0 for transfer in result["transfers"])
    assert kernel_counts(result) == {}
    assert_complete(result)


def test_synchronisations(tape):
    syncs = recorded(tape, program("counted", "syncs"))["syncs"]
    counts = {
        what: sum(sync["count"] for sync in syncs if f"{what}Synchronize" in sync["call"])
        for what in ("Event", "Ctx", "Stream")
    }
    assert counts == {"Event": 2, "Ctx": 3, "Stream": 4}
    assert sum(sync["total_ns"] for sync in syncs) > 4 * MS  # nine waits for a 1 ms kernel


def test_scopes_own_the_kernels_they_launched(tape):
    result = recorded(tape, program("counted", "scopes"))
    assert kernel_counts(result) == {"first": 3, "second": 6, "third": 2}
    scopes, kernels = by("name", result["scopes"]), by("name", result["kernels"])
    assert (scopes["outer"]["count"], scopes["inner"]["count"]) == (3, 3)
    assert scopes["inner"]["gpu_ns"] == kernels["second"]["total_ns"] >= 11.9 * MS
    assert scopes["outer"]["gpu_ns"] == kernels["first"]["total_ns"] + scopes["inner"]["gpu_ns"]


def test_a_kernels_shape(tape):
    done, result = run(tape, program("counted", "shape"))
    (kernel,) = result["kernels"]
    assert (kernel["grid"], kernel["block"]) == ([2, 3, 5], [8, 4, 2])
    assert kernel["registers"] == int(done.stdout)
    assert (kernel["static_shared"], kernel["dynamic_shared"]) == (768, 2048)


def test_busy_time_is_a_union(tape):
    result = recorded(tape, program("counted", "overlap"))
    (kernel,) = result["kernels"]
    (device,) = [device for device in result["devices"] if device["busy_ns"]]
    assert device["uuid"].startswith(("GPU-", "MIG-"))
    assert kernel["total_ns"] >= 299 * MS
    assert 99 * MS <= device["busy_ns"] <= min(kernel["total_ns"] / 2, device["span_ns"])


def test_forked_and_spawned_children_join(tape):
    result = recorded(tape, program("counted", "children"))
    assert kernel_counts(result) == {"first": 10, "second": 20, "third": 30}
    assert len({process["pid"] for process in result["processes"]}) >= 3
    assert_complete(result)


def test_output_and_exit_status_are_the_jobs(tape):
    done, result = run(tape, program("counted", "leave", 7), status=7)
    assert done.stdout == "the job's own words\n"
    (process,) = result["processes"]
    assert (process["end"]["kind"], process["end"]["code"]) == ("exit", 7)
    assert kernel_counts(result) == {"third": 1}


def test_streams_and_devices_take_their_names(tape):
    result = recorded(tape, program("phases", "named"), status=3)
    labels = by("target", result["labels"])
    (launch,), (device,) = result["last_launches"], result["devices"]
    assert (labels["stream"]["name"], labels["stream"]["id"]) == (
        "the side stream",
        launch["stream"],
    )
    assert (labels["device"]["name"], labels["device"]["device"]) == (
        "the first device",
        device["uuid"],
    )


def test_cupti_of_cuda_12(tape, monkeypatch):
    found = Path("/opt/nvidia/nsight-compute").glob("*/host/target-linux-x64/libcupti.so.12*")
    library = max(found, default=None)
    if not library:
        pytest.skip("needs the CUPTI 12 that comes with Nsight Compute")
    monkeypatch.setenv("GPUTAPE_CUPTI", str(library))
    result = recorded(tape, program("counted", "streams"))
    assert kernel_counts(result) == {"on_legacy": 400, "on_per_thread": 800, "on_created": 12000}
    assert result["notes"] == []
    assert_complete(result)
    hang = recorded(tape.with_name("slow"), program("trouble", "slow", 800), "--hang-timeout=200ms")
    assert kernel_counts(hang) == {"bystander": 3, "slow_kernel": 1, "follower": 2}
    assert hang["notes"] == []


def test_demo_runs_on_the_gpu(tmp_path):
    done = gputape("demo", cwd=tmp_path, timeout=40)
    print(done.stdout, done.stderr)
    assert re.search(r"^Kernels\b", done.stdout, re.MULTILINE)


def test_doctor_finds_the_gpu_and_cupti():
    done = gputape("doctor", timeout=40, status=None)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    fine = re.findall(r"^ok +(\w+)", done.stdout, re.MULTILINE)
    assert {"driver", "CUPTI", "NVML", "GPU"} <= set(fine)
