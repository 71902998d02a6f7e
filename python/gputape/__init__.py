"""A flight recorder for GPU programs.

Annotations do nothing until the program runs under `gputape run` or enters `gputape.record()`.
"""

# The extension calls the first; importing it here keeps that out of the first scope.
from gputape import _blocks, _core  # noqa: F401
from gputape._annotations import Memory, State, name_category, name_thread, read_cores, read_memory
from gputape._core import (
    Error,
    Scope,
    capture,
    capture_start,
    capture_stop,
    counter,
    is_recording,
    mark,
    memory_released,
    name_device,
    name_event,
    name_stream,
    range_begin,
    range_end,
    sampling,
    scope,
    state,
    state_color,
    step,
    time_begin,
    time_end,
)
from gputape._recording import Recording, record
from gputape._report import Report, report
from gputape._samples import PcRegion, pc_region

__version__ = _core.VERSION
__all__ = [
    "Error",
    "Memory",
    "PcRegion",
    "Recording",
    "Report",
    "Scope",
    "State",
    "capture",
    "capture_start",
    "capture_stop",
    "counter",
    "is_recording",
    "mark",
    "memory_released",
    "name_category",
    "name_device",
    "name_event",
    "name_stream",
    "name_thread",
    "pc_region",
    "range_begin",
    "range_end",
    "read_cores",
    "read_memory",
    "record",
    "report",
    "sampling",
    "scope",
    "state",
    "state_color",
    "step",
    "time_begin",
    "time_end",
]
