"""Where the processes that the benchmark started run, and how they end."""

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
STAGE_CORES = 5  # four launching threads and a tool's background thread


@dataclass(frozen=True)
class Cores:
    """The timed job has the stage to itself. Sleeping jobs and all recorders stay in the wings."""

    every: frozenset[int]
    stage: frozenset[int]
    wings: frozenset[int]


def siblings(cpu: int) -> str:
    try:
        return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:
        return str(cpu)


def divide_cores() -> Cores:
    every = frozenset(os.sched_getaffinity(0))
    physical: dict[str, list[int]] = {}
    for cpu in sorted(every):
        physical.setdefault(siblings(cpu), []).append(cpu)
    cores = list(physical.values())
    split = max(len(cores) - STAGE_CORES, 1)
    # One hardware thread of each core, so that two of the job's threads never share a core.
    stage = frozenset(core[0] for core in cores[split:])
    wings = frozenset(cpu for core in cores[:split] for cpu in core)
    return Cores(every, stage or every, wings)


def pin(pids: Iterable[int], cpus: frozenset[int]) -> None:
    for pid in pids:
        for thread in numbered(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                os.sched_setaffinity(thread, cpus)


def pin_ranks(pids: list[int], stage: frozenset[int]) -> None:
    """Each process launches from one core, the same for all workers: cores differ in speed, and a
    thread tends to stay where it last ran. Autograd's thread works only while the main one waits.
    """
    cores = sorted(stage)
    spare = cores[len(pids) :] or cores
    for rank, pid in enumerate(pids):
        for thread in numbered(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                name = Path(f"/proc/{pid}/task/{thread}/comm").read_bytes()
                launches = thread == pid or name.startswith(b"pt_autograd")
                os.sched_setaffinity(thread, [cores[rank % len(cores)]] if launches else spare)


def same_command(pid: int) -> list[int]:
    """The process, and those below it that run its command too."""

    def command(each: int) -> bytes | None:
        with contextlib.suppress(OSError):
            return Path(f"/proc/{each}/cmdline").read_bytes()
        return None

    return [pid, *(each for each in descendants(pid) if command(each) == command(pid))]


def numbered(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]
    except OSError:
        return []


def adopt_daemons() -> None:
    """nsys leaves an agent running. Adopted, it is pinned and ended with the rest."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def descendants(ancestor: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in numbered("/proc"):
        with contextlib.suppress(OSError, IndexError):
            after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2]
            children.setdefault(int(after_name.split()[1]), []).append(pid)
    found = list(children.get(ancestor, []))
    for pid in found:
        found += children.get(pid, [])
    return found


def kill(pids: Iterable[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def peak_resident_bytes(pid: int) -> int | None:
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    return None
