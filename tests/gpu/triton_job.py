import sys

import torch
import triton
import triton.language as tl


@triton.jit
def add_one(numbers, block: tl.constexpr):
    places = numbers + tl.program_id(0) * block + tl.arange(0, block)
    tl.store(places, tl.load(places) + 1)


numbers = torch.zeros(1024, device="cuda")
for _ in range(int(sys.argv[1])):
    add_one[(4,)](numbers, block=256)
print(int(numbers.cpu()[0]))
