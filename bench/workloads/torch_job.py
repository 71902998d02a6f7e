"""A PyTorch worker: torch_job.py WORKLOAD [torch.profiler|proton|proton-samples OUTPUT_FOLDER]"""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

import torch
from protocol import Job, serve
from ranks import two_ranks
from torch_steps import builder

# torch.profiler stops recording, and so gets cheaper, once it holds 128 MB of records.
STEPS_A_TRACE = {"large": 200, "decode": 1000, "generate": 80}
USUAL_STEPS_A_TRACE = 400


def require_kernels(output: Path, sign: bytes) -> None:
    with output.open("rb") as file:
        if sign not in file.read(16 << 20):
            sys.exit(f"{output.name} holds no kernel: the profiler recorded nothing")


class TorchProfilerJob(Job):
    """Starting, stopping and exporting all happen outside the timed slices."""

    def __init__(self, workload: str, output: Path) -> None:
        super().__init__(builder(workload))
        self.most_steps = STEPS_A_TRACE.get(workload, USUAL_STEPS_A_TRACE)
        self.output = output
        self.traces = 0

    def prepare(self, warm_seconds: float) -> None:
        super().prepare(warm_seconds)
        self.start_trace()

    def start_trace(self) -> None:
        self.profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
        self.profiler.start()
        self.loop.run(1)
        self.steps = 1

    def before_slice(self, count: int) -> None:
        if self.steps + count > self.most_steps:
            self.finish()
            self.start_trace()
        self.steps += count

    def finish(self) -> None:
        self.profiler.stop()
        self.traces += 1
        trace = self.output / f"trace{os.getpid()}-{self.traces}.json"
        self.profiler.export_chrome_trace(str(trace))
        require_kernels(trace, b'"kernel"')


class ProtonJob(Job):
    def __init__(self, workload: str, output: Path, samples: bool) -> None:
        from triton import profiler

        super().__init__(builder(workload))
        self.proton = profiler
        self.mode = "pcsampling" if samples else None
        self.profile = output / f"profile{os.getpid()}"

    def prepare(self, warm_seconds: float) -> None:
        torch.cuda.synchronize()
        # Proton must see a graph being built. Naming the backend saves compiling Triton's driver.
        self.proton.start(str(self.profile), backend="cupti", mode=self.mode)
        super().prepare(warm_seconds)

    def finish(self) -> None:
        self.proton.finalize()
        sign = b"num_samples" if self.mode else b"time (ns)"
        require_kernels(self.profile.with_suffix(".hatchet"), sign)


def make_job(workload: str, tool: str = "", output: str = "") -> Job:
    if tool.startswith("proton"):
        return ProtonJob(workload, Path(output), tool == "proton-samples")
    return TorchProfilerJob(workload, Path(output)) if tool else Job(builder(workload))


if __name__ == "__main__":
    with two_ranks() if sys.argv[1] == "nccl" else nullcontext(sys.stdin) as lines:
        serve(make_job(*sys.argv[1:]), lines)
