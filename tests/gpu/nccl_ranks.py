"""A rank of a real NCCL job, under torchrun: nccl_ranks.py healthy|late|absent|mismatch|graph

NCCL refuses two ranks on one GPU of one host, so each rank claims a host of its own. They then talk
through loopback sockets, and the driver gives their kernels turns on the GPU.
"""

import os
import sys
import time

import torch
import torch.distributed as dist

ROUNDS = 20
CULPRIT = 1
FAULTY_ROUND = 10

cause = sys.argv[1]
rank = int(os.environ["RANK"])
os.environ |= {"NCCL_HOSTID": f"host{rank}", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
gradients = torch.zeros(1 << 16, device="cuda")


def pause(scope, seconds):
    with torch.cuda.nvtx.range(scope):
        time.sleep(seconds)


def step(number):
    is_faulty = rank == CULPRIT and number == FAULTY_ROUND
    if cause == "late" and rank == CULPRIT:
        pause("augment", 0.05)
    if cause == "absent" and is_faulty:
        pause("checkpoint", 600)
    gradients.fill_(1)
    if cause == "mismatch" and is_faulty:
        dist.broadcast(gradients[:1], 0)
    else:
        dist.all_reduce(gradients)
    total = gradients[0].item()
    assert cause == "mismatch" or total == dist.get_world_size()


for number in range(ROUNDS):
    with torch.cuda.nvtx.range("step"):
        step(number)
if cause == "graph":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(gradients)
    for _ in range(ROUNDS):
        graph.replay()
    del graph
    step(ROUNDS)
dist.destroy_process_group()
