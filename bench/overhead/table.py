"""The results as text."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator

from . import estimates, solo
from .estimates import Estimate, known
from .results import Results
from .targets import Target, all_targets, scaled
from .workloads import CPU, STORM, TORCH, Workload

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


def time_rows(results: Results, workload: Workload) -> Iterator[Row]:
    title = f"{workload.title}, {workload.unit}"
    yield [title, "median", "quartiles", "added", "added %", "workers", "timed s"]
    bare = estimates.worker_means(results, workload.name, "none")
    for tool in results.tools():
        workers = results.slices(workload.name, tool)
        times = sorted(ns / workload.unit_ns for slices in workers for ns in slices)
        if not times:
            continue
        added = estimates.time_above(results, workload.name, tool, none=1)
        added = None if tool == "none" else added
        yield [
            f"  {tool}",
            f"{statistics.median(times):.3f}",
            f"{times[len(times) // 4]:.3f}-{times[len(times) * 3 // 4]:.3f}",
            interval(scaled(added, 1 / workload.unit_ns), 3),
            interval(added.scaled(100 / statistics.fmean(bare)) if added else None, 2),
            str(len(workers)),
            f"{sum(times) * workload.unit_ns * workload.units_a_slice / 1e9:.1f}",
        ]


def median_millions(values: list[float], digits: int) -> str:
    return f"{statistics.median(values) / 1e6:.{digits}f}" if values else "-"


def space_rows(results: Results) -> Iterator[Row]:
    yield ["program", "tool", "peak resident MB", "output MB", "kernels", "bytes each", "dropped"]
    for program, tool in dict.fromkeys((w.program, w.tool) for w in results.workers):
        workers = results.of(program, tool)
        size, dropped = estimates.bytes_a_kernel(workers), known(workers, "dropped_events")
        size = size if program in map(solo.name_of, (each.name for each in TORCH)) else None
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
    ran = {name for w in results.workers for name in (w.program, *w.slices)}
    for target in all_targets(results):
        if target.row in ran:
            measured = interval(target.measured, 3 if target.unit in ("µs", "ms") else 2)
            limit = f"{target.limit:g} {target.unit}"
            yield [target.row, target.text, measured, limit, verdict(results, target)]


def problems(results: Results) -> str:
    failed = [worker for worker in results.workers if worker.problem]
    counts = Counter((worker.program, worker.tool) for worker in failed)
    examples = {(worker.program, worker.tool): worker.problem for worker in failed}
    return "".join(
        f"FAILED: {count} x {program} under {tool}: {examples[program, tool]}\n"
        for (program, tool), count in counts.items()
    )


def render(results: Results) -> str:
    times = [aligned(list(time_rows(results, workload))) for workload in (*STORM, *TORCH, CPU)]
    return "".join(
        [
            f"{results.machine}\nadded: mean against no tool, ± 95% interval over workers\n\n",
            *times,
            aligned(list(space_rows(results)), text_columns=2),
            aligned(list(exit_rows(results))),
            aligned(list(target_rows(results)), text_columns=2),
            problems(results),
        ]
    )
