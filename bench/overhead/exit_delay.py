"""How long a job takes to end once main returns, straight after a million kernels."""

import time
from dataclasses import replace
from pathlib import Path

from .fleet import FINISH_SECONDS, SLICE_SECONDS, Fleet, Setting
from .results import WorkerResult
from .tools import Tool
from .worker import Worker
from .workloads import storm_program

KERNELS = 1_000_000
WORKERS = 3


def start(setting: Setting, tools: list[Tool]) -> Fleet:
    program = replace(storm_program(setting.build), name="exit")
    fleet = Fleet(
        setting, program, {t: WORKERS for t in tools if t.name == "none" or t.writes_tape}
    )
    fleet.start(Tool("none"))  # never timed: the last process on a GPU may be slow to leave it
    return fleet


def time_exit(worker: Worker, result: WorkerResult) -> None:
    worker.send("graph", KERNELS)
    worker.dismiss()
    deadline = time.monotonic() + 2 * SLICE_SECONDS
    worker.receive(deadline)
    main_ended = worker.receive(deadline)
    if main_ended is None:
        return
    job = Path(f"/proc/{worker.pid}")
    deadline = time.monotonic() + FINISH_SECONDS
    while result.command_exit_ns is None and time.monotonic() < deadline:
        time.sleep(0.0005)
        command_ended = worker.process.poll() is not None
        elapsed = time.monotonic_ns() - main_ended
        if result.process_exit_ns is None and not job.exists():
            result.process_exit_ns = elapsed
        if command_ended:
            result.command_exit_ns = elapsed


def measure(fleet: Fleet) -> None:
    timed = list(fleet.results)[:-1]
    fleet.setting.order.shuffle(timed)
    for worker in timed:
        time_exit(worker, fleet.results[worker])
