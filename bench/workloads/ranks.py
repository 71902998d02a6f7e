"""Two NCCL ranks on one GPU, with no launcher: rank 0 starts its own command again as rank 1.

NCCL refuses two ranks on one GPU of one host, so each rank claims a host of its own. They then talk
through loopback sockets, and the driver gives their kernels turns on the GPU.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist

STORE = "RANKS_STORE"


def join() -> None:
    rank = os.environ["RANK"]
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    store, device = f"file://{os.environ[STORE]}", torch.device("cuda", 0)
    dist.init_process_group("nccl", store, rank=int(rank), world_size=2, device_id=device)


def echoed(other: "subprocess.Popen[str]") -> Iterator[str]:
    assert other.stdin
    for line in sys.stdin:
        print(line, end="", file=other.stdin, flush=True)
        yield line


@contextmanager
def two_ranks() -> Iterator[Iterator[str]]:
    """Gives both ranks the lines of rank 0's input. Only rank 0 has an output."""
    if STORE in os.environ:
        yield sys.stdin
        dist.destroy_process_group()
        return
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update({STORE: f"{folder}/store", "RANK": "0", "WORLD_SIZE": "2"})
        other = subprocess.Popen(
            [sys.executable, *sys.argv],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            text=True,
            env=os.environ | {"RANK": "1"},
        )
        try:
            yield echoed(other)
            assert other.stdin
            other.stdin.close()
            dist.destroy_process_group()
            if other.wait():
                sys.exit(f"rank 1 ended with status {other.returncode}")
        finally:
            other.kill()
