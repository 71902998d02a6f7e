"""All that a run measures. It is saved as JSON, and the table is made from it alone."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Period:
    """What a tape says of the time after the warm-up."""

    launches: int
    kernel_ns: dict[str, int] = field(default_factory=dict)  # by name
    traced: int = 0  # launches
    # Of a tape with time between its detail windows:
    windows: int | None = None
    windows_ns: int | None = None  # what they cost, by gputape's own account
    longest_hold_ns: int | None = None


@dataclass
class WorkerResult:
    program: str
    tool: str
    # Nanoseconds a unit, a number a slice, for each workload.
    slices: dict[str, list[float]] = field(default_factory=dict)
    resident_bytes: int | None = None
    output_bytes: int | None = None
    kernels: int | None = None
    dropped_events: int | None = None
    timed: Period | None = None
    slowdowns: list[str] | None = None  # the findings that name a planted one
    beside: int = 0  # other jobs that used the GPU at the same time
    process_exit_ns: int | None = None
    command_exit_ns: int | None = None
    problem: str | None = None


@dataclass
class Results:
    machine: str
    workers: list[WorkerResult] = field(default_factory=list)

    def of(self, program: str, tool: str) -> list[WorkerResult]:
        return [w for w in self.workers if (w.program, w.tool) == (program, tool)]

    def slices(self, workload: str, tool: str) -> list[list[float]]:
        """A list for each worker."""
        chosen = [w.slices.get(workload) for w in self.workers if w.tool == tool]
        return [slices for slices in chosen if slices]

    def tools(self) -> list[str]:
        return list(dict.fromkeys(worker.tool for worker in self.workers))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)) + "\n")

    @staticmethod
    def load(paths: list[Path]) -> "Results":
        """Of a program that several files have, the last counts."""
        machines, workers = [], list[WorkerResult]()
        for saved in (json.loads(path.read_text()) for path in paths):
            machines.append(saved["machine"])
            programs = {worker["program"] for worker in saved["workers"]}
            workers = [worker for worker in workers if worker.program not in programs]
            for worker in saved["workers"]:
                timed = worker["timed"] and Period(**worker["timed"])
                workers.append(WorkerResult(**worker | {"timed": timed}))
        return Results("\n".join(dict.fromkeys(machines)), workers)
