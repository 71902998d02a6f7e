"""Greedy decoding with a static cache, on a Llama of 0.2 billion random weights.

gputape run -o eager -- python decode.py
gputape run -o graph -- python decode.py --graph --scopes
"""

import argparse
import time
from collections.abc import Callable

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, StaticCache

PROMPT, WARM_UP = 61, 3


def captured(step: Callable[[], None]) -> Callable[[], None]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def main() -> None:
    parser = argparse.ArgumentParser(description="Decode greedily, one token a step.")
    parser.add_argument("--steps", type=int, default=256)
    parser.add_argument("--graph", action="store_true", help="replay each step as a CUDA graph")
    parser.add_argument("--scopes", action="store_true", help="name the modules for gputape")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if args.graph and device == "cpu":
        parser.error("--graph needs a GPU")
    if args.graph:
        torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    config = LlamaConfig(
        hidden_size=1024, intermediate_size=2816, num_hidden_layers=12, num_attention_heads=16
    )
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    if args.scopes:
        from gputape.torch import module_scopes

        module_scopes(model, depth=4, backward=False)

    # The cache counts its tokens on the device, so a step has no input but these fixed tensors.
    cache = StaticCache(config, max_cache_len=PROMPT + WARM_UP + args.steps)
    prompt = torch.randint(config.vocab_size, (1, PROMPT), device=device)
    token = model(prompt, past_key_values=cache).logits[:, -1:].argmax(-1)

    def forward() -> None:
        token.copy_(model(token, past_key_values=cache).logits.argmax(-1))

    for _ in range(WARM_UP):
        forward()
    step = captured(forward) if args.graph else forward
    began, tokens = time.perf_counter(), []
    for _ in range(args.steps):
        step()
        tokens.append(token.item())  # as a server does, to stream it
    print(f"{args.steps / (time.perf_counter() - began):.0f} tokens a second, first {tokens[:8]}")


if __name__ == "__main__":
    main()
