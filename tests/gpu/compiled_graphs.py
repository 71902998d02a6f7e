"""torch.compile with its own CUDA graphs, on matrix products that the tensor cores bound."""

import torch

STEPS = 200


@torch.compile(mode="reduce-overhead")
def layer(x, weights):
    return torch.sigmoid(x @ weights) * 2 - 1


weights = torch.eye(8192, device="cuda", dtype=torch.bfloat16)
for _ in range(STEPS):
    with torch.cuda.nvtx.range("step"):
        total = layer(torch.zeros_like(weights), weights).sum().item()
print(total)
