"""Regions of PC sampling."""

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace

from gputape import _core


class PcRegion(SimpleNamespace):
    """The totals of a region, once its block has ended. Without samples, `error` says why."""

    samples: int | None
    dropped: int | None
    stalls: dict[str, int]  # the largest first
    error: str | None


@contextlib.contextmanager
def pc_region(name: object) -> Iterator[PcRegion]:
    """Samples the GPU work of a block, and waits for the GPU at both of its ends.

    It needs a recording with `pc_sampling=True` or `pc_when="regions"`. The block runs either way.
    """
    totals, handle = PcRegion(samples=None, dropped=None, stalls={}, error=None), None
    try:
        handle = _core.pc_region_begin(name)
    except _core.Error as error:
        totals.error = str(error)
    try:
        yield totals
    finally:
        if handle:
            _end(handle, totals)


def _end(handle: bytes, totals: PcRegion) -> None:
    try:
        stalls, totals.dropped = _core.pc_region_end(handle)
    except _core.Error as error:
        totals.error = str(error)
    else:
        totals.stalls = dict(stalls)
        totals.samples = sum(totals.stalls.values())
