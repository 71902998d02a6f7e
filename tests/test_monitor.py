"""gputape monitor, on the stand-in NVML. Every server here listens on loopback."""

import contextlib
import http.client
import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from support import BUILD, GPUTAPE, ROOT, by, gputape, report, wait_until

STANDIN = BUILD / "tests/standin_nvml"
GPU = "GPU-00000000-0000-4000-8000-000000000000"
LABELS = f'uuid="{GPU}",model="Stand-in GPU"'
NO_SUCH_PID = 2**22 + 1
IN_HOST_PID_NAMESPACE = Path("/proc/self/ns/pid").stat().st_ino == 0xEFFFFFFC

pytestmark = pytest.mark.skipif(not STANDIN.exists(), reason="needs a build with CUDA support")


def standin(**settings):
    named = {f"STANDIN_NVML_{name.upper()}": str(value) for name, value in settings.items()}
    return named | {"LD_LIBRARY_PATH": str(STANDIN)}


def tool(name, installed):
    return (
        shutil.which(ROOT / ".venv" / installed)
        or shutil.which(name)
        or pytest.skip(f"needs {name}: scripts/setup test")
    )


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serving(tape, *options, **settings):
    command = [GPUTAPE, "monitor", "-o", tape, "--listen", "0", *options]
    env = os.environ | standin(**settings)
    with started(*command, env=env, stderr=subprocess.PIPE, text=True) as monitor:
        said = re.search(r"http://127\.0\.0\.1:(\d+)/metrics", monitor.stderr.readline())
        assert "recording" in monitor.stderr.readline()
        yield monitor, int(said[1])


def fetch(port, path="/metrics", method="GET"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
        client.request(method, path)
        response = client.getresponse()
        return response.status, response.read().decode()


def samples(port):
    lines = [line for line in fetch(port)[1].split("\n") if line and not line.startswith("#")]
    return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines)}


def samples_with(port, name):
    return wait_until(lambda: (now := samples(port)) and name in "".join(now) and now)


def metrics(result, name):
    return [row for row in result["metrics"] if row["name"] == name]


def test_it_records_gpus_their_processes_and_the_host(tape):
    env = standin(gpus=2, pids=f"{os.getpid()},{NO_SUCH_PID}")
    gputape("monitor", "-o", tape, "--duration", "300ms", "--clock", "uptime", env=env)
    result = report(tape)
    assert result["duration_ns"] >= 300e6
    assert result["start"]["show_uptime"]
    assert sorted(row["last"] for row in metrics(result, "gpu_use")) == [80, 81]
    assert metrics(result, "memory_total")
    held = {(row["pid"], row["last"] / 2**20) for row in metrics(result, "process_gpu_memory")}
    assert held == {(pid, mib) for pid in (os.getpid(), NO_SUCH_PID) for mib in (1024, 1025)}
    processes = by("pid", result["processes"])
    assert processes[NO_SUCH_PID]["command"] is None
    assert bool(processes[os.getpid()]["command"]) == IN_HOST_PID_NAMESPACE
    assert result["findings"] == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_with_a_complete_tape(tape, ending):
    with serving(tape) as (monitor, _):
        monitor.send_signal(ending)
        assert monitor.wait(60) == 0
    result = report(tape)
    (itself,) = result["processes"]
    assert (itself["command"], itself["end"]["kind"]) == ("gputape monitor", "exit")
    assert metrics(result, "gpu_power")[0]["last"] == 300


def test_readings_are_served_in_base_units_and_unknown_ones_left_out(tape):
    errors = "nvmlDeviceGetTemperature=3"
    with serving(tape, pids=NO_SUCH_PID, throttle=4, errors=errors) as (_, port):
        served = samples_with(port, "process_gpu_memory")
        assert fetch(port, "/")[0] == 404
        assert fetch(port, method="POST")[0] == 405
        assert fetch(port, method="HEAD") == (200, "")
    assert served[f"gputape_gpu_use_ratio{{{LABELS}}}"] == 0.8
    assert served[f"gputape_gpu_power_watts{{{LABELS}}}"] == 300
    assert served[f"gputape_gpu_sm_clock_hertz{{{LABELS}}}"] == 1.7e9
    assert served[f"gputape_gpu_memory_size_bytes{{{LABELS}}}"] == 80 * 2**30
    assert served[f'gputape_gpu_throttled{{{LABELS},reason="power"}}'] == 1
    assert served[f'gputape_gpu_throttled{{{LABELS},reason="thermal"}}'] == 0
    assert served[f'gputape_process_gpu_memory_bytes{{{LABELS},pid="{NO_SUCH_PID}"}}'] == 2**30
    assert "temperature" not in "".join(served)


def test_the_readings_of_a_blocked_driver_go_stale(tape):
    with serving(tape, delays="nvmlDeviceGetTemperature=600000") as (monitor, port):
        samples_with(port, "gpu_use")
        wait_until(lambda: "gpu_use" not in "".join(samples(port)))
        assert samples(port)["gputape_memory_size_bytes"] > 0
        monitor.terminate()
        assert monitor.wait(60) == 0


def test_slow_clients_hold_up_neither_others_nor_the_tape(tape):
    with serving(tape) as (monitor, port), contextlib.ExitStack() as clients:
        for words in (b"", b"GET /met", b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 100):
            clients.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(words)
        samples_with(port, "gpu_use")
        wait_until(lambda: sum(row["samples"] for row in metrics(report(tape), "gpu_use")) > 3)
        monitor.terminate()
        assert monitor.wait(60) == 0


def test_a_tape_that_cannot_grow_is_said_and_counted(tape):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    # How soon the file is full depends on the machine; the duration only bounds a failure.
    command = [GPUTAPE, "monitor", "-o", tape, "--duration", "100s", "--sample", "1ms"]
    env = os.environ | standin(gpus=8)
    with started(*command, env=env, preexec_fn=limit_files, stderr=subprocess.PIPE) as monitor:
        assert any(b"will count what is lost" in line for line in monitor.stderr)
        monitor.terminate()
        monitor.wait(60)
    assert report(tape)["loss"]["dropped_events"] > 0


@pytest.mark.parametrize("address", ["", "host", "65536", "-1", "::1:80", "a:", "[::1]", "8 0"])
def test_a_bad_address_is_bad_usage(tape, address):
    done = gputape("monitor", "-o", tape, "--listen", address, status=2)
    assert "is not an address" in done.stderr


def test_a_taken_port_or_tape_is_refused(tape, tmp_path):
    with serving(tape) as (_, port):
        done = gputape("monitor", "-o", tmp_path / "other", "--listen", port, status=1)
        assert "Address already in use" in done.stderr
        assert not (tmp_path / "other").exists()
        assert str(tape) in gputape("monitor", "-o", tape, status=1).stderr


ODD_NAME = b'a"b\\c\nd\xff'


@pytest.fixture
def oddly_named():
    with subprocess.Popen([ODD_NAME], executable=shutil.which("cat"), stdin=subprocess.PIPE) as cat:
        yield cat.pid


def test_promtool_accepts_the_metrics(tape, oddly_named):
    promtool = tool("promtool", "promtool/usr/bin/promtool")
    with serving(tape, "--sample", "50ms", gpus=2, mig=2, pids=oddly_named) as (_, port):
        samples_with(port, "core_use")
        samples_with(port, "process_gpu_memory")
        subprocess.run([promtool, "check", "metrics"], input=fetch(port)[1].encode(), check=True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def test_prometheus_scrapes_it(tape, tmp_path, oddly_named):
    prometheus = tool("prometheus", "prometheus/bin/prometheus")
    log = tmp_path / "log"

    def query(expression):
        body = fetch(api, "/api/v1/query?query=" + quote(expression))[1]
        return json.loads(body)["data"]["result"]

    with serving(tape, pids=oddly_named) as (_, port), log.open("w") as output:
        job = {"job_name": "gputape", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        api = free_port()
        listen = f"--web.listen-address=127.0.0.1:{api}"
        with started(prometheus, listen, cwd=tmp_path, stderr=output):
            wait_until(lambda: "ready to receive" in log.read_text(), 60)
            (held,) = wait_until(lambda: query("gputape_process_gpu_memory_bytes"), 60)
            (power,) = query("gputape_gpu_power_watts")
    assert (power["metric"]["uuid"], power["value"][1]) == (GPU, "300")
    assert (held["metric"]["pid"], held["value"][1]) == (str(oddly_named), str(2**30))
    assert held["metric"].get("command") == ('a"b\\c\nd\\xff' if IN_HOST_PID_NAMESPACE else None)
