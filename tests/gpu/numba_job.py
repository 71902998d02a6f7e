import sys

import numpy

# NumPy 2.5 has dropped this name, which numba-cuda still uses.
vars(numpy).setdefault("row_stack", numpy.vstack)
from numba import cuda  # noqa: E402


@cuda.jit
def add_one(numbers):
    numbers[cuda.threadIdx.x] += 1


numbers = cuda.to_device(numpy.zeros(256, dtype=numpy.int32))
for _ in range(int(sys.argv[1])):
    add_one[1, 256](numbers)
print(numbers.copy_to_host()[0])
