"""Measures what each tool adds to a GPU job, interleaved, and judges gputape's cost targets."""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from . import exit_delay, processes, solo, table
from .fleet import Fleet, Setting
from .results import Results
from .tools import DEFAULT_TOOLS, Tool, all_tools, variant
from .workloads import JOBS, ROOT, Program, all_programs

OTHERS = ""  # in --workers, the tools that are not named


def names(text: str) -> list[str]:
    return text.split(",")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def worker_counts(text: str) -> dict[str, int]:
    parts = (part.rpartition("=") for part in names(text))
    return {tool: positive(count) for tool, _, count in parts}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add(
        "--tools",
        type=names,
        default=",".join(DEFAULT_TOOLS),
        help="%(default)s, nsys-graphs, gpufl-defaults, samples, proton-samples, counters",
    )
    add(
        "--workloads",
        type=names,
        default="jobs,storm,exit,alone",
        help="%(default)s, cpu; of the jobs: small, generate, decode, large, compile, jax, nccl; "
        "of the storm: empty, graph, 20us, range, threads; "
        "alone: small-alone and so on, slowing-small, slowing-large",
    )
    add(
        "--variant",
        action="append",
        default=[],
        metavar="'NAME [VARIABLE=VALUE]... [OPTION]...'",
        help="one more tool: gputape run with these variables and options",
    )
    add("--seconds", type=positive, help="of timing for each program (10 to 30, by program)")
    add("--alone-seconds", type=positive, default=30, help="for a job alone (%(default)s)")
    add("--together", type=positive, default=1, help="run so many jobs of `alone` at once")
    add("--rounds", type=positive, default=sys.maxsize, help="at most so many for each workload")
    add(
        "--workers",
        type=worker_counts,
        default={},
        metavar="[TOOL=]COUNT,...",
        help="processes a tool, such as none=24,gputape=24,2 (2 to 20, by tool and program)",
    )
    add("--seed", type=int, default=0, help="of the order of turns")
    add("--build", type=Path, default=os.environ.get("GPUTAPE_BUILD", ROOT / "build"))
    add("--keep", type=Path, metavar="FOLDER", help="leave tapes, traces and logs there")
    add("--json", type=Path, metavar="FILE", help="save every measurement, after each program")
    add("--show", type=Path, metavar="FILE", nargs="+", help="only print the table of saved runs")
    return parser


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def chosen_tools(options: argparse.Namespace) -> list[Tool]:
    known = all_tools(options.build)
    if unknown := set(options.tools) - known.keys():
        raise ValueError(f"no tool is named {', '.join(sorted(unknown))}")
    tools = [known[name] for name in options.tools]
    tools += [variant(options.build, text) for text in options.variant]
    if len({tool.name for tool in tools}) < len(tools):
        raise ValueError("two tools have the same name")
    if unknown := options.workers.keys() - {OTHERS, *(tool.name for tool in tools)}:
        raise ValueError(f"--workers names a tool that does not run: {', '.join(sorted(unknown))}")
    missing = [tool for tool in tools if tool.needs and not Path(tool.needs).exists()]
    for tool in missing:
        say(f"left out {tool.name}: {tool.needs} was not found")
    return [tool for tool in tools if tool not in missing]


def chosen_programs(options: argparse.Namespace) -> list[Program]:
    wanted, known = set(options.workloads), {"exit", "alone", "jobs"}
    known |= {program.name for program in solo.programs(options.build)}
    if "jobs" in wanted:
        wanted |= {workload.name for workload in JOBS}
    programs = []
    for program in all_programs(options.build):
        known |= {program.name, *(workload.name for workload in program.workloads)}
        workloads = tuple(w for w in program.workloads if wanted & {w.name, program.name})
        if workloads:
            seconds = options.seconds or program.seconds
            programs.append(replace(program, workloads=workloads, seconds=seconds))
        needed = workloads or (program.name == "storm" and "exit" in wanted)
        if needed and not Path(program.command[0]).exists():
            raise ValueError(f"no {program.command[0]}: build with nvcc and -DGPUTAPE_BENCH=ON")
    if unknown := wanted - known:
        raise ValueError(f"no workload is named {', '.join(sorted(unknown))}")
    return programs


def describe_machine(cores: processes.Cores) -> str:
    gpu = "no GPU"
    if tool := shutil.which("nvidia-smi"):
        query = [tool, "--query-gpu=name,driver_version", "--format=csv,noheader"]
        gpu = subprocess.run(query, capture_output=True, text=True).stdout.split("\n")[0]
    return f"{gpu}; {len(cores.every)} CPUs, timed jobs on {sorted(cores.stage)}"


class Run:
    def __init__(self, options: argparse.Namespace, setting: Setting, tools: list[Tool]) -> None:
        self.options, self.setting, self.tools = options, setting, tools
        self.started = time.monotonic()
        self.results = Results(describe_machine(setting.cores))
        self.fleet: Fleet | None = None

    def progress(self, text: str) -> None:
        say(f"{time.monotonic() - self.started:5.1f} s  {text}")

    def save(self) -> None:
        if self.options.json:
            self.results.save(self.options.json)

    def finish_fleet(self) -> None:
        self.save()
        if self.fleet:
            self.fleet.finish()
            self.save()

    def take_over(self, fleet: Fleet) -> None:
        """The new workers import their modules while the old ones write their output."""
        self.finish_fleet()
        self.fleet = fleet
        self.results.workers += fleet.results.values()
        fleet.prepare()
        ready = f"{len(fleet.working())} of {len(fleet.results)}"
        self.progress(f"{fleet.program.name}: {ready} workers are ready")
        for problem in {f"{w.tool.name}: {w.problem}" for w in fleet.results if w.problem}:
            say(problem)

    def counts(self, program: Program) -> dict[Tool, int]:
        asked = self.options.workers
        return {
            tool: asked.get(tool.name) or asked.get(OTHERS) or tool.workers(program)
            for tool in self.tools
            if tool.applies_to(program)
        }

    def measure_one_at_a_time(self, programs: list[Program]) -> None:
        for program in programs:
            turns = [tool for tool, count in self.counts(program).items() for _ in range(count)]
            self.setting.order.shuffle(turns)
            # Proton's sampling has no bound on its time: an interrupted run has all the others.
            turns.sort(key=lambda tool: tool.samples and tool.inside_torch)
            # All import their modules at once. None touches the GPU before its turn.
            for fleet in [Fleet(self.setting, program, {tool: 1}) for tool in turns]:
                self.take_over(fleet)
                fleet.measure(program.seconds / len(turns), self.options.rounds)
                self.finish_fleet()
                self.fleet = None

    def measure(self, programs: list[Program]) -> None:
        if any(tool.samples for tool in self.tools):
            self.measure_one_at_a_time(programs)
            return
        if "exit" in self.options.workloads:
            self.take_over(fleet := exit_delay.start(self.setting, self.tools))
            exit_delay.measure(fleet)
        fleets = (Fleet(self.setting, program, self.counts(program)) for program in programs)
        early = None
        for program in programs:
            self.take_over(fleet := early or next(fleets))
            early = None if program.host_bound else next(fleets, None)
            if fleet.working():
                rounds = fleet.measure(program.seconds, self.options.rounds)
                self.progress(f"{program.name}: {rounds} rounds")
                say(table.times(self.results, program.workloads))
        self.finish_fleet()
        self.fleet = None

    def record_alone(self) -> None:
        options, known = self.options, solo.programs(self.options.build)
        by_name = {program.name: [program] for program in known} | {"alone": known}
        chosen = [program for name in options.workloads for program in by_name.get(name, [])]
        planned = solo.batches(chosen, self.tools, options.alone_seconds, options.together)
        for fleet in solo.record(self.setting, planned):
            for result in fleet.results.values():
                self.results.workers.append(result)
                self.progress(f"{result.program} under {result.tool}: {result.problem or 'done'}")
            self.save()


def measure(options: argparse.Namespace, tools: list[Tool], programs: list[Program]) -> Results:
    processes.adopt_daemons()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="gputape-bench-", ignore_cleanup_errors=True) as folder:
        scratch = (options.keep or Path(folder)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        order = random.Random(options.seed)
        run = Run(options, Setting(options.build, scratch, processes.divide_cores(), order), tools)
        try:
            run.measure(programs)
            run.record_alone()
        except KeyboardInterrupt:
            say("interrupted: the last round may be incomplete")
            run.save()
        finally:
            processes.kill(processes.descendants(os.getpid()))
    return run.results


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    options.build = options.build.resolve()
    try:
        if options.show:
            results = Results.load(options.show)
        else:
            tools, programs = chosen_tools(options), chosen_programs(options)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    if not options.show:
        results = measure(options, tools, programs)
    print(table.render(results), end="")
    return 1 if any(worker.problem for worker in results.workers) else 0
