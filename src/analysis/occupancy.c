#include "analysis/occupancy.h"

#include <stddef.h>

const char *const occupancy_limit_names[] = {NULL, "registers", "shared_memory", "block_size"};

#ifdef GPUTAPE_HAVE_CUDA
#include "tape/summary/tally.h"
#include <cuda_occupancy.h>

enum { WARP = 32, MAX_BLOCK = 1024, MAX_FIGURE = 1 << 24 };

static bool is_within(int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
}

/* The calculator multiplies ints, and a tape may hold any number. */
static bool is_sound(const tape_device *gpu, const tape_kernel *launch) {
    return is_within(gpu->major, 1, 99) && is_within(gpu->minor, 0, 99) &&
           is_within(gpu->multiprocessors, 1, MAX_FIGURE) &&
           is_within(gpu->threads_per_sm, WARP, MAX_FIGURE) &&
           is_within(gpu->registers_per_sm, 1, MAX_FIGURE) &&
           is_within(gpu->shared_per_sm, 1, MAX_FIGURE) &&
           is_within(gpu->shared_reserved, 0, gpu->shared_per_sm) && launch->grid_x > 0 &&
           launch->grid_y > 0 && launch->grid_z > 0 && is_within(launch->block_x, 1, MAX_BLOCK) &&
           is_within(launch->block_y, 1, MAX_BLOCK) && is_within(launch->block_z, 1, MAX_BLOCK) &&
           launch->block_x * launch->block_y * launch->block_z <= MAX_BLOCK &&
           is_within(launch->registers, 1, 256) && is_within(launch->carveout, 0, 1 + 100) &&
           is_within(launch->static_shared, 0, MAX_FIGURE) &&
           is_within(launch->dynamic_shared, 0, MAX_FIGURE);
}

/* The launch ran, so it kept the limits on one block: those are given as the whole SM's. */
static bool calculate(const tape_device *gpu, const tape_kernel *launch, int threads,
                      cudaOccResult *result) {
    size_t shared = (size_t)(gpu->shared_per_sm - gpu->shared_reserved);
    cudaOccDeviceProp properties = {.computeMajor = (int)gpu->major,
                                    .computeMinor = (int)gpu->minor,
                                    .maxThreadsPerBlock = MAX_BLOCK,
                                    .maxThreadsPerMultiprocessor = (int)gpu->threads_per_sm,
                                    .regsPerBlock = (int)gpu->registers_per_sm,
                                    .regsPerMultiprocessor = (int)gpu->registers_per_sm,
                                    .warpSize = WARP,
                                    .sharedMemPerBlock = shared,
                                    .sharedMemPerMultiprocessor = (size_t)gpu->shared_per_sm,
                                    .numSms = (int)gpu->multiprocessors,
                                    .sharedMemPerBlockOptin = shared,
                                    .reservedSharedMemPerBlock = (size_t)gpu->shared_reserved};
    cudaOccFuncAttributes function = {.maxThreadsPerBlock = MAX_BLOCK,
                                      .numRegs = (int)launch->registers,
                                      .sharedSizeBytes = (size_t)launch->static_shared,
                                      .numBlockBarriers = 1};
    cudaOccDeviceState state = {CACHE_PREFER_NONE, (int)launch->carveout - 1};
    return cudaOccMaxActiveBlocksPerMultiprocessor(result, &properties, &function, &state, threads,
                                                   (size_t)launch->dynamic_shared) ==
               CUDA_OCC_SUCCESS &&
           result->activeBlocksPerMultiprocessor > 0;
}

/* Of limits that tie, the block size comes first: lifting another would then gain nothing. */
static occupancy_limit limit_of(const occupancy *fit) {
    if (fit->warps == fit->max_warps)
        return LIMIT_NONE;
    if (fit->by_block_size == fit->blocks)
        return LIMIT_BLOCK_SIZE;
    return fit->by_registers == fit->blocks ? LIMIT_REGISTERS : LIMIT_SHARED;
}

occupancy occupancy_of(const tape_device *device, const tape_kernel *launch) {
    if (!is_sound(device, launch))
        return (occupancy){0};
    int threads = (int)(launch->block_x * launch->block_y * launch->block_z);
    cudaOccResult result;
    if (!calculate(device, launch, threads, &result))
        return (occupancy){0};
    int64_t blocks = result.activeBlocksPerMultiprocessor;
    occupancy fit = {
        .blocks = blocks,
        .warps = blocks * ((threads + WARP - 1) / WARP),
        .max_warps = device->threads_per_sm / WARP,
        .by_registers = result.blockLimitRegs,
        .by_shared = result.blockLimitSharedMem == INT_MAX ? 0 : result.blockLimitSharedMem,
        .by_block_size = smaller(result.blockLimitWarps, result.blockLimitBlocks),
        .grid_blocks =
            capped_product(capped_product(launch->grid_x, launch->grid_y), launch->grid_z),
        .multiprocessors = device->multiprocessors};
    fit.limit = limit_of(&fit);
    return fit;
}

#else

occupancy occupancy_of(const tape_device *device, const tape_kernel *launch) {
    (void)device, (void)launch;
    return (occupancy){0};
}

#endif
