"""nccl_hang.py eager|graph: after many launches, rank 1 stays away from an all-reduce.

Rank 0 prints its pid when it is about to enter that one.
"""

import os
import sys
import time

import ranks
import torch
import torch.distributed as dist
from protocol import WARM_LAUNCHES

with ranks.two_ranks():
    ranks.join()
    gradients = torch.zeros(1 << 16, device="cuda")

    def step():
        gradients.fill_(1)
        dist.all_reduce(gradients)
        gradients.neg_()

    step()
    if sys.argv[1] == "graph":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            step()
        step = graph.replay
    for _ in range(6):
        for _ in range(WARM_LAUNCHES // 5):
            gradients.add_(1)
        step()
        assert gradients[0].item() == -2
    if dist.get_rank() == 1:
        time.sleep(30)
        os._exit(1)
    print(os.getpid(), flush=True)
    step()
    torch.cuda.synchronize()
