"""workload.py NAME: a job of bench/run, past its warm-up. Prints a digest of its result."""

import hashlib
import os
import sys
from contextlib import nullcontext

name = sys.argv[1]
if name == "jax":
    del sys.path[0]  # this folder has a jax_job too
    from jax_job import training as build

    group = nullcontext()
else:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch
    from ranks import two_ranks
    from torch_steps import builder

    torch.use_deterministic_algorithms(True)
    build, group = builder(name), two_ranks() if name == "nccl" else nullcontext()

with group:
    loop = build()
    loop.warm_up()
    for _ in range(4):
        loop.run(max(min(loop.warm_steps // 8, 3 if name == "nccl" else 100), 1))
    print(hashlib.sha256(loop.result()).hexdigest())
