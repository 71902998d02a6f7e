/* The stand-in driver's memory. */
#include "driver_parts.h"

#include <stdlib.h>
#include <string.h>

#define PAGE ((CUdeviceptr)2 << 20) /* from one slot's address to the next */
#define TOO_MUCH ((size_t)80 << 30)

static _Thread_local CUdeviceptr next_address;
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

/* A slot always has the same address, so addresses come back as soon as they can; slot -1 is a new
 * one each time. */
CUresult standin_memory(const char *call, size_t bytes, CUstream stream) {
    static _Atomic long last_new = 1000;
    size_t length = strcspn(call, ":"), pitch = 0;
    long slot = call[length] ? strtol(call + length + 1, NULL, 10) : -1;
    CUdeviceptr at = next_address = PAGE * (CUdeviceptr)(slot < 0 ? ++last_new : 1 + slot);
    void *pointer = (void *)(uintptr_t)at; // NOLINT(performance-no-int-to-ptr): never followed
    CUdeviceptr address = 0xBAD;
    CUmemGenericAllocationHandle handle = 0xBAD;
    CUmemAllocationProp second_gpu = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
    CUmemAllocationProp first_gpu = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAllocationProp host = {.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}};
#define OFFER(name, function, ...)                              \
    if (strlen(name) == length && !strncmp(call, name, length)) \
    return DRIVER(function)(__VA_ARGS__)
    OFFER("alloc", cuMemAlloc_v2, &address, bytes);
    OFFER("pitch", cuMemAllocPitch_v2, &address, &pitch, 100, bytes, 4);
    OFFER("managed", cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL);
    OFFER("free", cuMemFree_v2, at);
    OFFER("async", cuMemAllocAsync, &address, bytes, stream);
    OFFER("pool", cuMemAllocFromPoolAsync_ptsz, &address, bytes, NULL, stream);
    OFFER("free_async", cuMemFreeAsync, at, stream);
    OFFER("host", cuMemHostAlloc, &(void *){NULL}, bytes, 0);
    OFFER("free_host", cuMemFreeHost, pointer);
    OFFER("register", cuMemHostRegister_v2, pointer, bytes, 0);
    OFFER("unregister", cuMemHostUnregister, pointer);
    OFFER("create", cuMemCreate, &handle, bytes, &first_gpu, 0);
    OFFER("create_on_second", cuMemCreate, &handle, bytes, &second_gpu, 0);
    OFFER("create_on_host", cuMemCreate, &handle, bytes, &host, 0);
    OFFER("map", cuMemMap, at, bytes, 0, at, 0);
    OFFER("unmap", cuMemUnmap, at, bytes);
    OFFER("retain", cuMemRetainAllocationHandle, &handle, pointer);
    OFFER("release", cuMemRelease, at);
    if (strcmp(call, "reset") != 0)
        abort();
    standin_destroy_context();
    return CUDA_SUCCESS;
}
