"""What the benchmark takes from a tape, through its JSON report."""

import json
import subprocess
from pathlib import Path
from typing import Any

from .results import Period

REPORT_SECONDS = 30
SLOWED_KERNEL = "spin_kernel"


def report(build: Path, tape: Path, *options: str) -> Any:
    command = [str(build / "gputape"), "report", str(tape), "--json", *options]
    done = subprocess.run(command, capture_output=True, check=True, timeout=REPORT_SECONDS)
    return json.loads(done.stdout)


def launches(result: Any) -> int:
    return sum(kernel["count"] + kernel["untimed"] for kernel in result["kernels"])


def period_of(result: Any) -> Period:
    period = Period(launches(result))
    for kernel in result["kernels"]:
        earlier = period.kernel_ns.get(kernel["name"], 0)
        period.kernel_ns[kernel["name"]] = earlier + (kernel["total_ns"] or 0)
    period.traced = sum(kernel["traced_count"] for kernel in result["kernels"])
    if windows := (result["budget"] or {}).get("windows"):
        period.windows, period.windows_ns = windows["count"], windows["overhead_ns"]
        period.longest_hold_ns = windows["longest_hold_ns"]
    return period


def slowdowns_named(result: Any) -> list[str]:
    """The texts of the findings which say that the planted kernel became slower."""
    slower = [f for f in result["findings"] if f["kind"] in ("slowdown", "kernel_slowdown")]
    return [finding["text"] for finding in slower if SLOWED_KERNEL in json.dumps(finding)]
