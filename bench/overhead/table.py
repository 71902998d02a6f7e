"""The results as text."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator

from . import estimates, solo
from .estimates import Estimate, known
from .results import Results, WorkerResult
from .targets import Target, all_targets, scaled
from .workloads import CPU, JOBS, SLOWING, STORM, Workload

Row = list[str]


def aligned(rows: list[Row], text_columns: int = 1) -> str:
    if len(rows) < 2:
        return ""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<" * text_columns + ">" * len(widths)
    lines = (
        "  ".join(f"{cell:{sides[i]}{widths[i]}}" for i, cell in enumerate(row)) for row in rows
    )
    return "\n".join(lines) + "\n\n"


def interval(estimate: Estimate | None, digits: int) -> str:
    if estimate is None:
        return "-"
    margin = f" ± {estimate.margin:.{digits}f}" if estimate.margin else ""
    return f"{estimate.mean:+.{digits}f}{' ± ?' if math.isinf(estimate.margin) else margin}"


def figure(value: float | None, digits: int, unit: float = 1) -> str:
    return "-" if value is None else f"{value / unit:.{digits}f}"


def traced_percent(workers: list[WorkerResult]) -> float | None:
    periods = estimates.periods(workers)
    launches = sum(period.launches for period in periods)
    return 100 * sum(period.traced for period in periods) / launches if launches else None


def time_rows(results: Results, workload: Workload) -> Iterator[Row]:
    title = f"{workload.title}, {workload.unit}"
    spread = ["median", "quartiles", "added", "added %", "longest +ms"]
    yield [title, *spread, "traced %", "windows %", "workers", "timed s"]
    for tool in results.tools():
        workers = results.slices(workload.name, tool)
        times = sorted(ns / workload.unit_ns for slices in workers for ns in slices)
        if not times:
            continue
        added = percent = None
        if tool != "none":
            added = estimates.time_above(results, workload.name, tool, none=1)
            percent = estimates.percent_above(results, workload.name, tool, "none")
        median, slice_ns = statistics.median(times), workload.unit_ns * workload.units_a_slice
        own = results.of(workload.name, tool)  # none of a storm, whose workloads share a tape
        yield [
            f"  {tool}",
            f"{median:.3f}",
            f"{times[len(times) // 4]:.3f}-{times[len(times) * 3 // 4]:.3f}",
            interval(scaled(added, 1 / workload.unit_ns), 3),
            interval(percent, 2),
            figure((times[-1] - median) * slice_ns, 1, 1e6),
            figure(traced_percent(own), 1),
            figure(estimates.windows_percent(own, workload), 2),
            str(len(workers)),
            figure(sum(times) * slice_ns, 1, 1e9),
        ]


def solo_rows(results: Results) -> Iterator[Row]:
    work = ["timed s", "step ms", "longest +ms", "kernels a step", "GPU ms a step", "traced %"]
    yield ["alone", "tool", *work, "windows", "ms each", "windows %", "hold ms", "beside"]
    for workload in JOBS:
        for worker in results.workers:
            if worker.program != solo.name_of(workload.name) or not (period := worker.timed):
                continue
            if not (slices := estimates.all_slices([worker], workload)):
                continue
            steps = len(slices) * workload.units_a_slice
            each = (
                period.windows_ns / period.windows if period.windows_ns and period.windows else None
            )
            yield [
                workload.name,
                worker.tool,
                figure(sum(slices), 1, 1e9),
                figure(sum(slices) / steps, 3, 1e6),
                figure(max(slices) - statistics.median(slices), 1, 1e6),
                figure(period.launches / steps, 2),
                figure(estimates.gpu_ns_a_step([worker], workload), 4, 1e6),
                figure(traced_percent([worker]), 1),
                figure(period.windows, 0),
                figure(each, 1, 1e6),
                figure(estimates.windows_percent([worker], workload), 2),
                figure(period.longest_hold_ns, 1, 1e6),
                str(worker.beside),
            ]


def solo_remarks(results: Results) -> str:
    lines = []
    if shared := dict.fromkeys(worker.program for worker in results.workers if worker.beside):
        lines.append(f"Shared the GPU, which stretches kernels and waits: {', '.join(shared)}")
    for workload in SLOWING:
        for worker in results.workers:
            if worker.program == workload.name and worker.slowdowns is not None:
                said = " ".join(worker.slowdowns) or "NO FINDING NAMES IT"
                planted = f"A kernel of a {workload.title} job turned {solo.SLOWER_PERCENT}% slower"
                lines.append(f"{planted}, under {worker.tool}: {said}")
    return "".join(f"{line}\n\n" for line in lines)


def median_millions(values: list[float], digits: int) -> str:
    return f"{statistics.median(values) / 1e6:.{digits}f}" if values else "-"


def space_rows(results: Results) -> Iterator[Row]:
    yield ["program", "tool", "peak resident MB", "output MB", "kernels", "bytes each", "dropped"]
    for program, tool in dict.fromkeys((w.program, w.tool) for w in results.workers):
        workers = results.of(program, tool)
        size, dropped = estimates.bytes_a_kernel(workers), known(workers, "dropped_events")
        size = size if program in map(solo.name_of, (each.name for each in JOBS)) else None
        kernels = known(workers, "kernels")
        if output := known(workers, "output_bytes"):
            yield [
                program,
                tool,
                median_millions(known(workers, "resident_bytes"), 0),
                median_millions(output, 3),
                f"{statistics.median(kernels):.0f}" if kernels else "-",
                "-" if size is None else f"{size:.2f}",
                str(sum(dropped)) if dropped else "-",
            ]


def exit_rows(results: Results) -> Iterator[Row]:
    yield ["end of main after a million kernels, ms to", "end of process", "end of command"]
    for tool in results.tools():
        workers = results.of("exit", tool)
        if command := known(workers, "command_exit_ns"):
            process = known(workers, "process_exit_ns")
            yield [f"  {tool}", median_millions(process, 1), median_millions(command, 1)]


def verdict(results: Results, target: Target) -> str:
    program = "storm" if target.row in (workload.name for workload in STORM) else target.row
    failed = any(w.problem for tool in target.tools for w in results.of(program, tool))
    return target.verdict + (" (a worker failed)" if failed else "")


def target_rows(results: Results) -> Iterator[Row]:
    yield ["row", "target", "measured", "at most", "verdict"]
    ran = {(name, w.tool) for w in results.workers for name in (w.program, *w.slices)}
    for target in all_targets(results):
        if all((target.row, tool) in ran for tool in target.tools):
            measured = interval(target.measured, 3 if target.unit in ("µs", "ms") else 2)
            limit = f"{target.limit:g} {target.unit}"
            limit += "" if target.excluded is None else f", surely {target.excluded:g}"
            yield [target.row, target.text, measured, limit, verdict(results, target)]


def problems(results: Results) -> str:
    failed = [worker for worker in results.workers if worker.problem]
    counts = Counter((worker.program, worker.tool) for worker in failed)
    examples = {(worker.program, worker.tool): worker.problem for worker in failed}
    return "".join(
        f"FAILED: {count} x {program} under {tool}: {examples[program, tool]}\n"
        for (program, tool), count in counts.items()
    )


def times(results: Results, workloads: tuple[Workload, ...]) -> str:
    return "".join(aligned(list(time_rows(results, workload))) for workload in workloads)


def render(results: Results) -> str:
    return "".join(
        [
            f"{results.machine}\nadded: mean against no tool, ± 95% interval over workers\n",
            "longest: the longest slice above the median one\n\n",
            times(results, (*STORM, *JOBS, CPU)),
            aligned(list(solo_rows(results)), text_columns=2),
            solo_remarks(results),
            aligned(list(space_rows(results)), text_columns=2),
            aligned(list(exit_rows(results))),
            aligned(list(target_rows(results)), text_columns=2),
            problems(results),
        ]
    )
