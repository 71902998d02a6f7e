"""`gputape import` and `report` against Holistic Trace Analysis (HTA), on the same trace.

  python3 bench/import_speed.py                   time and memory, on a generated trace of 200 MB
  python3 bench/import_speed.py --trace FILE      the same on yours
  python3 bench/import_speed.py --totals FILE...  busy and idle time by both

HTA takes waits on a stream for GPU work, drops work whose launch is not in the trace, and rounds
to whole microseconds. So --totals compares again without those events and that rounding.

HTA loads the trace and gives its temporal and its kernel breakdown. It needs `scripts/setup test`.
"""

import argparse
import gzip
import json
import random
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import GPUTAPE, ROOT, Cost, run

HTA = """
import json, sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_files={0: sys.argv[1]}, include_last_profiler_step=True)
row = analysis.get_temporal_breakdown(visualize=False).iloc[0]
analysis.get_gpu_kernel_breakdown(visualize=False)
print(json.dumps([float(row["kernel_time(us)"]) * 1000, float(row["idle_time(us)"]) * 1000]))
"""
OPERATORS = ["linear", "addmm", "convolution", "batch_norm", "relu", "add_", "mul", "softmax"]
LAUNCH = (
    '"queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, '
    '"shared memory": 0, "blocks per SM": 7.5, "warps per SM": 30.0, "grid": [{}, 1, 1], '
    '"block": [128, 1, 1], "est. achieved occupancy %": 47'
)


def microseconds(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"


def event(category: str, name: str, start: int, duration: int, args: str, row: int = 900) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": {row // 8 * 8}, '
        f'"tid": {row},\n    "ts": {microseconds(start)}, "dur": {microseconds(duration)},\n'
        f'    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def arrow(phase: str, number: int, start: int, row: int) -> str:
    return (
        f'  {{\n    "ph": "{phase}", "id": {number}, "pid": {row // 8 * 8}, "tid": {row}, '
        f'"ts": {microseconds(start)},\n    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  }},\n'
    )


def step_events(number: int, on_gpu: bool) -> Iterator[str]:
    """A thousand launches, each under four operators: about the mix of a ResNet's trace."""
    chance, begin = random.Random(number), 4 * 10**15 + number * 101 * 10**6
    if not on_gpu:
        yield event("user_annotation", f"ProfilerStep#{number}", begin, 100_500_000, '"Ev Idx": 0')
    for i in range(1000):
        at, launch = begin + i * 100_000 + chance.randrange(9000), number * 1000 + i + 1
        name, ids = OPERATORS[i % len(OPERATORS)], f'"External id": {launch}'
        lengths = [80_000 - 15_000 * depth + chance.randrange(5000) for depth in range(4)]
        if on_gpu:
            functor = f"at::native::{name}_functor<float, {i % 40}>, at::detail::Array<char*, 3>"
            kernel = f"void at::native::elementwise_kernel<4, {functor} >(int, {functor})"
            ids += f', "correlation": {launch}'
            shape = LAUNCH.format(64 << i % 5)
            yield event("cuda_runtime", "cudaLaunchKernel", at + 9000, lengths[3] // 3, ids)
            yield arrow("s", launch, at + 9000, 900)
            yield event("kernel", kernel, at + 30_000, lengths[1], f"{ids}, {shape}", 7)
            yield arrow("f", launch, at + 30_000, 7)
        else:
            for depth, length in enumerate(lengths):
                args = f'{ids},"Record function id": 0, "Ev Idx": {launch * 4 + depth}'
                yield event("cpu_op", f"aten::{'_' * depth}{name}", at + depth * 2000, length, args)


def generate(path: Path, megabytes: int) -> None:
    step_bytes = sum(len(text) for on_gpu in (False, True) for text in step_events(50, on_gpu))
    with gzip.open(path, "wt", 6) if path.suffix == ".gz" else path.open("w") as file:
        file.write('{"schemaVersion": 1, "distributedInfo": {"rank": 0},\n')
        file.write('"baseTimeNanoseconds": 1735632360000000000, "traceEvents": [\n')
        for on_gpu in False, True:
            for number in range(-(-megabytes * 10**6 // step_bytes)):
                file.writelines(step_events(number, on_gpu))
        file.write('{"ph": "M", "name": "process_name", "ts": 0, "pid": 896, "tid": 0, ')
        file.write('"args": {"name": "python"}}]}\n')


def run_gputape(trace: Path, tape: Path) -> Cost:
    shutil.rmtree(tape, ignore_errors=True)
    first = run(GPUTAPE, "import", trace, "-o", tape)
    then = run(GPUTAPE, "report", tape, "--json")
    peak = max(first.megabytes, then.megabytes)
    return Cost(first.wall + then.wall, first.cpu + then.cpu, peak, then.output)


def run_hta(trace: Path, rounds_times: bool = True) -> Cost:
    setting = f"HTA_DISABLE_NS_ROUNDING={int(not rounds_times)}"
    return run("env", setting, ROOT / ".venv/hta/bin/python", "-c", HTA, trace.resolve())


def without_disputed_events(trace: Path, copy: Path) -> Path:
    content = json.loads((gzip.decompress if trace.suffix == ".gz" else bytes)(trace.read_bytes()))
    events = [each for each in content["traceEvents"] if each.get("cat") != "cuda_sync"]
    correlated = [each for each in events if "correlation" in each.get("args", {})]
    calls = ("cuda_runtime", "cuda_driver", "Runtime")
    launches = {None} | {each["args"]["correlation"] for each in correlated if each["cat"] in calls}
    kept = [each for each in events if each.get("args", {}).get("correlation") in launches]
    copy.write_text(json.dumps(content | {"traceEvents": kept}))
    return copy


def compare_totals(name: str, ours: Cost, theirs: Cost) -> None:
    span, idle = json.loads(theirs.output.splitlines()[-1])
    device = json.loads(ours.output)["devices"][0]
    busy = device["busy_ns"]
    parts = {"busy": (busy, span - idle), "idle": (device["span_ns"] - busy, idle)}
    texts = (
        f"{part} {own / 1e6:.3f} ms, HTA {hta / 1e6:.3f} ms ({(own - hta) / max(hta, 1):+.2%})"
        for part, (own, hta) in parts.items()
    )
    print(f"{name}: {'; '.join(texts)}")


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def compare_costs(trace: Path, tape: Path, rounds: int) -> None:
    pairs = [(run_gputape(trace, tape), run_hta(trace)) for _ in range(rounds)]
    print(f"{trace.stat().st_size / 1e6:.0f} MB; median (least to most) of {rounds} rounds")
    for field, title in ("wall", "seconds"), ("cpu", "CPU seconds"), ("megabytes", "peak MB"):
        ours, theirs = ([getattr(pair[side], field) for pair in pairs] for side in (0, 1))
        ratios = [other / own for own, other in zip(ours, theirs, strict=True)]
        print(f"{title}: gputape {spread(ours)}, HTA {spread(theirs)}, ratio {spread(ratios)}")
    compare_totals("totals, which HTA rounds", *pairs[0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--trace", type=Path)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--gzip", action="store_true", help="pack the generated trace")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--totals", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        tape = Path(name) / "imported.tape"
        for trace in options.totals:
            try:
                compare_totals(str(trace), run_gputape(trace, tape), run_hta(trace))
                same = without_disputed_events(trace, Path(name) / "same.json")
                compare_totals("  alike", run_gputape(same, tape), run_hta(same, False))
            except RuntimeError as error:
                print(f"{trace}: failed: {error}")
        if not options.totals:
            trace = options.trace or Path(name) / ("trace.json" + ".gz" * options.gzip)
            if not options.trace:
                generate(trace, options.megabytes)
            compare_costs(trace, tape, options.rounds)


if __name__ == "__main__":
    main()
