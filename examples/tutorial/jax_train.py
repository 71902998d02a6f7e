"""Trains a multilayer perceptron with JAX.

gputape run -o eager -- python jax_train.py --no-jit
gputape run -o jit -- python jax_train.py
"""

import argparse
import time

import jax
import jax.numpy as jnp
import numpy as np

WIDTH, LAYERS = 1024, 4
Layers = list[tuple[jax.Array, jax.Array]]


def loss_of(layers: Layers, x: jax.Array, target: jax.Array) -> jax.Array:
    for weight, bias in layers:
        x = x + jnp.tanh(x @ weight + bias)
    return jnp.mean((x - target) ** 2)


def train_step(layers: Layers, x: jax.Array, target: jax.Array) -> tuple[Layers, jax.Array]:
    loss, gradients = jax.value_and_grad(loss_of)(layers, x, target)
    return jax.tree.map(lambda value, gradient: value - 0.5 * gradient, layers, gradients), loss


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit a perceptron to the sine of its input.")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch", type=int, default=4096)
    parser.add_argument("--no-jit", action="store_true", help="run each operation by itself")
    args = parser.parse_args()

    random = np.random.default_rng(0)

    def noise(*shape: int, scale: float) -> jax.Array:
        return jax.device_put(scale * random.standard_normal(shape, dtype=np.float32))

    layers = [(noise(WIDTH, WIDTH, scale=0.02), noise(WIDTH, scale=0.02)) for _ in range(LAYERS)]
    x = noise(args.batch, WIDTH, scale=1)
    target = jnp.sin(x)
    step = train_step if args.no_jit else jax.jit(train_step)

    began = time.perf_counter()
    for _ in range(args.steps):
        layers, loss = step(layers, x, target)
    final = float(loss)
    print(f"final loss {final:.3f} after {time.perf_counter() - began:.1f} s on {x.device}")


if __name__ == "__main__":
    main()
