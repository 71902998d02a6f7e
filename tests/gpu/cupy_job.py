import sys

import cupy
import numpy

add_one = cupy.RawKernel(
    'extern "C" __global__ void add_one(int *numbers) { numbers[threadIdx.x] += 1; }', "add_one"
)
numbers = cupy.asarray(numpy.zeros(256, dtype=numpy.int32))
for _ in range(int(sys.argv[1])):
    add_one((1,), (256,), (numbers,))
print(numbers.get()[0])
