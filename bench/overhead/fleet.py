"""All tools' workers for one program. They live side by side and take turns."""

import math
import os
import random
import subprocess
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from . import processes, tapes
from .results import WorkerResult
from .tools import Tool
from .worker import Worker
from .workloads import SLOWING, Program, Workload

PREPARE_SECONDS = 90
STRAGGLER_SECONDS = 30
SLICE_SECONDS = 4
FINISH_SECONDS = 20
GRACE_SECONDS = 6
SAMPLER_START_MS = 1500
PAUSE_SECONDS = 0.03
FEWEST_ROUNDS = 2
SLICES_A_TRY = 3


@dataclass(frozen=True)
class Setting:
    build: Path
    scratch: Path
    cores: processes.Cores
    order: random.Random


class Fleet:
    def __init__(self, setting: Setting, program: Program, counts: dict[Tool, int]) -> None:
        self.setting, self.program = setting, program
        self.results: dict[Worker, WorkerResult] = {}
        self.timed_from_ns: int | None = None  # since the epoch
        # The n-th workers of all tools are a block. They start together and run back to back.
        self.blocks: list[list[Worker]] = []
        for index in range(max(counts.values(), default=0)):
            tools = [tool for tool, count in counts.items() if index < count]
            setting.order.shuffle(tools)
            self.blocks.append([self.start(tool) for tool in tools])

    def start(self, tool: Tool) -> Worker:
        worker = Worker(tool, self.program, self.setting.scratch)
        self.results[worker] = WorkerResult(self.program.name, tool.name)
        return worker

    def working(self) -> list[Worker]:
        return [worker for worker in self.results if not worker.problem]

    def awaited_first(self, workers: list[Worker]) -> Iterator[tuple[Worker, float]]:
        """Each worker, with the moment after which waiting for it would hold up the others."""
        awaited = [worker for worker in workers if worker.tool.awaited]
        yield from ((worker, math.inf) for worker in awaited)
        latest = time.monotonic() + GRACE_SECONDS if awaited else math.inf
        yield from ((worker, latest) for worker in workers if not worker.tool.awaited)

    def prepare(self) -> None:
        bare = [worker for worker in self.results if worker.tool.name == "none"]
        first = bare[:1] if self.program.compiles else []
        self.prepare_together(first)
        self.prepare_together([worker for worker in self.results if worker not in first])

    def prepare_together(self, workers: list[Worker]) -> None:
        for worker in workers:
            sampled = worker.tool.samples and worker.tool.writes_tape
            worker.send("prepare", SAMPLER_START_MS if sampled else 0)
        deadline = time.monotonic() + PREPARE_SECONDS
        for worker, latest in self.awaited_first(workers):
            worker.pid = worker.receive(min(deadline, latest)) or 0
            if worker.pid:
                worker.ranks = processes.same_command(worker.pid)
                deadline = time.monotonic() + STRAGGLER_SECONDS

    def begin_timing(self) -> None:
        """The pauses keep estimated GPU times on their own side of the moment."""
        time.sleep(PAUSE_SECONDS)
        self.timed_from_ns = time.time_ns()
        time.sleep(PAUSE_SECONDS)

    def pin_everything(self, cpus: frozenset[int]) -> None:
        processes.pin([os.getpid(), *processes.descendants(os.getpid())], cpus)

    def run_slice(self, worker: Worker, workload: Workload) -> None:
        if worker.problem:
            return
        pin = processes.pin if self.program.threaded else processes.pin_ranks
        pin(worker.ranks, self.setting.cores.stage)
        worker.send(workload.name, workload.units_a_slice)
        # torch.profiler now and then writes a trace out before it begins a slice.
        patience = SLICE_SECONDS + (FINISH_SECONDS if worker.tool.inside_torch else 0)
        deadline = time.monotonic() + patience
        elapsed = worker.receive(deadline)
        processes.pin(worker.ranks, self.setting.cores.wings)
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
        shuffle = self.setting.order.sample
        for workload in self.program.workloads:
            for block in shuffle(self.blocks, len(self.blocks)):
                for worker in shuffle(block, len(block)):
                    self.run_slice(worker, workload)

    def is_in_opening_window(self, worker: Worker) -> bool:
        return not tapes.report(self.setting.build, worker.output / "tape", "--summary")["budget"]

    def leave_opening_windows(self) -> None:
        """They belong to start-up, and end only once a job that its host bounds runs alone."""
        workers = [worker for worker in self.working() if worker.tool.has_windows]
        for _ in range(self.program.opening_tries):
            for worker in workers:
                for workload in self.program.workloads * SLICES_A_TRY:
                    self.run_slice(worker, workload)
            with ThreadPoolExecutor() as pool:
                still_open = list(pool.map(self.is_in_opening_window, workers))
            workers = list(compress(workers, still_open))

    def measure(self, seconds: float, most_rounds: int) -> int:
        """Runs whole rounds for about `seconds`, and says how many."""
        self.pin_everything(self.setting.cores.wings)
        self.leave_opening_windows()
        self.run_round()  # untimed: so far the workers have never had the GPU to themselves
        for result in self.results.values():
            result.slices.clear()
        self.begin_timing()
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
        for worker, latest in self.awaited_first(list(self.results)):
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
        build, tape = self.setting.build, worker.output / "tape"
        whole = tapes.report(build, tape)
        result.kernels = tapes.launches(whole)
        result.dropped_events = whole["loss"]["dropped_events"]
        if not result.kernels and self.program.name != "cpu":
            worker.fail(f"recorded no kernel ({whole.get('notes')})")
        elif (
            result.kernels and worker.tool.samples and not (whole["pc_samples"] or whole["bounds"])
        ):
            worker.fail(f"recorded no sample ({whole.get('notes')})")
        elif self.program.workloads[0] in SLOWING:
            result.slowdowns = tapes.slowdowns_named(whole)
        elif self.timed_from_ns:
            since = (self.timed_from_ns - whole["start"]["epoch_ns"]) / 1e9
            result.timed = tapes.period_of(tapes.report(build, tape, "--from", f"{since:.6f}s"))
