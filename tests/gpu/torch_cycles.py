"""Two ranks use autograd, graphs and NCCL, and check each result, until the input ends.

Prints its pid at the start, and at the end how often one kernel ran in both ranks, as JSON.
"""

import itertools
import json
import os
import select
import sys

import ranks
import torch
import torch.distributed as dist

with ranks.two_ranks():
    ranks.join()
    torch.manual_seed(0)
    layers = [part for _ in range(8) for part in (torch.nn.Linear(256, 256), torch.nn.GELU())]
    model, batch = torch.nn.Sequential(*layers).to("cuda"), torch.randn(64, 256).to("cuda")
    sign, waves = torch.ones(256, device="cuda"), 0

    def gradients():
        found = torch.autograd.grad(model(batch).square().sum(), list(model.parameters()))
        return torch.cat([each.flatten() for each in found])

    def capture():
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            for _ in range(21):
                sign.neg_()
            sign.cos()
        return graph

    expected, ending = gradients(), torch.zeros(1, device="cuda")
    print(os.getpid(), flush=True)
    for step in itertools.count():
        if step % 25 == 0:
            graph = capture()
        graph.replay()
        waves += 1
        found = gradients()
        assert torch.equal(found, expected) and sign[0].item() == (-1) ** waves
        if step % 5 == 0:
            dist.all_reduce(found[:4096])
            assert torch.equal(found[:4096], 2 * expected[:4096])
            ending.fill_(dist.get_rank() == 0 and bool(select.select([sys.stdin], [], [], 0)[0]))
            dist.all_reduce(ending)
            if ending.item():
                break
    print(json.dumps({"cos_kernel": 2 * waves}))
