"""Jobs that never sleep, for what their tapes hold and what their detail windows cost.

Workers that take turns are no good for this: their tapes hold mostly readings of the time they
slept, and each runs too briefly to earn its share of windows.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from .fleet import SLICE_SECONDS, Fleet, Setting
from .tools import Tool
from .workloads import JOBS, SLOWING, Program, all_programs, torch_program

FULL_MODE_SHARE = 1 / 6  # of the time: exact figures settle sooner
SLOWER_PERCENT = 30
IMPORT_SECONDS = 4


@dataclass(frozen=True)
class Batch:
    """Programs that run at the same time."""

    programs: list[Program]
    tool: Tool
    seconds: float


def name_of(program_name: str) -> str:
    return f"{program_name}-alone"


def programs(build: Path) -> list[Program]:
    jobs = [program for program in all_programs(build) if program.workloads[0] in JOBS]
    slowing = [torch_program(workload, 1, 1, 0) for workload in SLOWING]
    return [replace(program, name=name_of(program.name)) for program in jobs] + slowing


def batches(chosen: list[Program], tools: list[Tool], seconds: float, most: int) -> list[Batch]:
    found = []
    for at in range(0, len(chosen), most):
        group = chosen[at : at + most]
        steady = [program for program in group if program.workloads[0] in JOBS]
        found += [Batch(group, tool, seconds) for tool in tools if tool.has_windows]
        full = [tool for tool in tools if tool.name == "full" and steady]
        found += [Batch(steady, tool, seconds * FULL_MODE_SHARE) for tool in full]
    return found


def keep_running(fleet: Fleet, seconds: float) -> None:
    (workload,), ((worker, result),) = fleet.program.workloads, fleet.results.items()
    slices = result.slices.setdefault(fleet.program.name, [])
    fleet.begin_timing()
    for half in range(2):
        if half and workload in SLOWING:
            worker.send("slow_down", SLOWER_PERCENT)
            worker.receive(time.monotonic() + SLICE_SECONDS)
        end = time.monotonic() + seconds / 2
        while time.monotonic() < end and not worker.problem:
            worker.send("again", workload.units_a_slice)
            if elapsed := worker.receive(time.monotonic() + SLICE_SECONDS):
                slices.append(elapsed / workload.units_a_slice)
    worker.dismiss()


def start(setting: Setting, batch: Batch) -> list[Fleet]:
    fleets = [Fleet(setting, program, {batch.tool: 1}) for program in batch.programs]
    for fleet in fleets:
        for result in fleet.results.values():
            result.beside = len(fleets) - 1
    return fleets


def record(setting: Setting, planned: list[Batch]) -> Iterator[Fleet]:
    """Gives each fleet when it has ended. The next batch imports its modules just before."""
    following = start(setting, planned[0]) if planned else []
    for index, batch in enumerate(planned):
        fleets = following
        with ThreadPoolExecutor(len(fleets)) as pool:
            list(pool.map(Fleet.prepare, fleets))
            runs = pool.map(keep_running, fleets, [batch.seconds] * len(fleets))
            if index + 1 < len(planned):
                if any(fleet.working() for fleet in fleets):
                    time.sleep(max(batch.seconds - IMPORT_SECONDS, 0))
                following = start(setting, planned[index + 1])
            list(runs)
            list(pool.map(Fleet.finish, fleets))
        yield from fleets
