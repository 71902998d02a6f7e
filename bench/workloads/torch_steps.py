"""The PyTorch workloads. Their weights are random, so they need no files."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib import import_module

import ranks
import torch
from protocol import WARM_GRAPH_NODES, WARM_LAUNCHES, Loop
from torch.nn import functional
from train import VOCABULARY, loss_of, transformer

Layer = Callable[[torch.Tensor], torch.Tensor]
CYCLES_A_MICROSECOND = 1800  # roughly


def bytes_of(tensors: Iterable[torch.Tensor]) -> bytes:
    return b"".join(tensor.detach().cpu().numpy().tobytes() for tensor in tensors)


class Training:
    def __init__(self, width: int, layers: int, batch: tuple[int, int], batches: int = 1) -> None:
        with torch.device("cuda"):
            self.model = transformer(width, layers)
            self.tokens = torch.randint(VOCABULARY, batch)
        self.weights = list(self.model.parameters())
        self.batches = batches

    def step(self, exchange: bool = False) -> None:
        for _ in range(self.batches):
            loss_of(self.model, self.tokens).backward()
        gradients = [weight.grad for weight in self.weights]
        if exchange:
            flat = torch.cat([gradient.flatten() for gradient in gradients])
            torch.distributed.all_reduce(flat)
            parts = flat.split([gradient.numel() for gradient in gradients])
            gradients = list(map(torch.Tensor.view_as, parts, gradients))
        # torch.optim would import torch._dynamo, which takes seconds in every worker.
        with torch.no_grad():
            torch._foreach_add_(self.weights, gradients, alpha=-1e-3)
        self.model.zero_grad()

    def loop(self, warm_steps: int) -> Loop:
        return Loop(self.step, torch.cuda.synchronize, lambda: bytes_of(self.weights), warm_steps)


def small() -> Loop:
    """Bound by the CPU: some hundred short kernels."""
    return Training(width=256, layers=6, batch=(4, 64)).loop(WARM_LAUNCHES // 270)


def large() -> Loop:
    """Bound by the GPU. Accumulating float32 gradients keeps each worker's memory near 2 GB."""
    return Training(width=1024, layers=4, batch=(16, 256), batches=3).loop(warm_steps=0)


def compiled() -> Loop:
    """The small model. Its layers are alike, so Inductor compiles one."""
    training = Training(width=256, layers=6, batch=(4, 64))
    # Tuning by timing, on a GPU that others share, would give each worker different kernels.
    untuned = {"triton.autotune_pointwise": False, "dynamic_scale_rblock": False}
    for index in range(1, len(training.model) - 1):
        layer = training.model[index]
        layer.forward = torch.compile(layer.forward, fullgraph=True, options=untuned)
    return training.loop(WARM_LAUNCHES // 180)


def nccl() -> Loop:
    """A rank of data-parallel training."""
    ranks.join()
    training = Training(width=128, layers=6, batch=(4, 64))
    alone = training.loop(WARM_LAUNCHES // 270)
    return replace(alone, step=lambda: training.step(exchange=True), warm_step=alone.step)


def generate() -> Loop:
    """A step is one call of transformers' generate, for 8 tokens."""
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 256, "intermediate_size": 768, "num_attention_heads": 4}
    config = LlamaConfig(vocab_size=VOCABULARY, num_hidden_layers=4, pad_token_id=0, **sizes)
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).eval()
        prompt = torch.randint(3, VOCABULARY, (1, 16))
    options = {"attention_mask": torch.ones_like(prompt), "min_new_tokens": 8, "max_new_tokens": 8}

    def step() -> torch.Tensor:
        return model.generate(prompt, do_sample=False, **options)

    def result() -> bytes:
        return bytes_of([model(step()).logits])

    return Loop(step, torch.cuda.synchronize, result, WARM_LAUNCHES // 1500)


def noise(*shape: int) -> torch.Tensor:
    return torch.empty(shape, device="cuda", dtype=torch.bfloat16).normal_(std=0.02)


def decoder_layer(width: int, context: int) -> Layer:
    heads = width // 64
    attend, project = noise(3 * width, width), noise(width, width)
    up, down = noise(4 * width, width), noise(width, 4 * width)
    keys, values = noise(heads, context, 64), noise(heads, context, 64)

    def layer(x: torch.Tensor) -> torch.Tensor:
        mixed = functional.linear(functional.layer_norm(x, (width,)), attend)
        query, key, value = mixed.view(3, heads, 1, 64)
        keys[:, -1:], values[:, -1:] = key, value
        attention = torch.softmax(query @ keys.mT, dim=-1) @ values
        x = x + functional.linear(attention.view(1, width), project)
        hidden = functional.gelu(functional.linear(functional.layer_norm(x, (width,)), up))
        return x + functional.linear(hidden, down)

    return layer


def decode() -> Loop:
    """A cached decoder, replayed as a CUDA graph. The host reads each token, as a server does."""
    layers = [decoder_layer(width=768, context=256) for _ in range(24)]
    embedding = noise(VOCABULARY, 768)
    token = torch.zeros(1, dtype=torch.long, device="cuda")
    text = []

    def forward() -> torch.Tensor:
        x = functional.embedding(token, embedding)
        for layer in layers:
            x = layer(x)
        logits = functional.linear(x, embedding)
        torch.argmax(logits, dim=-1, out=token)
        return logits

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        forward()  # cuBLAS sets a stream up on first use, which cannot be captured
    with torch.cuda.graph(graph, stream=stream):
        logits = forward()

    # The graph holds bare addresses, so the step must keep the tensors alive.
    def step(_tensors: object = forward) -> None:
        graph.replay()
        text.append(token.item())

    def result() -> bytes:
        return repr(text).encode() + bytes_of([logits.float()])

    return Loop(step, torch.cuda.synchronize, result, WARM_GRAPH_NODES // 280)


def slowing(loop: Loop, microseconds: int) -> Loop:
    """Each step ends with spin_kernel. When that slows down, its launch looks the same."""
    cycles = microseconds * CYCLES_A_MICROSECOND

    def step() -> None:
        loop.step()
        torch.cuda._sleep(cycles)

    def slow_down(percent: int) -> None:
        nonlocal cycles
        cycles += cycles * percent // 100

    return replace(loop, step=step, slow_down=slow_down)


BUILDERS: dict[str, Callable[[], Loop]] = {
    "small": small,
    "large": large,
    "compile": compiled,
    "nccl": nccl,
    "generate": generate,
    "decode": decode,
    # The kernel has about a fifth of the GPU time.
    "slowing-small": lambda: slowing(small(), 500),
    "slowing-large": lambda: slowing(large(), 24_000),
}
SLOW_IMPORTS = {
    "generate": ["transformers.models.llama.modeling_llama"],
    "compile": ["torch._inductor.compile_fx"],
}


def builder(workload: str) -> Callable[[], Loop]:
    """Imports what the workload needs. Nothing touches the GPU before the result is called."""
    for module in SLOW_IMPORTS.get(workload, []):
        import_module(module)

    def build() -> Loop:
        torch.manual_seed(0)
        return BUILDERS[workload]()

    return build
