"""All tools' workers for one program. They live side by side and take turns."""

import json
import math
import os
import random
import subprocess
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import processes
from .results import WorkerResult
from .tools import Tool
from .worker import Worker
from .workloads import Program, Workload

PREPARE_SECONDS = 60
STRAGGLER_SECONDS = 20
SLICE_SECONDS = 4
FINISH_SECONDS = 20
GRACE_SECONDS = 6
LONGEST_REST_MS = 1200
SAMPLER_START_MS = 1500
FEWEST_ROUNDS = 2


@dataclass(frozen=True)
class Setting:
    build: Path
    scratch: Path
    cores: processes.Cores
    order: random.Random


class Fleet:
    def __init__(self, setting: Setting, program: Program, tools: list[Tool]) -> None:
        self.setting, self.program = setting, program
        self.results: dict[Worker, WorkerResult] = {}
        self.warm_ms: dict[Worker, int] = {}
        for tool in tools:
            if program.is_torch or not tool.inside_torch:
                self.start(tool, program.workers * tool.weight(program))

    def start(self, tool: Tool, count: int) -> None:
        for index in range(count):
            worker = Worker(tool, self.program, self.setting.scratch)
            self.results[worker] = WorkerResult(self.program.name, tool.name)
            # Else all of them could spend their timed slices in the rest after the first window.
            self.warm_ms[worker] = LONGEST_REST_MS * index // count if tool.rests else 0
            if tool.samples and tool.writes_tape:
                self.warm_ms[worker] += SAMPLER_START_MS

    def working(self) -> list[Worker]:
        return [worker for worker in self.results if not worker.problem]

    def awaited_first(self) -> Iterator[tuple[Worker, float]]:
        """Each worker, with the moment after which waiting for it would hold up the others."""
        awaited = [worker for worker in self.results if worker.tool.awaited]
        yield from ((worker, math.inf) for worker in awaited)
        latest = time.monotonic() + GRACE_SECONDS if awaited else math.inf
        yield from ((worker, latest) for worker in self.results if not worker.tool.awaited)

    def prepare(self) -> None:
        for worker in self.results:
            worker.send("prepare", self.warm_ms[worker])
        deadline = time.monotonic() + PREPARE_SECONDS
        for worker, latest in self.awaited_first():
            worker.pid = worker.receive(min(deadline, latest)) or 0
            if worker.pid:
                deadline = time.monotonic() + STRAGGLER_SECONDS

    def pin_everything(self, cpus: frozenset[int]) -> None:
        processes.pin([os.getpid(), *processes.descendants(os.getpid())], cpus)

    def run_slice(self, worker: Worker, workload: Workload) -> None:
        if worker.problem:
            return
        processes.pin([worker.pid], self.setting.cores.stage)
        worker.send(workload.name, workload.units_a_slice)
        # torch.profiler now and then writes a trace out before it begins a slice.
        patience = SLICE_SECONDS + (FINISH_SECONDS if worker.tool.inside_torch else 0)
        deadline = time.monotonic() + patience
        elapsed = worker.receive(deadline)
        processes.pin([worker.pid], self.setting.cores.wings)
        if elapsed is not None:
            slices = self.results[worker].slices.setdefault(workload.name, [])
            slices.append(elapsed / workload.units_a_slice)
        elif worker.tool.awaited or time.monotonic() < deadline:
            self.give_up([worker])
        else:
            self.give_up([other for other in self.results if other.tool is worker.tool])

    def give_up(self, workers: list[Worker]) -> None:
        for worker in workers:
            worker.fail("it or another of its workers did not answer in time")
            # Workers are compared over the same rounds, or not at all.
            self.results[worker].slices.clear()

    def run_round(self) -> None:
        turns = [w for w in self.working() for _ in range(w.tool.weight(self.program))]
        for workload in self.program.workloads:
            self.setting.order.shuffle(turns)
            for worker in turns:
                self.run_slice(worker, workload)

    def measure(self, seconds: float, most_rounds: int) -> int:
        """Runs whole rounds for about `seconds`, and says how many."""
        self.pin_everything(self.setting.cores.wings)
        first_slice = time.monotonic()
        rounds = 0
        while rounds < most_rounds and self.working():
            self.run_round()
            rounds += 1
            spent = time.monotonic() - first_slice
            if rounds >= FEWEST_ROUNDS and spent + spent / rounds / 2 > seconds:
                break
        for worker in self.working():
            self.results[worker].resident_bytes = processes.peak_resident_bytes(worker.pid)
        self.pin_everything(self.setting.cores.every)
        return rounds

    def finish(self) -> None:
        """Ends the workers and completes their results."""
        for worker in self.results:
            worker.dismiss()
        deadline = time.monotonic() + FINISH_SECONDS
        for worker, latest in self.awaited_first():
            worker.wait(min(deadline, latest))
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.read_output, self.working()))
        for worker, result in self.results.items():
            result.problem = worker.problem

    def read_output(self, worker: Worker) -> None:
        result = self.results[worker]
        result.output_bytes = worker.output_bytes()
        if worker.tool.count_kernels and self.program.name == "cpu":
            return  # GPUFlight starts only with CUDA
        if worker.tool.wrapper and not result.output_bytes:
            worker.fail("wrote nothing")
        elif worker.tool.writes_tape:
            try:
                self.read_tape(worker, result)
            except (subprocess.SubprocessError, ValueError, KeyError, TypeError) as error:
                worker.fail(f"its tape gave no report ({getattr(error, 'stderr', error)!r})")
        elif worker.tool.count_kernels:
            try:
                result.kernels = worker.tool.count_kernels(worker.output)
            except (OSError, EOFError, zlib.error) as error:
                worker.fail(f"its output is damaged ({error})")
            if not result.kernels:
                worker.fail("recorded no kernel")

    def read_tape(self, worker: Worker, result: WorkerResult) -> None:
        whole = self.report(worker)
        result.kernels = sum(kernel["count"] for kernel in whole["kernels"])
        result.dropped_events = whole["loss"]["dropped_events"]
        if not result.kernels and self.program.name != "cpu":
            worker.fail(f"recorded no kernel ({whole.get('notes')})")
        elif (
            result.kernels and worker.tool.samples and not (whole["pc_samples"] or whole["bounds"])
        ):
            worker.fail(f"recorded no sample ({whole.get('notes')})")
        elif self.program.is_torch:
            for kernel in whole["kernels"]:
                earlier = result.kernel_ns.get(kernel["name"], 0)
                result.kernel_ns[kernel["name"]] = earlier + (kernel["total_ns"] or 0)

    def report(self, worker: Worker) -> Any:
        command = [f"{self.setting.build}/gputape", "report", f"{worker.output}/tape", "--json"]
        done = subprocess.run(command, capture_output=True, check=True, timeout=FINISH_SECONDS)
        return json.loads(done.stdout)
