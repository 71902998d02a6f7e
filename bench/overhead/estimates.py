"""Means with 95% intervals.

Slices of one process share its memory layout, so they are not independent: a worker's mean is one
observation. All workers run the same rounds, so what a round does to all cancels in a difference.
The workers of a block run back to back, so a block's difference is free of briefer spells too.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .results import Period, Results, WorkerResult
from .workloads import Workload

# Student's t at 97.5%, by degrees of freedom.
T_975 = {1: 12.706, 1.5: 6.017, 2: 4.303, 2.5: 3.575, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}
T_975 |= {8: 2.306, 10: 2.228, 15: 2.131, 20: 2.086, 30: 2.042, 60: 2.000}
TOP_KERNELS = 10
FEWEST_BLOCKS = 6  # with fewer, pairing loses more degrees of freedom than it is worth


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float  # infinite when one worker leaves the variation unknown

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.mean * factor, self.margin * factor)


def combine(*terms: tuple[float, Sequence[float]]) -> Estimate | None:
    """The sum of factor times the mean of each sample, with Welch's interval."""
    if not all(sample for _, sample in terms):
        return None
    mean = sum(factor * statistics.fmean(sample) for factor, sample in terms)
    if any(len(sample) < 2 for _, sample in terms):
        return Estimate(mean, math.inf)
    parts = [(f * f * statistics.variance(s) / len(s), len(s) - 1) for f, s in terms]
    variance = sum(part for part, _ in parts)
    if variance == 0:
        return Estimate(mean, 0)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    t = min(value for degrees, value in T_975.items() if degrees <= freedom + 1e-9)
    return Estimate(mean, t * math.sqrt(variance))


def worker_means(results: Results, workload: str, tool: str) -> list[float]:
    return [statistics.fmean(slices) for slices in results.slices(workload, tool)]


def time_above(results: Results, workload: str, tool: str, **others: float) -> Estimate | None:
    """Nanoseconds a unit that `tool` takes above the weighted sum of the others."""
    weights = {tool: 1.0} | {name: -weight for name, weight in others.items()}
    terms = [(weight, worker_means(results, workload, name)) for name, weight in weights.items()]
    programs = {worker.program for worker in results.workers if workload in worker.slices}
    sizes = {len(results.of(program, name)) for program in programs for name in weights}
    sizes |= {len(means) for _, means in terms}
    if len(sizes) == 1 and (blocks := sizes.pop()) >= FEWEST_BLOCKS:
        return combine((1, [sum(w * means[at] for w, means in terms) for at in range(blocks)]))
    return combine(*terms)


def percent_above(results: Results, workload: str, tool: str, other: str) -> Estimate | None:
    added = time_above(results, workload, tool, **{other: 1})
    return added and added.scaled(100 / statistics.fmean(worker_means(results, workload, other)))


def all_slices(workers: list[WorkerResult], workload: Workload) -> list[float]:
    """Their nanoseconds, of a program with this one workload."""
    each = (ns for worker in workers for slices in worker.slices.values() for ns in slices)
    return [ns * workload.units_a_slice for ns in each]


def periods(workers: list[WorkerResult]) -> list[Period]:
    return [worker.timed for worker in workers if worker.timed]


def windows_percent(workers: list[WorkerResult], workload: Workload) -> float | None:
    """What detail windows cost, as a share of the timed slices. Ranks hold each other up."""
    costs = [period.windows_ns for period in periods(workers) if period.windows_ns is not None]
    timed = sum(all_slices(workers, workload))
    return 100 * sum(costs) / timed if costs and timed else None


def gpu_ns_a_step(workers: list[WorkerResult], workload: Workload) -> float | None:
    total = sum(sum(period.kernel_ns.values()) for period in periods(workers))
    steps = len(all_slices(workers, workload)) * workload.units_a_slice
    return total / steps if total and steps else None


def known(workers: list[WorkerResult], figure: str) -> list[float]:
    return [value for worker in workers if (value := getattr(worker, figure)) is not None]


def figure_above(
    results: Results, program: str, figure: str, tool: str, other: str
) -> Estimate | None:
    return combine(
        (1, known(results.of(program, tool), figure)),
        (-1, known(results.of(program, other), figure)),
    )


def bytes_a_kernel(workers: list[WorkerResult]) -> float | None:
    counted = [worker for worker in workers if worker.kernels]
    if not counted:
        return None
    return sum(known(counted, "output_bytes")) / sum(known(counted, "kernels"))


def kernel_shares(workers: list[WorkerResult]) -> dict[str, float]:
    totals: dict[str, int] = {}
    for period in periods(workers):
        for name, ns in period.kernel_ns.items():
            totals[name] = totals.get(name, 0) + ns
    whole = sum(totals.values())
    return {name: 100 * ns / whole for name, ns in totals.items()} if whole else {}


def worst_share_error(full: list[WorkerResult], default: list[WorkerResult]) -> float | None:
    """In points, over the top kernels of either mode."""
    exact, estimated = kernel_shares(full), kernel_shares(default)
    if not exact or not estimated:
        return None
    top = [
        name
        for shares in (exact, estimated)
        for name in sorted(shares, key=shares.__getitem__)[-TOP_KERNELS:]
    ]
    return max(abs(exact.get(name, 0) - estimated.get(name, 0)) for name in top)
