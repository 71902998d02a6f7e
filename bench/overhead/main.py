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
from .workloads import ROOT, Program, all_programs

START_SECONDS = 10  # about what starting and ending one program's workers takes


def names(text: str) -> list[str]:
    return text.split(",")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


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
        default="storm,small,decode,large,exit,alone",
        help="%(default)s, cpu; or of the storm: empty, graph, 20us, range, threads",
    )
    add(
        "--variant",
        action="append",
        default=[],
        metavar="'NAME [VARIABLE=VALUE]... [OPTION]...'",
        help="one more tool: gputape run with these variables and options",
    )
    add("--seconds", type=positive, default=150, help="for the timed workloads (%(default)s)")
    add("--rounds", type=positive, default=sys.maxsize, help="at most so many for each workload")
    add("--workers", type=positive, help="processes a tool (2 to 5, by workload)")
    add("--seed", type=int, default=0, help="of the order of turns")
    add("--build", type=Path, default=os.environ.get("GPUTAPE_BUILD", ROOT / "build"))
    add("--keep", type=Path, metavar="FOLDER", help="leave tapes, traces and logs there")
    add("--json", type=Path, metavar="FILE", help="save every measurement, after each program")
    add("--show", type=Path, metavar="FILE", help="print the table of a saved run, and no more")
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
    missing = [tool for tool in tools if tool.needs and not Path(tool.needs).exists()]
    for tool in missing:
        say(f"left out {tool.name}: {tool.needs} was not found")
    return [tool for tool in tools if tool not in missing]


def chosen_programs(options: argparse.Namespace) -> list[Program]:
    wanted, known = set(options.workloads), {"exit", "alone"}
    programs = []
    for program in all_programs(options.build):
        known |= {program.name, *(workload.name for workload in program.workloads)}
        workloads = tuple(w for w in program.workloads if wanted & {w.name, program.name})
        if workloads:
            workers = options.workers or program.workers
            programs.append(replace(program, workloads=workloads, workers=workers))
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

    def seconds_for(self, programs: list[Program]) -> float:
        """The first program's part of the time that is left."""
        left = self.started + self.options.seconds - time.monotonic()
        free = float(left - START_SECONDS * (len(programs) - 0.7))
        return free * programs[0].time_share / sum(program.time_share for program in programs)

    def measure_one_at_a_time(self, programs: list[Program]) -> None:
        for program in programs:
            turns = [
                t for t in self.tools if program.is_torch or not t.inside_torch
            ] * program.workers
            self.setting.order.shuffle(turns)
            # Proton's sampling has no bound on its time: an interrupted run has all the others.
            turns.sort(key=lambda tool: tool.samples and tool.inside_torch)
            # All import their modules at once. None touches the GPU before its turn.
            fleets = [Fleet(self.setting, program, []) for _ in turns]
            for fleet, tool in zip(fleets, turns, strict=True):
                fleet.start(tool, 1)
            for fleet in fleets:
                self.take_over(fleet)
                fleet.measure(
                    self.options.seconds / len(programs) / len(turns), self.options.rounds
                )
                self.finish_fleet()
                self.fleet = None

    def measure(self, programs: list[Program]) -> None:
        if any(tool.samples for tool in self.tools):
            self.measure_one_at_a_time(programs)
            return
        if "exit" in self.options.workloads:
            self.take_over(fleet := exit_delay.start(self.setting, self.tools))
            exit_delay.measure(fleet)
        for index, program in enumerate(programs):
            self.take_over(fleet := Fleet(self.setting, program, self.tools))
            rounds = fleet.measure(self.seconds_for(programs[index:]), self.options.rounds)
            self.progress(f"{program.name}: {rounds} rounds")
        self.finish_fleet()
        self.progress("done taking turns")

    def record_alone(self) -> None:
        for program in all_programs(self.options.build):
            for tool in self.tools:
                if program.is_torch and tool.name in solo.SECONDS:
                    self.results.workers += solo.record(
                        self.setting, program, tool
                    ).results.values()
                    self.progress(f"{solo.name_of(program.name)} under {tool.name}")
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
            if "alone" in options.workloads:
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
