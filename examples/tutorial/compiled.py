"""Trains gated feed-forward blocks, whose elementwise work torch.compile can fuse.

gputape run -o eager -- python compiled.py --eager
gputape run -o compiled -- python compiled.py
"""

import argparse
import time

import torch
from torch.nn import functional

WIDTH, LAYERS = 1024, 4


def block(x: torch.Tensor, up: torch.Tensor, down: torch.Tensor) -> torch.Tensor:
    wide = x.float()
    normed = (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype)
    gate, value = (normed @ up).chunk(2, dim=-1)
    return x + (functional.silu(gate) * value) @ down


def main() -> None:
    parser = argparse.ArgumentParser(description="Train feed-forward blocks to negate their input.")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch", type=int, default=16384)
    parser.add_argument("--eager", action="store_true", help="do without torch.compile")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"

    def noise(rows: int, columns: int, scale: float) -> torch.Tensor:
        return scale * torch.randn(rows, columns, device=device, dtype=torch.bfloat16)

    torch.manual_seed(0)
    ups = [noise(WIDTH, 4 * WIDTH, 0.02).requires_grad_() for _ in range(LAYERS)]
    downs = [noise(2 * WIDTH, WIDTH, 0.02).requires_grad_() for _ in range(LAYERS)]
    optimizer = torch.optim.AdamW(ups + downs, lr=1e-4, fused=True)
    # The blocks are alike, so one is compiled for all.
    layer = block if args.eager else torch.compile(block)

    began = time.perf_counter()
    for _ in range(args.steps):
        batch = noise(args.batch, WIDTH, 1)
        x = batch.detach().requires_grad_()  # or the first block would be compiled apart
        for up, down in zip(ups, downs, strict=True):
            x = layer(x, up, down)
        loss = functional.mse_loss(x, -batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    print(f"final loss {loss.item():.3f} after {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
