"""A PyTorch loop with one planted cause of lost time, and no annotations: planted.py CAUSE LOCK"""

import fcntl
import sys
import time

import torch

STEPS = 200
SLOWER_FROM = 120
cause, lock_path = sys.argv[1:]


class SlowRows(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS * 8

    def __getitem__(self, _index):
        time.sleep(0.004)
        return torch.ones(4096)


def multiply(times, rows=4096):
    """About 2.7 ms each on an H100, in float32."""
    small.neg_()  # a kernel that comes once a step, by which steps are found
    for _ in range(times):
        torch.mm(weights[:rows], weights, out=product[:rows])


def tiny_kernels(count):
    for _ in range(count):
        small.add_(1)


def slow_loader():
    for batch in torch.utils.data.DataLoader(SlowRows(), batch_size=8):
        batch.cuda()
        multiply(3)


def loop(step):
    for number in range(STEPS):
        step(number)


def mixed_step(_number):
    """The host launches the tiny kernels while the GPU is still busy with the previous step."""
    tiny_kernels(700)
    multiply(5)


def mixed_step_with_item(number):
    mixed_step(number)
    product[0, 0].item()


def pageable_step(_number):
    on_gpu.copy_(on_host)
    multiply(3)


def slowing_step(number):
    """The same launches, on a batch that is twice as large from one step on."""
    tiny_kernels(2)
    multiply(3, 2048 if number < SLOWER_FROM else 4096)


JOBS = {
    "healthy": lambda: loop(mixed_step),
    "slow_loader": slow_loader,
    "item": lambda: loop(mixed_step_with_item),
    "pageable": lambda: loop(pageable_step),
    "tiny_kernels": lambda: loop(lambda _: tiny_kernels(1000)),
    "slowdown": lambda: loop(slowing_step),
}

with open(lock_path) as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    weights = torch.ones(4096, 4096, device="cuda")
    product, small = torch.empty_like(weights), torch.zeros(16, device="cuda")
    on_host = torch.ones(32 << 20)
    on_gpu = torch.empty_like(on_host, device="cuda")
    JOBS[cause]()
    torch.cuda.synchronize()
