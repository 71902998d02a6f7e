"""GPUFlight as a peer: how it is started, and what its logs hold."""

import gzip
import shutil
from pathlib import Path

# The launcher always asks for stacks, sources, allocations, waits and whole graphs.
# This preset has all of that off, and the launcher's Trace pass still outranks the preset's engine.
KERNELS_ONLY = ("env", "GPUFL_INJECT_PROFILE=monitoring-only")
# With either of these set, it asks that server for its version.
OFFLINE = {"GPUFL_BACKEND_URL": "", "GPUFL_REMOTE_CONFIG": ""}


def launcher() -> str:
    return shutil.which("gpufl") or "gpufl"


def count_kernels(output: Path) -> int:
    """Each line is one JSON object, and a batch has a row for each kernel."""
    kernels = 0
    for log in output.rglob("device*.log.gz"):
        with gzip.open(log) as lines:
            batches = (line for line in lines if b'"type":"kernel_event_batch"' in line)
            kernels += sum(batch.count(b"],[") + 1 for batch in batches)
    return kernels
