import sys

import numpy
from numba import cuda


@cuda.jit
def add_one(numbers):
    numbers[cuda.threadIdx.x] += 1


numbers = cuda.to_device(numpy.zeros(256, dtype=numpy.int32))
for _ in range(int(sys.argv[1])):
    add_one[1, 256](numbers)
print(numbers.copy_to_host()[0])
