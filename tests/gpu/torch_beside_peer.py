"""torch_beside_peer.py torch.profiler|proton|late-proton FOLDER [EARLIER_LAUNCHES]

Prints how many kernels the peer saw, and how many ran.
"""

import json
import sys
import time
from pathlib import Path

import torch

peer, folder = sys.argv[1], Path(sys.argv[2])
if peer == "proton":
    import triton.profiler  # noqa: F401

numbers = torch.zeros(1024, device="cuda")


def launch(kernels):
    for _ in range(kernels):
        numbers.add_(1)
    torch.cuda.synchronize()


def unprofiled(scope):
    """Long enough for a recorder to notice that the peer has left."""
    with torch.cuda.nvtx.range(scope):
        for _ in range(20):
            launch(1)
            time.sleep(0.025)


def under_torch_profiler(kernels):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        launch(kernels)
    trace = folder / f"trace{kernels}.json"
    profiler.export_chrome_trace(str(trace))
    events = json.loads(trace.read_text())["traceEvents"]
    return sum(event.get("cat") == "kernel" for event in events)


def under_proton(kernels):
    from triton import profiler

    def count(node):
        return node["metrics"].get("count", 0) + sum(map(count, node["children"]))

    profiler.start(str(folder / "proton"), backend="cupti")
    launch(kernels)
    profiler.finalize()
    return count(json.loads((folder / "proton.hatchet").read_text())[0])


launch(int(sys.argv[3]) if sys.argv[3:] else 0)
unprofiled("before")
if peer.endswith("proton"):
    seen = [under_proton(30)]
else:
    seen = [under_torch_profiler(30)]
    unprofiled("between")
    seen.append(under_torch_profiler(40))
unprofiled("after")
print(json.dumps({"seen": seen, "ran": int(numbers.cpu()[0])}))
