"""What is measured. A program's workers serve all of its workloads."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "bench" / "workloads"
# For every job under every tool. Compiled code is shared through the compilers' caches.
ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "PYTHONPATH": f"{ROOT / 'examples'}:{SOURCES}",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "HF_HUB_OFFLINE": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "XLA_FLAGS": "--xla_gpu_autotune_level=0",
    "JAX_COMPILATION_CACHE_DIR": f"{tempfile.gettempdir()}/gputape-bench-jax",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
}


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    units_a_slice: int
    unit: str = "ms a step"

    @property
    def unit_ns(self) -> float:
        return 1e6 if self.unit.startswith("ms") else 1e3


@dataclass(frozen=True)
class Program:
    name: str
    command: tuple[str, ...]
    workloads: tuple[Workload, ...]
    pairs: int  # workers of no tool, and of each tool that is judged to a fraction of a percent
    peers: int  # workers of each other tool
    seconds: float  # of timing
    is_torch: bool = False
    host_bound: bool = True  # else the next program may import its modules meanwhile
    compiles: bool = False  # one worker fills the cache before the others begin
    threaded: bool = False  # its launching threads run at the same time
    stays_traced: bool = False  # gputape's opening window never ends

    @property
    def opening_tries(self) -> int:
        return 0 if self.stays_traced else 8


PER_KERNEL = "µs a kernel"
STORM = (
    Workload("empty", "empty kernel", 10_000, PER_KERNEL),
    Workload("graph", "graph node", 30_000, PER_KERNEL),
    Workload("20us", "20 µs kernel", 1_000, PER_KERNEL),
    Workload("range", "NVTX range + launch", 10_000, PER_KERNEL),
    Workload("threads", "4 threads", 20_000, PER_KERNEL),
)
SMALL = Workload("small", "small eager model (CPU-bound)", 3)
GENERATE = Workload("generate", "transformers generate, 8 tokens", 1)
DECODE = Workload("decode", "CUDA-graph decode that reads each token", 20)
LARGE = Workload("large", "large eager model (GPU-bound)", 1)
COMPILE = Workload("compile", "small model under torch.compile", 4)
JAX = Workload("jax", "JAX training", 40)
NCCL = Workload("nccl", "two NCCL ranks", 2)
JOBS = (SMALL, GENERATE, DECODE, LARGE, COMPILE, JAX, NCCL)
SLOWING = (
    Workload("slowing-small", "launch-bound", SMALL.units_a_slice),
    Workload("slowing-large", "GPU-bound", LARGE.units_a_slice),
)
CPU = Workload("cpu", "CPU only (the benchmark's own noise)", 20)


def storm_program(build: Path) -> Program:
    return Program("storm", (str(build / "bench" / "storm"),), STORM, 4, 4, 15, threaded=True)


def torch_program(workload: Workload, pairs: int, peers: int, seconds: int, **how: bool) -> Program:
    command = (sys.executable, str(SOURCES / "torch_job.py"), workload.name)
    return Program(workload.name, command, (workload,), pairs, peers, seconds, True, **how)


def all_programs(build: Path) -> list[Program]:
    """The slowest imports follow the programs that they cannot disturb."""
    jax, cpu = ((sys.executable, str(SOURCES / f"{name}_job.py")) for name in ("jax", "cpu"))
    return [
        torch_program(SMALL, pairs=20, peers=3, seconds=30),
        torch_program(LARGE, pairs=4, peers=2, seconds=10, host_bound=False, stays_traced=True),
        torch_program(GENERATE, pairs=16, peers=3, seconds=30),
        torch_program(DECODE, pairs=6, peers=2, seconds=10, host_bound=False),
        torch_program(COMPILE, pairs=16, peers=3, seconds=30, compiles=True),
        Program("jax", jax, (JAX,), pairs=10, peers=3, seconds=15, compiles=True),
        torch_program(NCCL, pairs=8, peers=2, seconds=25),
        storm_program(build),
        Program("cpu", cpu, (CPU,), pairs=3, peers=3, seconds=10, stays_traced=True),
    ]
