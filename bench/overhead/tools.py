"""How each tool is put around a worker."""

import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from . import gpuflight
from .workloads import Program

DEFAULT_TOOLS = ("none", "floor", "gputape", "full", "nsys", "torch.profiler", "proton", "gpufl")
PEERS = ("nsys", "nsys-graphs", "torch.profiler", "proton", "gpufl", "gpufl-defaults")


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    wrapper: tuple[str, ...] = ()  # OUTPUT in a word stands for the worker's output folder
    environment: dict[str, str] = field(default_factory=dict)
    needs: str | None = None  # a file without which the tool cannot run
    inside_torch: bool = False
    writes_tape: bool = False
    has_windows: bool = False  # traces now and then, so all its cost shows only over seconds
    samples: bool = False  # a GPU has one sampler, so such workers cannot live side by side
    exit_status_counts: bool = True
    awaited: bool = True  # else given up on soon after the other tools' workers are done
    count_kernels: Callable[[Path], int] | None = None  # in output that is no tape

    def command(self, program: Program, output: Path) -> list[str]:
        wrapper = [word.replace("OUTPUT", str(output)) for word in self.wrapper]
        arguments = [self.name, str(output)] if self.inside_torch else []
        return [*wrapper, *program.command, *arguments]

    def applies_to(self, program: Program) -> bool:
        return program.is_torch or not self.inside_torch

    def workers(self, program: Program) -> int:
        """The default mode's target is the finest: it and its baseline get the most."""
        return program.pairs if self.has_windows or self.name == "none" else program.peers


def gputape_tool(build: Path, name: str, options: list[str], environment: dict[str, str]) -> Tool:
    program = str(build / "gputape")
    wrapper = (program, "run", "-o", "OUTPUT/tape", *options, "--")
    samples = any(option.startswith(("--pc-", "--counters")) for option in options)
    full = any(option in ("full", "--mode=full") for option in options)
    return Tool(
        name, wrapper, environment, program, writes_tape=True, has_windows=not full, samples=samples
    )


def variant(build: Path, text: str) -> Tool:
    """Reads 'NAME [VARIABLE=VALUE]... [OPTION]...'."""
    name, *words = shlex.split(text)
    environment = {}
    while words and "=" in words[0] and not words[0].startswith("-"):
        variable, value = words.pop(0).split("=", 1)
        environment[variable] = value
    return gputape_tool(build, name, words, environment)


def find_nsys() -> str:
    bundled = sorted(Path("/opt/nvidia/nsight-compute").glob("*/host/target-linux-x64/nsys"))
    return shutil.which("nsys") or (str(bundled[-1]) if bundled else "nsys")


def nsys_tool(name: str, graphs: str) -> Tool:
    nsys = find_nsys()
    options = ("--trace=cuda,nvtx", "--sample=none", "--cpuctxsw=none", "--resolve-symbols=false")
    wrapper = (nsys, "profile", *options, f"--cuda-graph-trace={graphs}", "--output=OUTPUT/nsys")
    # The nsys inside Nsight Compute records, and may then fail to convert its recording.
    return Tool(name, wrapper, needs=nsys, exit_status_counts=False)


def gpuflight_tool(name: str, setting: tuple[str, ...]) -> Tool:
    gpufl = gpuflight.launcher()
    return Tool(
        name,
        (gpufl, "trace", "--quiet", "--passes=Trace", "--output=OUTPUT", "--", *setting),
        gpuflight.OFFLINE,
        needs=gpufl,
        awaited=False,
        count_kernels=gpuflight.count_kernels,
    )


def all_tools(build: Path) -> dict[str, Tool]:
    floor = str(build / "bench" / "libfloor.so")
    tools = [
        Tool("none"),
        Tool("floor", environment={"CUDA_INJECTION64_PATH": floor}, needs=floor),
        gputape_tool(build, "gputape", [], {}),
        gputape_tool(build, "full", ["--mode=full"], {}),
        gputape_tool(build, "samples", ["--mode=full", "--pc-sampling"], {}),
        gputape_tool(build, "counters", ["--mode=full", "--counters"], {}),
        nsys_tool("nsys", "node"),
        nsys_tool("nsys-graphs", "graph"),
        gpuflight_tool("gpufl", gpuflight.KERNELS_ONLY),
        gpuflight_tool("gpufl-defaults", ()),
        Tool("torch.profiler", inside_torch=True),
        Tool("proton", inside_torch=True),
        Tool("proton-samples", inside_torch=True, samples=True),
    ]
    return {tool.name: tool for tool in tools}
