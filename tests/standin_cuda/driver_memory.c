/* The stand-in driver's memory. It gives the address that the runtime has chosen. */
#include "driver_parts.h"

#define TOO_MUCH ((size_t)80 << 30)

_Thread_local CUdeviceptr next_address;
static _Atomic bool has_registered;

static CUresult give(void *result, size_t bytes) {
    if (bytes > TOO_MUCH)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (bytes == 13)
        return CUDA_ERROR_INVALID_VALUE;
    if (result)
        *(CUdeviceptr *)result = next_address;
    return CUDA_SUCCESS;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,misc-unused-parameters)
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define GIVES(function, ...)         \
    CUresult function(__VA_ARGS__) { \
        return give(result, bytes);  \
    }
#define SUCCEEDS(function, ...)      \
    CUresult function(__VA_ARGS__) { \
        return CUDA_SUCCESS;         \
    }

GIVES(cuMemAlloc, CUdeviceptr *result, size_t bytes)
GIVES(cuMemAllocManaged, CUdeviceptr *result, size_t bytes, unsigned flags)
GIVES(cuMemAllocAsync, CUdeviceptr *result, size_t bytes, CUstream stream)
GIVES(cuMemAllocFromPoolAsync_ptsz, CUdeviceptr *result, size_t bytes, CUmemoryPool pool,
      CUstream stream)
GIVES(cuMemHostAlloc, void **result, size_t bytes, unsigned flags)
GIVES(cuMemCreate, CUmemGenericAllocationHandle *result, size_t bytes,
      const CUmemAllocationProp *properties, unsigned long long flags)
SUCCEEDS(cuMemFreeAsync, CUdeviceptr address, CUstream stream)
SUCCEEDS(cuMemFreeHost, void *address)
SUCCEEDS(cuMemHostUnregister, void *address)
SUCCEEDS(cuMemMap, CUdeviceptr address, size_t bytes, size_t offset,
         CUmemGenericAllocationHandle handle, unsigned long long flags)
SUCCEEDS(cuMemUnmap, CUdeviceptr address, size_t bytes)
SUCCEEDS(cuMemRelease, CUmemGenericAllocationHandle handle)

CUresult cuMemAllocPitch(CUdeviceptr *result, size_t *pitch, size_t width, size_t height,
                         unsigned element) {
    *pitch = 512;
    return give(result, height);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *result, void *address) {
    return give(result, 0);
}

CUresult cuMemFree(CUdeviceptr address) {
    return perform(CALL_WITH(cuMemFree_v2, address), NULL, NULL, NULL, NULL);
}

CUresult cuMemHostRegister(void *address, size_t bytes, unsigned flags) {
    has_registered = true;
    return give(NULL, bytes);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *result, void *address, unsigned flags) {
    *result = (uintptr_t)address;
    return has_registered ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,misc-unused-parameters)

void forget_registered_memory(void) {
    has_registered = false;
}
