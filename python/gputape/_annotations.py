"""The annotations and readings that need a little Python around the extension's."""

import enum
from typing import NamedTuple

from gputape import _core


def name_thread(name: str, tid: int = 0) -> None:
    """Names the calling thread, or the one whose `native_id` is `tid`."""
    _core.name_thread(tid, name)


def name_category(category: int, name: str, domain: str | None = None) -> None:
    """Names a number that annotations give as their `category`."""
    _core.name_category(name, category=category, domain=domain)


class State(enum.IntEnum):
    """What a worker of a pipeline's stage is doing. The values are those of `gputape_state`."""

    INITIALIZING = 0
    WAITING = 1
    EXECUTING = 2
    WAITING_FOR_MEMORY = 3
    SHUTTING_DOWN = 5


class Memory(NamedTuple):
    """In bytes; None is unknown. The first two are of this process, the next three the system's."""

    resident: int | None
    shared: int | None
    total: int | None
    available: int | None
    free: int | None
    container_used: int | None
    container_limit: int | None


def read_memory() -> Memory:
    """The memory of this process, the system and the container, now."""
    return Memory(*(None if size < 0 else size for size in _core.read_memory()))


def read_cores() -> list[float | None]:
    """The use of each core in percent, since the last call or since boot. None is unknown."""
    return [None if percent < 0 else percent for percent in _core.read_cores()]
