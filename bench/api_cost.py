"""What each call of the API costs through C, C++, NVTX and Python, recording and idle.

    PYTHONPATH=build/python python bench/api_cost.py [--rounds N] [--only python|native]

Cases take turns in slices of well under a millisecond. A figure is the median over the rounds of
the thread's CPU time for one use, in Python less that of the same code without the annotation.
Start, stop and report are wall time. PyTorch's rows and the peers need their packages installed.
Exits with 1 if a target is missed.
"""

import argparse
import importlib
import importlib.util
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gputape

NATIVE = Path(gputape.__file__).parents[2] / "bench" / "api_cost"
FACES = ("C", "C++", "NVTX", "Python")
TARGET_NS = 150
TARGET_RATIO = 10
SLICE_NS = 500_000
RECORD_FUNCTION = "peer: record_function, profiler off"
TARGETED = ("scope", "scope, registered or kept", "scope, decorator", "scope, a function's only")

# The nanoseconds of each round, by case, face and state.
Samples = dict[str, dict[tuple[str, str], list[float]]]


class Case(NamedTuple):
    code: str
    bare: str = "pass"
    definition: str = "def"
    uses: int = 1


SETUP = """
kept, usual, long, huge = gputape.scope("x"), "model.layers.7.attention", "n" * 240, "n" * 10_000
many = [f"model.layers.{number}" for number in range(10_000)]
executing = gputape.State.EXECUTING
def plain(): pass
def items(): yield from range(100)
def scoped():
    with gputape.scope("x"): pass
def descend(depth):
    if depth: descend(depth - 1)
def nest(depth):
    with gputape.scope("level"):
        if depth: nest(depth - 1)
class Pause:
    def __await__(self): return iter(())
async def task(): pass
pause, decorated, scoped_items, scoped_task = Pause(), kept(plain), kept(items), kept(task)
gputape.capture_start()
"""
CASES = {
    "scope": Case('with gputape.scope("x"): pass'),
    "scope, registered or kept": Case("with kept: pass"),
    "scope, name in a variable": Case("with gputape.scope(usual): pass"),
    "scope with attributes": Case(
        'with gputape.scope("x", domain="loader", color="red", payload=7): pass'
    ),
    "scope, decorator": Case("decorated()", "plain()"),
    "scope, a function's only": Case("scoped()", "plain()"),
    "scope, in a coroutine": Case('with gputape.scope("x"): pass', definition="async def"),
    "scope, around an await": Case(
        'with gputape.scope("x"): await pause', "await pause", "async def"
    ),
    "scope, decorated coroutine": Case("await scoped_task()", "await task()", "async def"),
    "scope, decorated generator": Case("sum(scoped_items())", "sum(items())", uses=100),
    "range": Case('gputape.range_end(gputape.range_begin("x"))'),
    "range by title": Case('gputape.time_begin("x"); gputape.time_end("x")'),
    "pipeline state": Case('with gputape.state("stage", executing): pass'),
    "mark": Case('gputape.mark("x")'),
    "counter": Case('gputape.counter("x", 1.5)'),
    "step": Case("gputape.step()"),
    "name a thread": Case('gputape.name_thread("worker")'),
    "name a stream": Case('gputape.name_stream(0, "copies")'),
    "capture, start and stop": Case("gputape.capture_stop(); gputape.capture_start()"),
    "sampling, start and stop": Case("with gputape.sampling(): pass"),
    "read memory": Case("gputape.read_memory()"),
    "read cores": Case("gputape.read_cores()"),
    "scope, name of 240 bytes": Case("with gputape.scope(long): pass"),
    "scope, name of 10,000 bytes": Case("with gputape.scope(huge): pass"),
    "scope, 200 deep": Case("nest(199)", "descend(199)", uses=200),
    "name one of 1,000 categories": Case('gputape.name_category(i % 1000, "category")', "i % 1000"),
    "scope, 10,000 names": Case("with gputape.scope(many[i % 10000]): pass", "many[i % 10000]"),
    "scope, 200,000 names": Case(
        'with gputape.scope(f"r {i % 200000}"): pass', 'f"r {i % 200000}"'
    ),
}

TORCH_SETUP = """
from gputape.torch import module_scopes, operator_scopes
torch.set_num_threads(1)
x = torch.ones(1, requires_grad=True)
def wide(count): return torch.nn.Sequential(*[torch.nn.Tanh() for _ in range(count - 1)])
def deep(count): return torch.nn.Sequential(deep(count - 1), torch.nn.Tanh()) if count else wide(1)
models = {"small": wide(100), "wide": wide(1000), "deep": deep(50)}
def train(model): models[model](x).backward()
def infer(model):
    with torch.no_grad(): models[model](x)
def operate():
    for _ in range(100): torch.neg(x)
def hooked(run, model, **options):
    with untimed(): scopes = module_scopes(models[model], **options)
    run(model)
    with untimed(): scopes.remove()
"""


def module_case(run: str, model: str, modules: int, options: str = "") -> Case:
    return Case(f"hooked({run}, {model!r}, {options})", f"{run}({model!r})", uses=modules)


OPTIONAL = {
    "torch": {
        "module, without gradients": module_case("infer", "small", 100),
        "module, backward=False": module_case("train", "small", 100, "backward=False"),
        "module, with its backward": module_case("train", "small", 100),
        "the same, one of 1,000": module_case("train", "wide", 1000),
        "the same, 50 deep": module_case("train", "deep", 101),
        "operator": Case("with operator_scopes(): operate()", "operate()", uses=100),
        RECORD_FUNCTION: Case('with torch.profiler.record_function("x"): pass'),
    },
    "nvtx": {"peer: nvtx.annotate": Case('with nvtx.annotate("x"): pass')},
}


class Untimed:
    spent = 0

    def __enter__(self) -> None:
        Untimed.spent -= time.thread_time_ns()

    def __exit__(self, *exception: object) -> None:
        Untimed.spent += time.thread_time_ns()


def timer(code: str, definition: str, names: dict[str, Any]) -> Callable[[], float]:
    """A function that runs the code for about one slice and gives the nanoseconds a run."""
    exec(f"{definition} loop(numbers):\n for i in numbers:\n  {code}", names)
    loop, done = names.pop("loop"), 0

    def timed(count: int) -> float:
        nonlocal done
        done += count
        start = time.thread_time_ns() - Untimed.spent
        if coroutine := loop(range(done - count, done)):
            next(coroutine.__await__(), None)
        return (time.thread_time_ns() - Untimed.spent - start) / count

    timed(1)
    count = int(SLICE_NS / timed(int(SLICE_NS / timed(1)) + 1)) + 1
    return lambda: timed(count)


def take_turns(
    cases: dict[str, Case], names: dict[str, Any], rounds: int, state: str, samples: Samples
) -> None:
    timers = [
        (title, timer(case.code, case.definition, names), timer(case.bare, case.definition, names))
        for title, case in cases.items()
    ]
    for name in names["many"] + [f"r {number}" for number in range(20_000)]:
        gputape.mark(name)  # from here on the table of names is full
    for round_ in range(rounds):
        for title, annotated, bare in timers:
            samples[title]["Python", state].append((annotated() - bare()) / cases[title].uses)
        random.Random(round_).shuffle(timers)


def time_a_recording(tape: Path, scopes: int, size: str, samples: Samples) -> None:
    def time_once(title: str, call: Callable[[], object]) -> None:
        start = time.perf_counter_ns()
        call()
        samples[title]["Python", "recording"].append(time.perf_counter_ns() - start)

    recording = gputape.record(tape)
    time_once("start", recording.start)
    for _ in range(scopes):
        with gputape.scope("scope"):
            pass
    time_once(f"stop, {size}", recording.stop)
    time_once(f"report, {size}", lambda: recording.report.scopes)


def time_the_import(samples: Samples) -> None:
    code = "from time import process_time_ns as now; a = now(); import gputape; print(now() - a)"
    spent = subprocess.check_output([sys.executable, "-c", code])
    samples["import gputape"]["Python", "idle"].append(int(spent))


def measure_python(folder: Path, rounds: int, samples: Samples) -> None:
    for round_ in range(0, rounds, 10):
        time_the_import(samples)
        time_a_recording(folder / f"py-small{round_}", 1000, "1,000 scopes", samples)
        time_a_recording(folder / f"py-large{round_}", 1_000_000, "a million scopes", samples)
    cases, names = dict(CASES), {"gputape": gputape, "untimed": Untimed}
    for package in filter(importlib.util.find_spec, OPTIONAL):
        names[package] = importlib.import_module(package)
        cases |= OPTIONAL[package]
    exec(SETUP + TORCH_SETUP * ("torch" in names), names)
    take_turns(cases, names, rounds, "idle", samples)
    with gputape.record(folder / "python"):
        take_turns(cases, names, rounds, "recording", samples)


def measure_native(folder: Path, rounds: int, samples: Samples) -> None:
    for line in subprocess.check_output([NATIVE, folder, str(rounds)], text=True).splitlines():
        face, title, state, ns = line.split("\t")
        samples[title][face, state].append(float(ns))


def spelled(values: list[float]) -> str:
    if not values:
        return ""
    ns = statistics.median(values)
    if ns >= 1e6:
        return f"{ns / 1e6:.1f}ms"
    return f"{ns / 1e3:.1f}us" if ns >= 1e3 else f"{ns:.1f}" if ns < 10 else f"{ns:.0f}"


def print_table(samples: Samples) -> None:
    columns = [(face, state) for state in ("recording", "idle") for face in FACES]
    print(f"{'ns; Python ' + sys.version.split()[0]:36}{'recording':^32}{'idle':^32}")
    print(f"{'':36}" + "".join(f"{face:>8}" for face, _ in columns))
    for title, cells in samples.items():
        print(f"{title:36}" + "".join(f"{spelled(cells[column]):>8}" for column in columns))


def judge(folder: Path, samples: Samples) -> dict[str, bool]:
    kept = {
        "native": "nothing dropped in C and C++",
        "paced": "10 million C scopes a second are kept for 3 s",
        "python": "nothing dropped in Python",
    }
    targets = {
        target: gputape.report(folder / tape).loss["dropped_events"] == 0
        for tape, target in kept.items()
        if (folder / tape).exists()
    }
    costs = {
        title: statistics.median(values)
        for title, cells in samples.items()
        if (values := cells["Python", "recording"])
    }
    if costs:
        worst = max(costs[title] for title in TARGETED)
        targets[f"a Python scope takes at most {TARGET_NS} ns"] = worst <= TARGET_NS
        if RECORD_FUNCTION in costs:
            targets["and a tenth of record_function"] = (
                worst * TARGET_RATIO <= costs[RECORD_FUNCTION]
            )
    return targets


def main() -> int:
    parser = argparse.ArgumentParser(description="What each call of the API costs.")
    parser.add_argument("--rounds", type=int, default=51)
    parser.add_argument("--only", choices=["native", "python"])
    arguments = parser.parse_args()
    samples: Samples = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only != "python":
            measure_native(Path(folder), arguments.rounds, samples)
        if arguments.only != "native":
            measure_python(Path(folder), arguments.rounds, samples)
        print_table(samples)
        targets = judge(Path(folder), samples)
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'MISSED'}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
