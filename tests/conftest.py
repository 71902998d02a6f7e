"""Fixtures shared by all tests. GPUTAPE_BUILD names the build folder (default: build)."""

import fcntl
import os

import pytest
from gpu.recording import GPU_LOCK
from support import has_gpu

# GCC 12's leak check misreads the thread-local block of a loaded library at some addresses, and
# crashes if that thread is alive at the exit.
os.environ.setdefault("ASAN_OPTIONS", "intercept_tls_get_addr=0")

TIMED_MODULES = {
    "test_backend_kills",
    "test_backend_windows",
    "test_bench",
    "test_counters",
    "test_demo",
    "test_findings",
    "test_monitor",
    "test_pipelines",
    "test_report_of_jobs",
    "test_windows",
}


def pytest_itemcollected(item):
    if item.path.stem in TIMED_MODULES or item.get_closest_marker("gpu"):
        item.add_marker("alone")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture
def tape(tmp_path):
    """Where a test's tape goes; it does not exist yet."""
    return tmp_path / "t.tape"


@pytest.fixture
def shared_gpu():
    with GPU_LOCK.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


@pytest.fixture
def whole_gpu():
    with GPU_LOCK.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
