"""A tape's report, as data and as text. Times are nanoseconds; None is unknown."""

import os
from typing import Any, Literal, TypedDict

from gputape import _core


class Ending(TypedDict):
    kind: Literal["running", "exit", "signal", "unknown"]
    code: int | None
    signal: str | None
    out_of_memory: bool


class ProcessRow(TypedDict):
    pid: int
    rank: int | None
    host: str | None
    command: str | None
    end: Ending


class Numbers(TypedDict):
    count: int
    min: float | None
    mean: float | None
    max: float | None
    last: float | None


class MarkRow(TypedDict):
    name: str
    domain: str | None
    count: int
    color: int | None
    payload: Numbers | None


class ScopeRow(MarkRow):
    path: str
    overlapping: bool
    unfinished: int
    total_ns: int | None
    self_ns: int | None
    min_ns: int | None
    max_ns: int | None
    p50_ns: int | None
    p99_ns: int | None
    gpu_ns: int | None
    gpu_self_ns: int | None
    kernels: int | None
    traced_kernels: int | None


class CounterRow(Numbers):
    name: str


class Steps(TypedDict):
    count: int
    source: Literal["marks", "scope", "kernels", "graph"] | None
    mean_ns: int | None
    p50_ns: int | None
    p99_ns: int | None


class KernelRow(TypedDict):
    name: str
    short_name: str
    count: int
    traced_count: int
    total_ns: int
    mean_ns: int | None
    share: float | None


class DeviceRow(TypedDict):
    uuid: str | None
    model: str | None
    busy_ns: int | None
    span_ns: int | None
    busy_exact: bool


class Finding(TypedDict):
    kind: str
    text: str
    cost_ns: int | None
    cost_estimated: bool
    next_step: str | None
    evidence: dict[str, Any]


class Loss(TypedDict):
    dropped_events: int | None
    damaged_segments: int


class Report:
    """Prints as `gputape report` does. `data` is all of its JSON; the rest are typed parts."""

    def __init__(self, data: dict[str, Any], text: str) -> None:
        self.data = data
        self.text = text
        self.processes: list[ProcessRow] = data["processes"]
        self.scopes: list[ScopeRow] = data["scopes"]
        self.marks: list[MarkRow] = data["marks"]
        self.counters: list[CounterRow] = data["counters"]
        self.steps: Steps = data["steps"]
        self.kernels: list[KernelRow] = data["kernels"]
        self.devices: list[DeviceRow] = data["devices"]
        self.findings: list[Finding] = data["findings"]
        self.loss: Loss = data["loss"]

    def __repr__(self) -> str:
        return self.text


def report(tape: str | os.PathLike[str] | None = None) -> Report:
    """Reads a tape, which may still be growing. By default, the one this process records to."""
    import json  # these would triple the time that the package takes to import
    import tempfile
    from pathlib import Path

    named = () if tape is None else (os.fsencode(tape),)
    with tempfile.TemporaryDirectory(prefix="gputape-") as folder:
        data, text = Path(folder, "json"), Path(folder, "text")
        _core.write_report(bytes(data), True, *named)
        _core.write_report(bytes(text), False, *named)
        return Report(json.loads(data.read_bytes()), text.read_text("utf-8", "replace"))
