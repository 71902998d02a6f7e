import sys

import jax
import numpy

add_one = jax.jit(lambda numbers: numbers + 1)
numbers = jax.device_put(numpy.zeros(1024, dtype=numpy.int32), jax.devices("gpu")[0])
for _ in range(int(sys.argv[1])):
    numbers = add_one(numbers)
print(numpy.asarray(numbers)[0])
