"""A JAX worker: one compiled training step of a residual network."""

from typing import Any

import jax
import numpy
from protocol import WARM_GRAPH_NODES, Job, Loop, serve

WIDTH, BATCH, BLOCKS = 256, 256, 8


def loss_of(weights: Any, x: Any) -> Any:
    target = x
    for up, down in weights:
        x = x + jax.nn.gelu(jax.nn.standardize(x) @ up) @ down
    return jax.numpy.mean((x + target) ** 2)


def descend(weights: Any, x: Any) -> Any:
    return jax.tree.map(lambda w, g: w - 1e-3 * g, weights, jax.grad(loss_of)(weights, x))


def training() -> Loop:
    chance, gpu = numpy.random.default_rng(0), jax.devices("gpu")[0]

    def noise(*shape: int) -> Any:
        return jax.device_put(chance.normal(0, 0.02, shape).astype("float32"), gpu)

    weights = [(noise(WIDTH, 4 * WIDTH), noise(4 * WIDTH, WIDTH)) for _ in range(BLOCKS)]
    batch, compiled = noise(BATCH, WIDTH), jax.jit(descend, donate_argnums=0)

    def step() -> None:
        nonlocal weights
        weights = compiled(weights, batch)

    def result() -> bytes:
        return b"".join(numpy.asarray(each).tobytes() for each in jax.tree.leaves(weights))

    return Loop(step, lambda: jax.block_until_ready(weights), result, WARM_GRAPH_NODES // 100)


if __name__ == "__main__":
    serve(Job(training))
