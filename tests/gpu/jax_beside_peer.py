"""jax_beside_peer.py FOLDER EARLIER: prints how many kernels its profiler saw, and ran."""

import json
import sys
from pathlib import Path

import jax
import numpy

folder = Path(sys.argv[1])
add_one = jax.jit(lambda numbers: numbers + 1)
numbers = jax.device_put(numpy.zeros(1024, dtype=numpy.int32), jax.devices("gpu")[0])


def launch(kernels):
    global numbers
    for _ in range(kernels):
        numbers = add_one(numbers)
    numbers.block_until_ready()


launch(int(sys.argv[2]) + 20)
with jax.profiler.trace(str(folder / "jax")):
    launch(30)
launch(20)
(trace,) = folder.rglob("*.xplane.pb")
planes = jax.profiler.ProfileData.from_file(str(trace)).planes
lines = [line for plane in planes if "GPU" in plane.name for line in plane.lines]
seen = sum("add" in each.name for line in lines if "Stream" in line.name for each in line.events)
print(json.dumps({"seen": [seen], "ran": int(numpy.asarray(numbers)[0])}))
