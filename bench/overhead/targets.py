"""The project's cost targets, each judged from the results."""

from collections.abc import Iterator
from dataclasses import dataclass

from . import estimates, solo
from .estimates import Estimate, figure_above, percent_above, time_above
from .results import Results
from .tools import PEERS
from .workloads import JOBS, LARGE, SLOWING, SMALL, STORM, Workload


@dataclass(frozen=True)
class Target:
    row: str
    text: str
    measured: Estimate | None
    limit: float
    unit: str
    tools: tuple[str, ...]
    excluded: float | None = None  # if given, the interval may reach from the limit up to this

    @property
    def verdict(self) -> str:
        if self.measured is None:
            return "not measured"
        highest = self.limit if self.excluded is None else self.excluded
        if (
            self.measured.mean <= self.limit
            and self.measured.mean + self.measured.margin <= highest
        ):
            return "met"
        if self.measured.mean - self.measured.margin > self.limit:
            return "MISSED"
        return "within the noise"


def scaled(estimate: Estimate | None, factor: float) -> Estimate | None:
    return estimate.scaled(factor) if estimate else None


def exactly(value: float | None) -> Estimate | None:
    return None if value is None else Estimate(value, 0)


def time_target(
    results: Results, workload: Workload, text: str, limit: float, tool: str, **others: float
) -> Target:
    above = scaled(time_above(results, workload.name, tool, **others), 1 / workload.unit_ns)
    return Target(workload.name, text, above, limit, workload.unit.split()[0], (tool, *others))


def half_of_peer(results: Results, workload: Workload, tool: str, peer: str) -> Target:
    text = f"{tool} above half of what {peer} adds"
    return time_target(results, workload, text, 0, tool, **{peer: 0.5, "none": 0.5})


def full_mode_time(results: Results) -> Iterator[Target]:
    for workload in STORM:
        yield time_target(results, workload, "full above the floor", 0.1, "full", floor=1)
    for workload in STORM + JOBS:
        yield time_target(results, workload, "full above nsys", 0, "full", nsys=1)
    for peer in ("nsys", "torch.profiler"):
        yield half_of_peer(results, SMALL, "full", peer)


def full_mode_space(results: Results) -> Iterator[Target]:
    for name in (solo.name_of(workload.name) for workload in JOBS):
        size = exactly(estimates.bytes_a_kernel(results.of(name, "full")))
        yield Target(name, "full's tape size a kernel", size, 5, "B", ("full",))
    for name in ("storm", *(workload.name for workload in JOBS)):
        tools = ("full", "floor")
        above = scaled(figure_above(results, name, "resident_bytes", *tools), 1e-6)
        yield Target(name, "full's resident memory above the floor", above, 32, "MB", tools)


def exit_delay(results: Results) -> Iterator[Target]:
    tools = ("gputape", "none")
    for figure, what in (("process_exit_ns", "the process"), ("command_exit_ns", "gputape run")):
        delay = scaled(figure_above(results, "exit", figure, *tools), 1e-6)
        yield Target("exit", f"delay to the end of {what}", delay, 100, "ms", tools)


def default_against_peers(results: Results, workload: Workload) -> Iterator[Target]:
    added = {p: a for p in PEERS if (a := time_above(results, workload.name, p, none=1))}
    if not added:
        return
    cheapest = min(added, key=lambda peer: added[peer].mean)
    target = half_of_peer(results, workload, "gputape", cheapest)
    if target.measured and added[cheapest].mean <= added[cheapest].margin:
        # The target holds only where the peer's own cost stands clear of the noise.
        unresolved = Estimate(target.measured.mean, float("inf"))
        target = Target(target.row, target.text, unresolved, 0, target.unit, target.tools)
    yield target


def with_all_windows(results: Results, workload: Workload, added: Estimate) -> Estimate | None:
    """Tops the windows of the timed slices up to their share of a long run, but never down."""
    timed, alone = (
        estimates.windows_percent(results.of(name, "gputape"), workload)
        for name in (workload.name, solo.name_of(workload.name))
    )
    if timed is None or alone is None:
        return None
    return Estimate(added.mean + max(alone - timed, 0), added.margin)


def default_mode_time(results: Results) -> Iterator[Target]:
    for workload in JOBS:
        name, tools = workload.name, ("gputape", "none")
        added = percent_above(results, name, *tools)
        yield Target(name, "gputape above no tool", added, 1, "%", tools, excluded=2)
        whole = added and with_all_windows(results, workload, added)
        yield Target(name, "the same with a long run's windows", whole, 1, "%", tools, excluded=2)
        yield from default_against_peers(results, workload)


def default_mode_accuracy(results: Results) -> Iterator[Target]:
    for workload in JOBS:
        name, tools = solo.name_of(workload.name), ("full", "gputape")
        full, default = (results.of(name, tool) for tool in tools)
        exact, estimated = (estimates.gpu_ns_a_step(each, workload) for each in (full, default))
        error = exactly(100 * abs(estimated / exact - 1) if exact and estimated else None)
        yield Target(name, "GPU time a step, error", error, 3, "%", tools)
        error = exactly(estimates.worst_share_error(full, default))
        yield Target(name, "top ten shares, worst error", error, 1.5, "points", tools)
        holds = [p.longest_hold_ns for p in estimates.periods(default)]
        hold = max((ns / 1e6 for ns in holds if ns is not None), default=None)
        yield Target(name, "longest hold", exactly(hold), 25, "ms", ("gputape",))
    for workload in SLOWING:
        found = [w.slowdowns for w in results.of(workload.name, "gputape")]
        missed = exactly(found.count([]) if found and None not in found else None)
        yield Target(workload.name, "slower kernels not named", missed, 0, "", ("gputape",))


def pc_sampling(results: Results) -> Iterator[Target]:
    name, tools = LARGE.name, ("samples", "none")
    if not (percent := percent_above(results, name, *tools)):
        return
    yield Target(name, "samples above no tool", percent, 2, "%", tools)
    text, tenth = "samples above a tenth of what Proton's add", {"proton-samples": 0.1, "none": 0.9}
    yield time_target(results, LARGE, text, 0, "samples", **tenth)
    tools = ("samples", "full")
    above = scaled(figure_above(results, name, "resident_bytes", *tools), 1e-6)
    yield Target(name, "resident memory that samples add", above, 150, "MB", tools)


def counters(results: Results) -> Iterator[Target]:
    name, tools = LARGE.name, ("counters", "full")
    if percent := percent_above(results, name, *tools):
        yield Target(name, "counters above tracing", percent, 0.5, "%", tools)


def all_targets(results: Results) -> list[Target]:
    modes = (default_mode_time, default_mode_accuracy, full_mode_time, full_mode_space)
    groups = (*modes, exit_delay, pc_sampling, counters)
    return [target for group in groups for target in group(results)]
